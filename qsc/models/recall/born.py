"""Fitting a Born MPS by likelihood, straight from the trials, at a cost linear in their length.

Each site is an isometry for each valence, so its probabilities are squares that sum to 1. It is
a shared part, plus penalised departures for the position and for the valence.
"""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from qsc.data.trials import MISSING, Trials
from qsc.maths import mps
from qsc.maths.arrays import Array, namespace
from qsc.maths.checks import check_memory
from qsc.models.recall.model import outcome_scores, possible, possible_states
from qsc.training.progress import Params
from qsc.training.rows import fit_rows

HIDDEN = int(os.getenv("H", 2))
_STEPS = int(os.getenv("ST", 300))
_RATE = float(os.getenv("LR", 0.03))
_BATCH = 512
_PENALTIES = eval(os.getenv("PEN", '{"position": 10, "valence": 10, "both": 100}'))


def fit_born(trials: Trials, *, bond: int, seed: int) -> Array:
    """Isometries (items, bond, valences · outcomes, hidden, bond)."""
    (items, valences, outcomes), rng = trials.shape, np.random.default_rng(seed)
    needed = 32 * items * valences * outcomes * bond**2 * (_BATCH + bond**2)
    check_memory(f"A Born MPS with bonds of {bond}", needed, fix="Use a smaller bond.")
    site = bond, outcomes, HIDDEN, bond
    counts = np.bincount(trials.outcomes[trials.outcomes != MISSING], minlength=outcomes) + 1
    start = np.sqrt(counts / counts.sum())[:, None, None] * rng.normal(size=site)
    initial = {
        "shared": start / (HIDDEN * bond) ** 0.5,
        "position": np.zeros((items, 1, *site)),
        "valence": np.zeros((valences, *site)),
        "both": np.zeros((items, valences, *site)),
    }
    seen = (trials.valences[..., None] == np.arange(valences)).sum(axis=0) + 0.5
    chances = seen / seen.sum(axis=1, keepdims=True)
    progress = fit_rows(
        _Likelihood(),
        initial,
        _weighted_rows(trials),
        steps=_STEPS,
        learning_rate=_RATE,
        batch_size=_BATCH,
        seed=seed,
        constants=(np.float32(chances), np.float32(len(trials))),
    )
    return _isometries({name: np.float64(each) for name, each in progress.kept.items()}, chances)


def _weighted_rows(trials: Trials) -> tuple[Array, Array, Array]:
    """Few distinct trials make one whole batch, of a size that the folds share."""
    both = np.stack([trials.valences, trials.outcomes], axis=-1).astype(np.int16)
    keys = both.reshape(len(both), -1).view(f"V{both[0].nbytes}")
    _, firsts, counts = np.unique(keys, return_index=True, return_counts=True)
    if len(firsts) > 2 * _BATCH:
        return both[..., 0], both[..., 1], np.ones(len(both), np.float32)
    spare = (0, 2 ** (len(firsts) - 1).bit_length() - len(firsts))
    rows, weights = both[np.pad(firsts, spare)], np.pad(counts, spare)
    return rows[..., 0], rows[..., 1], np.float32(weights / weights.mean())


def _isometries(params: Params, chances: Array) -> Array:
    """Each valence's part also carries the root of that valence's chance at the position."""
    xp, raw = namespace(*params.values()), sum(params.values())
    items, valences, bond, outcomes, *rest = raw.shape
    rows = raw.reshape(items, valences, bond, -1)
    unit = xp.linalg.inv(xp.linalg.cholesky(rows @ rows.swapaxes(-1, -2))) @ rows
    unit = unit * xp.sqrt(chances)[..., None, None]
    return unit.swapaxes(1, 2).reshape(items, bond, valences * outcomes, *rest)


@dataclass(frozen=True)
class _Likelihood:
    def losses(self, params: Params, constants: Any, batch: Any) -> Array:
        import jax

        (chances, trials), (valences, outcomes, weights) = constants, batch
        xp, (_, kinds, bond, classes, *_) = namespace(weights), params["both"].shape
        future = np.eye(bond).ravel()

        def step(pasts: Array, site: Any) -> tuple[Array, Array]:
            core, valence, outcome = site
            branched = mps.branches(pasts, core)
            scores = outcome_scores(branched, future, valence, kinds)
            chance = xp.sum(scores * possible(outcome, classes), axis=1) / scores.sum(axis=1)
            after = mps.pinned(branched, possible_states(valence, outcome, (kinds, classes)))
            return after, -xp.log(chance + 1e-12)

        sites = mps.born_cores(_isometries(params, chances)), valences.T, outcomes.T
        start = xp.zeros((len(weights), bond**2)).at[:, 0].set(1)
        penalty = sum(size * xp.sum(params[name] ** 2) for name, size in _PENALTIES.items())
        return weights * jax.lax.scan(step, start, sites)[1].sum(axis=0) + penalty / trials

    def rate(self, name: str) -> float:
        return 1

    def decay(self, name: str) -> float:
        return 0
