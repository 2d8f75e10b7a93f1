"""What a backend is: circuits in, weights over the classical bits out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np
from qiskit import QuantumCircuit

from qsc.circuits.batch import CircuitBatch
from qsc.maths.arrays import Array
from qsc.maths.checks import InputError, check_memory

DEFAULT_SHOTS = 4096
MAX_SHOTS = 10**9
MAX_CLBITS = 24


class JobError(RuntimeError):
    """A job failed. The command line prints the message and exits with 1."""


@dataclass(frozen=True, eq=False)
class JobResult:
    """For each batch, `weights` of shape (circuits, 2^clbits) whose rows sum to 1.

    Column k is the outcome whose classical bits spell k, with bit 0 the lowest. The weights are
    frequencies over `shots`, or exact probabilities where `shots` is None.
    """

    weights: Sequence[Array]
    shots: int | None
    max_two_qubit_gates: int = 0
    qpu_seconds: float = 0.0


@runtime_checkable
class Backend(Protocol):
    """Runs circuits, and knows nothing of language."""

    name: str
    description: str
    """What the circuits run on, in words that a result can repeat."""
    noisy: bool
    """False promises that the outcomes follow the ideal circuits' distributions."""

    def run(
        self, batches: Sequence[CircuitBatch], *, shots: int | None, seed: np.random.SeedSequence
    ) -> JobResult:
        """Run all the batches as one job. With `shots` None, the backend's default applies."""


def check_outcomes(circuit: QuantumCircuit, count: int) -> None:
    """Refuse circuits whose outcomes cannot be held as dense weights."""
    if not 1 <= circuit.num_clbits <= MAX_CLBITS:
        raise InputError(
            f"A circuit must measure into 1 to {MAX_CLBITS} classical bits; "
            f"{circuit.name} has {circuit.num_clbits}."
        )
    needed = 32 * count * 2**circuit.num_clbits
    check_memory(f"Reading {count:,} circuits", needed, fix="Use fewer qubits or circuits.")


def draw_shots(probabilities: Array, shots: int, rng: np.random.Generator) -> Array:
    """Outcome frequencies along the last axis: one multinomial draw, as `shots` runs would give."""
    probabilities = np.maximum(probabilities, 0)
    return rng.multinomial(shots, probabilities / probabilities.sum(-1, keepdims=True)) / shots
