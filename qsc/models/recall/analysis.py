"""`qsc.recall`: cross-validating an MPS by subject, beside its baselines and controls."""

import logging
from collections.abc import Callable
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from qsc.backends.choice import BackendLike, choose
from qsc.data.model_files import check_destination
from qsc.data.recall_tables import read_trials
from qsc.data.sheets import TableLike
from qsc.data.trials import Trials
from qsc.maths.arrays import Array
from qsc.maths.checks import InputError, check_integer
from qsc.models.recall.baselines import BASELINES
from qsc.models.recall.fitting import (
    Method,
    RecallSettings,
    Smoothed,
    fit_recall,
    fold_numbers,
    suits_the_tensor,
)
from qsc.models.recall.report import RecallReport
from qsc.models.recall.scores import by_class, item_scores
from qsc.models.recall.valence import shuffled_valence, valence_test
from qsc.runs.execute import Confirm, RunOptions
from qsc.runs.sampling import Sampled

_log = logging.getLogger(__name__)

CUTOFFS = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1)


def recall(
    table: TableLike,
    *,
    method: Method = "auto",
    bond: int | None = None,
    cutoff: float = 1e-4,
    smoothing: float = 0.01,
    smoothed: Smoothed = "counts",
    correct: str | int | None = None,
    valence: bool = True,
    folds: int = 5,
    out: str | PathLike[str] | None = None,
    items: int | None = None,
    backend: BackendLike = "exact",
    confirm: Confirm | None = None,
    **run: Unpack[RunOptions],
) -> Any:
    """Predict each item's outcome from the items before it, for subjects that the fit never saw.

    `table` is a file, a DataFrame, `Trials` or "synthetic". With `correct`, that outcome stands
    against all others. The model of all the trials is saved to `out`. With a `backend`, a Born
    MPS of the first `items` is also sampled as a circuit.

    It returns a `RecallReport`; or a `Plan` with `plan=True`, and a `Run` with `detach=True`.
    """
    execution, seed = choose(backend, **run), run.get("seed") or 0
    options = {"bond": bond, "cutoff": cutoff, "smoothing": smoothing, "smoothed": smoothed}
    settings = RecallSettings(method=method, seed=seed, **options)  # type: ignore[arg-type]
    settings.check()
    check_integer("folds", folds, 2)
    if out is not None:
        check_destination(Path(out).expanduser())
    trials = read_trials(table)
    trials = trials if valence else trials.without_valence()
    trials = trials if correct is None else trials.two_outcomes(correct)
    if (subjects := len(np.unique(trials.subjects))) < 2:
        raise InputError(f"Cross-validation by subject needs two, and {trials.source} has one.")
    _log.info("Fitting all the trials")
    model, circuits = fit_recall(trials, settings), None
    if out is not None and not execution.options.plan:
        model.save(out)
    if execution.backend or execution.options.plan:
        born = replace(settings, method="born", bond=None)
        quantum = model if model.method == "born" else fit_recall(trials, born)
        circuits = quantum.run(items=items, backend=backend, confirm=confirm, **run)
        if not isinstance(circuits, Sampled):
            return circuits

    numbers = fold_numbers(trials.subjects, min(folds, subjects), seed)

    def held_out(name: str, data: Trials, predict: Callable[[Trials, Trials], Array]) -> Array:
        found = np.zeros((*data.outcomes.shape, data.shape[2]))
        for fold in np.unique(numbers):
            _log.info("%s: fold %d of %d", name, fold + 1, numbers.max() + 1)
            found[numbers == fold] = predict(data.take(numbers != fold), data.take(numbers == fold))
        return found

    def mps(settings: RecallSettings) -> Callable[[Trials, Trials], Array]:
        return lambda train, test: fit_recall(train, settings).conditionals(test)

    own = held_out("The MPS", trials, mps(settings))
    scores = item_scores(own, trials) | {"by_class": by_class(own, trials)}
    scores["baselines"] = {
        name: item_scores(held_out(name, trials, predict), trials, own)
        for name, predict in BASELINES.items()
    }
    scores["valence"] = scores["cutoffs"] = None
    if trials.has_valence:
        chosen = mps(replace(settings, method=model.method))  # type: ignore[arg-type]
        control = held_out("Shuffled valence", shuffled_valence(trials, seed), chosen)
        scores["valence"] = valence_test(trials, seed=seed)
        scores["valence"]["shuffled"] = item_scores(control, trials, own)
    if suits_the_tensor(trials):
        scores["cutoffs"] = []
        for each in CUTOFFS:
            point = replace(settings, method="svd", cutoff=each)
            found = item_scores(held_out("Cutoffs", trials, mps(point)), trials)
            facts = {"cutoff": each, "bonds": fit_recall(trials, point).bonds}
            scores["cutoffs"].append(facts | {key: found[key] for key in ("accuracy", "nll")})
    about = {"folds": int(numbers.max()) + 1, "correct": correct, "data": trials.source}
    return RecallReport(scores, model, trials, asdict(settings) | about, circuits)
