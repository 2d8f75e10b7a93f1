"""The report of `qsc recall`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from qsc.data.trials import Trials
from qsc.models.recall.model import RecallModel
from qsc.reports import Scores, Table
from qsc.runs.sampling import Sampled

NAMES = {"position": "position only", "markov": "Markov", "logistic": "logistic"}


@dataclass(frozen=True, repr=False, eq=False)
class RecallReport(Scores):
    """`scores` are also attributes: `accuracy`, `macro_f1`, `ece`, `nll`, `intervals`, `baselines`,
    `by_position`, `by_class`, `valence` and `cutoffs`. The `model` is of all the `trials`.
    """

    scores: Mapping[str, Any]
    model: RecallModel
    trials: Trials
    settings: Mapping[str, Any]
    circuits: Sampled | None = None

    def to_dict(self) -> dict[str, Any]:
        model = {
            "method": self.model.method,
            "bonds": self.model.bonds,
            "singular_values": [values.tolist() for values in self.model.singular_values],
            "outcomes": list(self.model.outcomes),
            "valences": list(self.model.valences) if self.trials.has_valence else [],
        }
        about = {
            "trials": len(self.trials),
            "notes": list(self.trials.notes),
            "settings": self.settings,
        }
        return {**self.scores, **model, **about, **Sampled.summary(self.circuits)}

    def sections(self) -> list[Table | str]:
        rivals = {NAMES[name]: each for name, each in self.baselines.items()}
        rows = {"MPS": self.scores} | rivals
        rows |= {"MPS, valence shuffled": self.valence["shuffled"]} if self.valence else {}
        overall = [
            (
                name,
                f"{each['accuracy']:.1%}",
                f"{each['macro_f1']:.1%}",
                f"{each['nll']:.4f}",
                "{:+z.4f} to {:+z.4f}".format(*each["intervals"]["excess"])
                if "excess" in each
                else "",
            )
            for name, each in rows.items()
        ]
        positions = [
            (
                str(number),
                *(f"{each['by_position'][number - 1]['accuracy']:.1%}" for each in rows.values()),
            )
            for number in range(1, self.model.items + 1)
        ]
        classes = [
            (
                name,
                f"{each['examples']:,}",
                *(f"{each[key]:.3f}" for key in ("precision", "recall", "f1")),
            )
            for name, each in self.by_class.items()
        ]
        cutoffs = [
            (
                f"{each['cutoff']:g}",
                " ".join(map(str, each["bonds"])),
                f"{each['accuracy']:.1%}",
                f"{each['nll']:.4f}",
            )
            for each in self.cutoffs or ()
        ]
        title = f"Held-out subjects, in {self.settings['folds']} folds"
        return [
            "\n".join(
                [f"{self.trials.describe()}.", *self.trials.notes, *map(str, self.model.sections())]
            ),
            Table(
                title, ("", "accuracy", "macro-F1", "nats an item", "more than MPS, 95%"), overall
            ),
            "\n".join(self._verdicts(rivals)),
            Table("Accuracy by position", ("position", *rows), positions),
            Table("The MPS by outcome", ("outcome", "items", "precision", "recall", "F1"), classes),
            *[
                Table(
                    "The paper's SVD by cutoff",
                    ("cutoff", "bonds", "accuracy", "nats an item"),
                    cutoffs,
                )
            ]
            * bool(cutoffs),
            *(self.circuits.sections() if self.circuits else ["No circuit was run."]),
        ]

    def _verdicts(self, rivals: Mapping[str, Any]) -> list[str]:
        best = min(rivals, key=lambda name: rivals[name]["nll"])
        low, high = rivals[best]["intervals"]["excess"]
        relation = "is below" if low > 0 else "is above" if high < 0 else "cannot be told from"
        lines = [
            "The MPS is right on {:.1%} to {:.1%} of items. ".format(*self.intervals["accuracy"])
            + f"Its loss {relation} the best baseline's ({best}). Intervals are over subjects."
        ]
        if not (test := self.valence):
            return lines
        if not test["informative"]:
            return [*lines, "Valence cannot be tested: no subject had two different lists of it."]
        verdict = "adds information" if test["significant"] else "adds nothing that can be detected"
        return [
            *lines,
            f"Valence {verdict} (p = {test['p_value']:.2g}, {test['permutations']} permutations).",
        ]
