"""95% intervals that hold the shot noise of every round."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from qsc.engines.circuit import CircuitEngine
from qsc.engines.modelled import ModelledEngine
from qsc.engines.protocol import Engine
from qsc.maths.arrays import Array

CONFIDENCE = 0.95
REPEATS = 999
_TIE = 1e-10


@dataclass(frozen=True, eq=False)
class ShotNoise:
    """`errors` (repeats, K): how far modelled reruns fall from their centre. Exact runs have 0."""

    errors: Array

    def intervals(self, probabilities: Array) -> Array:
        """[low, high] for each probability, of shape (K, 2)."""
        margin = _margin(self.errors)
        return np.clip(np.stack([probabilities - margin, probabilities + margin], axis=-1), 0, 1)

    def resolves(self, probabilities: Array) -> bool:
        """False where the interval of the top two's difference holds 0."""
        if len(probabilities) < 2:
            return True
        second, first = np.argpartition(probabilities, -2)[-2:]
        margin = _margin(self.errors[:, first] - self.errors[:, second])
        return bool(probabilities[first] - probabilities[second] > margin + _TIE)


def model_shot_noise(
    rerun: Callable[[Engine], Sequence[Array]], run: CircuitEngine, *, at_once: int = REPEATS
) -> list[ShotNoise]:
    """The noise of each result of `rerun`, from `at_once` modelled repeats at a time.

    `rerun` makes the same calls as the run did, on inputs with a new first axis.
    """
    rng = np.random.default_rng(run.next_seed())
    errors = []
    for done in range(0, REPEATS, at_once):
        results = rerun(ModelledEngine(run, min(at_once, REPEATS - done), rng))
        errors.append([result[1:] - result[0] for result in results])
    return [ShotNoise(np.concatenate(each)) for each in zip(*errors, strict=True)]


def _margin(errors: Array) -> Array:
    """The size that 95% of errors stay within. Unlike a standard deviation, it counts bias too."""
    return np.quantile(np.abs(errors), CONFIDENCE, axis=0, method="higher")
