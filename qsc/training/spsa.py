"""Simultaneous perturbation: a gradient of any size from two noisy values of the loss."""

from collections.abc import Callable

import numpy as np

from qsc.maths.arrays import Array

_NUDGE = 0.1


def spsa(
    loss: Callable[[Array, int], float], start: Array, *, steps: int, rate: float, seed: int
) -> Array:
    """Minimise `loss(point, step)`, with Spall's falling gains. No step moves by over `rate`.

    >>> spsa(lambda x, _: float(x @ x), np.ones(2), steps=200, rate=0.3, seed=0).round(1) + 0
    array([0., 0.])
    """
    rng, point = np.random.default_rng(seed), start
    for step in range(steps):
        direction, nudge = rng.choice([-1, 1], start.shape), _NUDGE / (step + 1) ** 0.101
        rise = loss(point + nudge * direction, step) - loss(point - nudge * direction, step)
        point = point - rate / (step + 1) ** 0.602 * np.clip(rise / (2 * nudge), -1, 1) * direction
    return point
