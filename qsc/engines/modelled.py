"""Modelled shot noise: a finished run, repeated many times at once with multinomial draws."""

from collections.abc import Sequence

import numpy as np

from qsc.backends.protocol import draw_shots
from qsc.engines.circuit import CircuitEngine
from qsc.engines.experiments import Experiment
from qsc.engines.measuring import MeasuringEngine
from qsc.maths.arrays import Array


class ModelledEngine(MeasuringEngine):
    """Takes inputs with a new first axis of length 1, and widens it to 1 + `repeats`.

    Row 0 is the centre, free of new noise. Every other row draws fresh shots in every round, and
    carries its errors on into the next. On a noiseless backend the draws follow the ideal
    circuits, so they have the run's true distribution. On a noisy one they are shifted to follow
    what was measured, and row 0 replays the run.
    """

    def __init__(self, run: CircuitEngine, repeats: int, rng: np.random.Generator) -> None:
        super().__init__(run.measurement)
        self._rounds = iter(run.rounds)
        self._noisy = run.backend.noisy
        self._repeats = repeats
        self._rng = rng

    def observe(self, step: str, experiments: Sequence[Experiment]) -> list[Array]:
        job = next(self._rounds)
        return [
            self._repeat(experiment.ideal(), measured, job.result.shots)
            for experiment, measured in zip(experiments, job.frequencies, strict=True)
        ]

    def _repeat(self, ideal: Array, measured: Array, shots: int | None) -> Array:
        expected = np.broadcast_to(ideal, (1 + self._repeats, *measured.shape))
        centre, others = expected[:1], expected[1:]
        if self._noisy:
            # The floor, one shot in all, keeps an outcome that was never seen from seeming certain.
            floor = 1 / (shots * measured.shape[-1]) if shots else 0
            centre, others = measured[None], np.maximum(others + (measured - centre), floor)
        return np.concatenate([centre, draw_shots(others, shots, self._rng) if shots else others])
