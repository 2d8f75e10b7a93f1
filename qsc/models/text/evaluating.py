"""`qsc.evaluate`: a trained model on labelled data, on arrays or on circuits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np

from qsc.backends.choice import BackendLike, choose
from qsc.data.datasets import Split
from qsc.engines import Engine
from qsc.engines.measuring import Measurement
from qsc.maths.checks import check_integer
from qsc.models.qsda.inference import QSDASentences
from qsc.models.text.evaluation import Evaluation
from qsc.models.text.on_circuits import SENTENCES_TYPES, Sentences
from qsc.models.text.scoring import Exam, exact_scores, set_exam
from qsc.models.text.sources import DataLike, open_data
from qsc.models.text.trained import ModelLike, TrainedModel
from qsc.runs.execute import Confirm, RunOptions, execute
from qsc.runs.task import Outcome, Task, Values, Venue
from qsc.training.calibration import threshold_for
from qsc.training.metrics import Answers


def evaluate(
    model: ModelLike,
    data: DataLike,
    *,
    split: Split = "test",
    limit: int | None = None,
    error_rate: float | None = None,
    text_column: str | None = None,
    label_column: str | None = None,
    target: str | None = None,
    backend: BackendLike = "exact",
    measurement: Measurement = "fidelity",
    confirm: Confirm | None = None,
    **run: Unpack[RunOptions],
) -> Any:
    """Score a model and its baselines on a file, a folder's `split`, or a `Dataset`.

    `limit` keeps the first texts of each class, or a language model's first words.
    With `error_rate`, it also scores abstaining where the validation split erred more than that.
    It returns an `Evaluation`; or a `Plan` with `plan=True`, and a `Run` with `detach=True`.
    """
    if limit is not None:
        check_integer("limit", limit, 1)
    execution, model = choose(backend, **run), TrainedModel.open(model)
    threshold = None if error_rate is None else threshold_for(error_rate, model.held_out)
    columns = {"text_column": text_column, "label_column": label_column, "target": target}
    data = open_data(data, model.task, split, usual=model.targets, **columns)
    on_circuits = bool(execution.backend or execution.options.plan)
    exam, inputs = set_exam(model, data, limit=limit, row_each=on_circuits)
    exam, notes = replace(exam, threshold=threshold), [*data.notes, *exam.notes]
    if data.fingerprint() == model.training["fingerprint"]:
        notes.append("The model was trained on these very texts, so its scores flatter it.")
    settings = model.settings | {"data": data.source, "limit": limit, "error_rate": error_rate}
    about = {"parameters": model.training["parameters"], "settings": settings, "notes": notes}
    if not on_circuits:
        scores = exact_scores(exam, inputs)
        settings["backend"] = "exact"
        return Evaluation(scores=scores, venue=Venue("exact"), **about)
    classes = () if model.task == "lm" else model.classes
    kind = QSDASentences if model.recipe.arch == "qsda" else Sentences
    task = EvaluateTask(kind.of(inputs, execution), exam, classes, about, measurement)
    return execute(task, execution, confirm)


@dataclass(frozen=True, eq=False)
class EvaluateTask(Task):
    """All the sentences share each round. `about` passes through to the evaluation."""

    sentences: Sentences | QSDASentences
    exam: Exam
    classes: Sequence[str]
    about: Mapping[str, Any]
    measurement: Measurement

    command = "evaluate"
    stored_types = (*SENTENCES_TYPES, QSDASentences, Exam, Answers)

    @property
    def title(self) -> str:
        return f"the evaluation of {len(self.exam.labels):,} examples"

    @property
    def working_bytes(self) -> int:
        return self.sentences.working_bytes

    def run(self, engine: Engine) -> Values:
        return {"probabilities": self.sentences.probabilities(engine)}

    def report(self, outcome: Outcome) -> Evaluation:
        probabilities, labels = outcome.values["probabilities"], self.exam.labels
        answers, noise = Answers.of(probabilities, labels), None
        if outcome.exact:
            exact = Answers.of(outcome.exact["probabilities"], labels)
            flips = answers.predictions != exact.predictions
            groups = {name: flips[labels == label] for label, name in enumerate(self.classes)}
            noise = {
                "flipped": int(flips.sum()),
                "unresolved": int(np.sum(~outcome.noise["probabilities"].resolved(probabilities))),
                "by_class": {
                    name: {
                        "examples": len(each),
                        "flipped": int(each.sum()),
                        "agreement": float(1 - each.mean()),
                    }
                    for name, each in groups.items()
                    if len(each)
                },
                "exact": self.exam.scores_alone(exact),
            }
        settings = self.about["settings"] | {"measurement": self.measurement} | outcome.settings()
        return Evaluation(
            scores=self.exam.scores(answers),
            venue=outcome.venue,
            rounds=outcome.rounds,
            noise=noise,
            **{**self.about, "settings": settings},
        )
