"""The few things a quantum register can do. A forward pass is written once, against these."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from qsc.maths.arrays import Array
from qsc.maths.unitary import IDENTITY, Unitary


class Segment(NamedTuple):
    """States (..., k, d) that the host knows, and the unitary to run on them.

    A state's length scales its results, so a row of zeros is padding and costs no circuit.
    """

    states: Array
    unitary: Unitary = IDENTITY


class Mixture(NamedTuple):
    """ρ = (1 − p)|ψ⟩⟨ψ| + p·1/d for states (..., k, d) and `mixing` (..., k), a unitary to run on
    it, and the `candidates` (K, d) to measure it against. A row of zeros is padding.
    """

    states: Array
    mixing: Array
    unitary: Unitary
    candidates: Array


class Program(NamedTuple):
    """A finished circuit. Its outcome k counts towards `cells[k]`, and the last cell is the reject.

    `ideal` has each cell's probability. The exact engine needs no `circuit`.
    """

    circuit: Any
    cells: Array
    ideal: Array

    @classmethod
    def of(cls, circuit: Any, cells: Array, accepted: Array) -> "Program":
        return cls(circuit, cells, np.append(accepted, max(0, 1 - accepted.sum())))

    @staticmethod
    def cells_of(groups: Sequence[tuple[Array, int]]) -> Array:
        """The cells of a table with an axis for each group of classical bits, lowest first.

        A group has the index for each of its readings, or −1 to reject it, and its axis's size.
        """
        cells, kept, total = np.zeros(1, int), np.ones(1, bool), 1
        for indexes, size in groups:
            cells = (size * cells + indexes[:, None]).ravel()
            kept, total = (kept & (indexes[:, None] >= 0)).ravel(), total * size
        return np.where(kept, cells, total)


class Step(NamedTuple):
    """One step of a forward pass: `circuits` circuits in job `round`, or the host's work."""

    name: str
    round: int | None = None
    circuits: int = 0

    @property
    def where(self) -> str:
        return "host" if self.round is None else "circuits"


class Engine(Protocol):
    """Each call covers all sentences and heads, so it is one round of jobs.

    `step` names the call in `steps`, the record of what ran where.
    """

    steps: list[Step]

    def top_space(self, matrices: Array, /) -> tuple[Array, Array]:
        """`maths.top_space`. It is the host's work, which an engine may have a faster way to do."""

    def overlaps(self, step: str, pairs: Sequence[tuple[Segment, Segment]]) -> list[Array]:
        """Re⟨U_a aᵢ|U_b bⱼ⟩, of shape (..., i, j), for each pair of segments."""

    def born(self, step: str, probabilities: Array) -> Array:
        """How often qubits read 0 that were set to do so with these probabilities (..., m)."""

    def amplitudes(self, step: str, segments: Sequence[Segment]) -> list[Array]:
        """U|x⟩ with its phases, of shape (..., k, d), for each segment."""

    def populations(self, step: str, segments: Sequence[Segment]) -> list[Array]:
        """|U x|², of shape (..., k, d), for each segment."""

    def fidelities(self, step: str, segments: Sequence[Segment], candidates: Array) -> list[Array]:
        """|⟨w|U x⟩|², of shape (..., k, K), for each segment and candidates (K, d)."""

    def hb_outcomes(self, step: str, segments: Sequence[Segment], basis: Unitary) -> list[Array]:
        """P(k) of the HB-POVM of `basis` on U|x⟩, of shape (..., k, d), for each segment."""

    def mixed_fidelities(self, step: str, mixtures: Sequence[Mixture]) -> list[Array]:
        """⟨w|UρU†|w⟩, of shape (..., k, K), for each mixture."""

    def outcomes(self, step: str, programs: Sequence[Program]) -> list[Array]:
        """How often each cell occurs, of shape (1, cells), for each program."""
