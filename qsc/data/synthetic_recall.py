"""Synthetic data in the shape of the study of Groves et al., whose own data are unpublished."""

import numpy as np

from qsc.data.trials import MAX_ITEMS, Trials
from qsc.maths.arrays import sigmoid
from qsc.maths.checks import check_integer, check_memory, check_number

SYNTHETIC = "synthetic"

_START, _PRIMACY, _RECENCY = 1.35, 1.25, 0.3
_AFTER_AN_ERROR = -2.2
_ABILITY_SPREAD = 0.7
_FORGOTTEN_SHARE = 0.135


def synthetic_study(
    *,
    subjects: int = 50,
    trials: int = 8,
    items: int = 5,
    valence_effect: float = 0.0,
    seed: int | None = 0,
) -> Trials:
    """Each subject's `trials` lists of positive and neutral items, about 70% recalled in order.

    Subjects differ, the first item is easiest, and one error brings on the next.
    `valence_effect` is what a positive item adds to the log-odds of being in order.

    >>> synthetic_study().shape
    (5, 2, 3)
    """
    check_integer("subjects", subjects, 1)
    check_integer("trials", trials, 1)
    check_integer("items", items, 1, MAX_ITEMS)
    check_number("valence_effect", valence_effect)
    check_memory("So large a study", 64 * subjects * trials * items, fix="Use fewer trials.")
    rng, people = np.random.default_rng(seed), np.repeat(np.arange(subjects), trials)
    ability = rng.normal(_START, _ABILITY_SPREAD, subjects)[people]
    valences = rng.integers(2, size=(len(people), items))
    outcomes = np.full_like(valences, 2)
    for item in range(items):
        odds = ability + _PRIMACY * (item == 0) + _RECENCY * (item == items - 1)
        odds += valence_effect * (valences[:, item] - 0.5)
        odds += _AFTER_AN_ERROR * (outcomes[:, item - 1] != 2)
        in_order, remembered = rng.random((2, len(people)))
        outcomes[:, item] = np.where(in_order < sigmoid(odds), 2, remembered > _FORGOTTEN_SHARE)
    return Trials(
        outcomes,
        valences,
        people,
        np.arange(1, len(people) + 1),
        ("forgotten", "misplaced", "in order"),
        ("neutral", "positive"),
        SYNTHETIC,
        [f"These data are synthetic, with a valence effect of {valence_effect:g} in log-odds."],
    )
