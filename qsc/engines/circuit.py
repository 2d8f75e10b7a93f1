"""The circuit engine: every call builds circuits, runs them on a backend, and reads the counts."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit

from qsc.backends.protocol import Backend, JobResult
from qsc.circuits.batch import CircuitBatch
from qsc.engines.experiments import Experiment
from qsc.engines.measuring import Measurement, MeasuringEngine
from qsc.engines.protocol import Step
from qsc.maths.arrays import Array

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Round:
    """One job: what was sent, what came back, and each experiment's frequencies."""

    step: str
    batches: Sequence[CircuitBatch]
    result: JobResult
    frequencies: Sequence[Array]

    @property
    def size(self) -> int:
        return sum(map(len, self.batches))

    def circuits(self) -> list[QuantumCircuit]:
        """Every circuit of the round, with its values bound."""
        return [batch[row] for batch in self.batches for row in range(len(batch))]


@dataclass(frozen=True)
class Cost:
    """Totals over a run. `qpu_seconds` is an estimate for the device, and 0 without one."""

    circuits: int
    shots: int
    jobs: int
    max_two_qubit_gates: int
    qpu_seconds: float

    @classmethod
    def of(cls, rounds: Sequence[Round]) -> "Cost":
        return cls(
            circuits=sum(job.size for job in rounds),
            shots=sum(job.size * (job.result.shots or 0) for job in rounds),
            jobs=len(rounds),
            max_two_qubit_gates=max((job.result.max_two_qubit_gates for job in rounds), default=0),
            qpu_seconds=sum((job.result.qpu_seconds for job in rounds), 0.0),
        )


class CircuitEngine(MeasuringEngine):
    """Never peeks: trainable unitaries run only as gates, and are known only through counts."""

    def __init__(
        self,
        backend: Backend,
        *,
        shots: int | None = None,
        seed: int | None = None,
        measurement: Measurement = "fidelity",
    ) -> None:
        super().__init__(measurement)
        self.backend = backend
        self.shots = shots
        self.rounds: list[Round] = []
        self._seeds = np.random.SeedSequence(seed)

    def next_seed(self) -> np.random.SeedSequence:
        """A stream independent of all others, those of neighbouring seeds included."""
        return self._seeds.spawn(1)[0]

    def observe(self, step: str, experiments: Sequence[Experiment]) -> list[Array]:
        # Where nothing is live, one circuit still runs, to give the frequencies their shape.
        masks = [e.live if e.live.any() else _first_only(e.live) for e in experiments]
        batches = [e.circuits().select(mask) for e, mask in zip(experiments, masks, strict=True)]
        number, size = len(self.rounds) + 1, sum(map(len, batches))
        _log.info("Round %d: %s (%d circuits)", number, step, size)
        result = self.backend.run(batches, shots=self.shots, seed=self.next_seed())

        observed = []
        for experiment, mask, weights in zip(experiments, masks, result.weights, strict=True):
            rows = experiment.frequencies(weights)
            observed.append(np.zeros(mask.shape + rows.shape[1:]))
            observed[-1][mask] = rows
        self.rounds.append(Round(step, batches, result, observed))
        self.steps.append(Step(step, number, size))
        return observed


def _first_only(mask: Array) -> Array:
    return np.arange(mask.size).reshape(mask.shape) == 0
