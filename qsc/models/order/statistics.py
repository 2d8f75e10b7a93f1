"""Tests of an order effect, on counts (order, first answer, second answer) where 0 is yes."""

from typing import Any

import numpy as np
from scipy import special

from qsc.maths.arrays import Array
from qsc.training.metrics import proportion_interval

LEVEL = 0.05


def order_effects(counts: Array) -> list[dict[str, Any]]:
    """For each question, its share of yes when asked first and second, and the change.

    The interval combines the two shares' own, in Newcombe's way.
    """
    effects = []
    for order in range(2):
        first, second = counts[order].sum(axis=1), counts[1 - order].sum(axis=0)
        shares = np.array([first[0] / first.sum(), second[0] / second.sum()])
        reach = np.array([proportion_interval(*first), proportion_interval(*second)]).T - shares
        change = shares[1] - shares[0]
        low, high = np.hypot(reach[:, 1], reach[::-1, 0]) * [-1, 1] + change
        effects.append(
            {"first": shares[0], "second": shares[1], "change": change, "interval": [low, high]}
        )
    return effects


def qq_test(counts: Array) -> dict[str, Any]:
    """Any two projective measurements give unlike answers equally often in both orders."""
    sizes, unlike = counts.sum(axis=(1, 2)), counts[:, 0, 1] + counts[:, 1, 0]
    q, pooled = -np.diff(unlike / sizes)[0], unlike.sum() / sizes.sum()
    error = np.sqrt(pooled * (1 - pooled) * np.sum(1 / sizes))
    z = q / error if error else 0.0
    p = 2 * special.ndtr(-abs(z))
    return {"q": q, "z": z, "p_value": p, "holds": bool(p >= LEVEL)}


def deviance(counts: Array, probabilities: Array) -> Array:
    """G² of tables (..., 2, 2, 2) against the counts' own shares."""
    expected = np.maximum(probabilities, 1e-300) * counts.sum(axis=(1, 2), keepdims=True)
    return 2 * special.kl_div(counts, expected).sum(axis=(-1, -2, -3))


def goodness(counts: Array, probabilities: Array, parameters: int) -> dict[str, Any]:
    """The counts have six free shares, so AIC here is 12 for a model that only repeats them."""
    g2, freedom = float(deviance(counts, probabilities)), 6 - parameters
    return {
        "probabilities": probabilities.tolist(),
        "deviance": g2,
        "degrees_of_freedom": freedom,
        "p_value": special.chdtrc(freedom, max(g2, 0)),
        "aic": g2 + 2 * parameters,
    }
