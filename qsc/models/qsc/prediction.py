"""A prediction, and how it presents itself."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from qsc.backends import Backend
from qsc.engines import Cost, Round, Step
from qsc.models.qsc.forward import Trace
from qsc.reports import Report, Table

_WORDS_SHOWN = 10


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Prediction(Report):
    """Probabilities over the candidates, how sure they are, and how they were found.

    - `intervals`: 95% intervals of modelled shot noise; a single point when nothing is sampled.
    - `resolved`: False where the top two cannot be told apart.
    - `exact`: for a sampled run, what the exact engine gives.
    - `attention`: the last layer's weights, summed over repeats of a word.
    - `steps`, `rounds`: what ran where, and every circuit with its outcomes.
    """

    probabilities: Mapping[str, float]
    intervals: Mapping[str, Sequence[float]]
    resolved: bool
    exact: Mapping[str, float] | None
    attention: Mapping[str, float]
    attention_intervals: Mapping[str, Sequence[float]]
    settings: Mapping[str, Any]
    steps: Sequence[Step]
    rounds: Sequence[Round]
    trace: Trace
    backend: Backend | None
    unknown_words: Sequence[str] = ()
    projection: Mapping[str, float] | None = None
    notes: Sequence[str] = ()

    @property
    def prediction(self) -> str:
        """The most probable word. Check `resolved` before relying on it."""
        return self.top(1)[0]

    @property
    def cost(self) -> Cost:
        return Cost.of(self.rounds)

    @property
    def sampled(self) -> bool:
        return self.settings["shots"] is not None

    def top(self, count: int = _WORDS_SHOWN) -> list[str]:
        """The most probable words, in falling order."""
        return heapq.nlargest(count, self.probabilities, key=self.probabilities.__getitem__)

    def to_dict(self) -> dict[str, Any]:
        return {
            "prediction": self.prediction,
            "probabilities": self.probabilities,
            "intervals": self.intervals,
            "resolved": self.resolved,
            "exact": self.exact,
            "attention": self.attention,
            "attention_intervals": self.attention_intervals,
            "unknown_words": list(self.unknown_words),
            "projection": self.projection,
            "notes": list(self.notes),
            "steps": [step._asdict() | {"where": step.where} for step in self.steps],
            "cost": asdict(self.cost),
            "run_id": None,
            "settings": self.settings,
        }

    def sections(self) -> list[Table | str]:
        attended = heapq.nlargest(_WORDS_SHOWN, self.attention, key=self.attention.__getitem__)
        weights = ", ".join(f"{word} {self.attention_text(word, 3)}" for word in attended)
        more = ", …" if len(attended) < len(self.attention) else ""
        return [
            self.probability_table(),
            "\n".join([f"Attention: {weights}{more}", *self.notes]),
            *self.provenance(),
        ]

    def probability_table(self, extra: Mapping[str, Mapping[str, float]] | None = None) -> Table:
        """The top words under the verdict. `extra` adds columns of values by word."""
        words = self.top()
        columns = {"word": words, "probability": [f"{self.probabilities[w]:.4f}" for w in words]}
        if self.sampled:
            columns["95% interval"] = ["{:.4f} to {:.4f}".format(*self.intervals[w]) for w in words]
        for name, values in {"exact": self.exact, **(extra or {})}.items():
            if values:
                columns[name] = [f"{values[word]:.4f}" for word in words]
        title = self.verdict()
        if len(words) < len(self.probabilities):
            title += f" (top {len(words)} of {len(self.probabilities):,} candidates)"
        return Table(title, list(columns), list(zip(*columns.values(), strict=True)))

    def attention_text(self, word: str, digits: int) -> str:
        weight, (low, high) = self.attention[word], self.attention_intervals[word]
        margin = f" ± {max(weight - low, high - weight):.{digits}f}" if self.sampled else ""
        return f"{weight:.{digits}f}{margin}"

    def verdict(self) -> str:
        if self.resolved:
            return f"Prediction: {self.prediction}"
        reason = "cannot be told apart with these shots" if self.sampled else "tie"
        return "Prediction: unresolved, as {} and {} {}".format(*self.top(2), reason)

    def provenance(self) -> list[Table | str]:
        """What ran where, and what the intervals do and do not hold."""
        if self.backend is None:
            return ["Every step ran on the host, on arrays. No circuit was run."]
        rows = [
            (step.name, f"round {step.round}", str(step.circuits))
            if step.round
            else (step.name, "host", "")
            for step in self.steps
        ]
        cost, shots, seed = self.cost, self.settings["shots"], self.settings["seed"]
        reading = f"{shots:,} shots each (seed {seed})" if shots else "exact probabilities"
        lines = [
            f"Ran on {self.backend.description}.",
            f"{cost.circuits:,} circuits in {cost.jobs} rounds, with {reading}.",
            f"The largest has {cost.max_two_qubit_gates:,} two-qubit gates.",
        ]
        if cost.qpu_seconds:
            lines.append(f"The real device would take about {cost.qpu_seconds:,.0f} s.")
        if self.sampled:
            bias = ", and not the device's bias" if self.backend.noisy else ""
            lines.append(f"Intervals hold the modelled shot noise of every round{bias}.")
        return [Table("What ran where", ("step", "where", "circuits"), rows), "\n".join(lines)]
