"""Whether valence adds anything: a permutation test, and the shuffle behind it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from qsc.data.trials import MISSING, Trials
from qsc.maths.arrays import Array
from qsc.models.recall.baselines import markov, previous

LEVEL = 0.05
_MOST_WORK = 10**8


def shuffles(trials: Trials, seed: int) -> Iterator[Array]:
    """Orders of the trials, in which each swaps only with its subject's trials of equal length."""
    rng, lengths = np.random.default_rng(seed), np.sum(trials.outcomes != MISSING, axis=1)
    groups = trials.subjects * (trials.shape[0] + 1) + lengths
    places = np.argsort(np.argsort(groups, kind="stable"))
    while True:
        yield np.argsort(groups + rng.random(len(groups)))[places]


def shuffled_valence(trials: Trials, seed: int) -> Trials:
    return replace(trials, valences=trials.valences[next(shuffles(trials, seed))])


def valence_test(
    trials: Trials, *, permutations: int | None = None, seed: int = 0
) -> dict[str, Any]:
    """Do an item's valence, or the one before it, explain what a Markov model leaves unexplained?

    Whole lists of valences swap within a subject, so neither differences between subjects nor
    the positions of emotional items can pass for an effect. A large study gets 99 permutations.
    """
    (_, valences, classes), known = trials.shape, trials.outcomes != MISSING
    expected = markov(trials, trials)
    residuals = ((trials.outcomes[..., None] == np.arange(classes)) - expected) * known[..., None]
    columns = np.ascontiguousarray(residuals.reshape(-1, classes).T[1:])
    pairs = (trials.valences + 1) * (valences + 1) + previous(trials.valences) + 1
    cells, spread = np.int16(pairs), np.mean(residuals**2, axis=(0, 1)) + 1e-12
    sizes = np.bincount(cells[known], minlength=(valences + 1) ** 2).reshape(valences + 1, -1)

    def statistic(order: Any) -> float:
        flat = cells[order].ravel().astype(np.intp)
        sums = np.array([np.bincount(flat, column, sizes.size) for column in columns])
        sums = np.vstack([-sums.sum(axis=0), sums]).reshape(classes, *sizes.shape)
        margins = ((sums.sum(axis), sizes.sum(axis)) for axis in (-1, -2, ()))
        return sum(np.sum((each**2 / np.maximum(n, 1)).T / spread) for each, n in margins)

    count = permutations or (999 if 999 * known.size <= _MOST_WORK else 99)
    observed, null = (
        statistic(...),
        np.array([*map(statistic, islice(shuffles(trials, seed), count))]),
    )
    p = float(1 + np.sum(null >= observed * (1 - 1e-9))) / (1 + count)
    return {
        "p_value": p,
        "significant": p <= LEVEL,
        "permutations": count,
        "informative": bool(np.ptp(null) > 1e-9 * observed),
    }
