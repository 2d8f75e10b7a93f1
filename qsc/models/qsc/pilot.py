"""`qsc.pilot`: the paper's bank/river pilot (section 12)."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from typing import Any, Literal, get_args

import numpy as np

from qsc import maths
from qsc.backends.choice import BackendLike, choose
from qsc.data import WordVectors
from qsc.engines.measuring import Measurement
from qsc.maths.checks import InputError, check_choice
from qsc.models.qsc import paper
from qsc.models.qsc.inference import Question, infer
from qsc.models.qsc.model import PILOT_BETA, PILOT_GAMMA, Gauge
from qsc.models.qsc.prediction import Prediction
from qsc.models.qsc.untrained import pilot_model
from qsc.reports import Table

Inputs = Literal["fitted", "unfitted"]

INPUT_NOTES = {
    "fitted": "The paper's vectors are unpublished. Ours were fitted to its printed numbers, "
    "so agreement is a reconstruction, not a replication.",
    "unfitted": "The paper's vectors are unpublished. These follow its axes and its Table 5 "
    "alone, so the other numbers differ from the paper's.",
}


def pilot_vectors(inputs: Inputs = "fitted") -> WordVectors:
    """The pilot's four words, as reconstructed. The paper gives only their Gram matrix."""
    check_choice("inputs", inputs, get_args(Inputs))
    stored = json.loads(files(__package__).joinpath("pilot_vectors.json").read_bytes())[inputs]
    return WordVectors(list(stored), maths.amplitude_embedding(list(stored.values())))


def pilot_question(context: Sequence[str], inputs: Inputs) -> Question:
    """The query after the context words, with the whole vocabulary as candidates."""
    vectors = pilot_vectors(inputs)
    if not context:
        raise InputError(f"context is empty. Choose words from {', '.join(vectors.words)}.")
    words = [*(word.lower() for word in context), paper.QUERY]
    for word in words:
        check_choice("A context word", word, vectors.words)
    states = np.array([vectors.find(word) for word in words])
    return Question.at(len(context), words, states, vectors.words, vectors.matrix)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class PilotResult(Prediction):
    """A prediction with the pilot's own figures.

    `overlaps` are the fidelities before normalising, and `eigenvalue_ratio` is ρ's λ₁/λ₂.
    `linear` is the exact engine's result at γ = 0. `paper` is Table 7's column, where it applies.
    """

    overlaps: Mapping[str, float]
    eigenvalue_ratio: float | None
    linear: Mapping[str, float]
    paper: Mapping[str, float] | None

    def to_dict(self) -> dict[str, Any]:
        own = ("overlaps", "eigenvalue_ratio", "linear", "paper")
        return super().to_dict() | {name: getattr(self, name) for name in own}

    def sections(self) -> list[Table | str]:
        settings = self.settings
        heading = (
            f"QSC pilot: “{paper.QUERY}” after “{' '.join(settings['context'])}”; "
            f"γ = {settings['gamma']:g}, β = {settings['beta']:g}, {settings['gauge']} gauge"
        )
        table = self.probability_table({"paper": self.paper or {}})
        return [heading, table, *self._details(), "\n".join(self.notes), *self.provenance()]

    def _details(self) -> list[Table]:
        def published(value: float, spec: str) -> list[str]:
            return [format(value, spec)] if self.paper else []

        beside = ["paper"] if self.paper else []
        rows = [
            [
                f"attention on {word}",
                self.attention_text(word, 4),
                *published(paper.ATTENTION.get(word, 0), ".4f"),
            ]
            for word in self.attention
        ]
        if ratio := self.eigenvalue_ratio:
            rows.append(["λ₁/λ₂ of ρ", f"{ratio:.2f}", *published(paper.EIGENVALUE_RATIO, ".2f")])
        tables = [Table("Inside the layer", ["quantity", "ours", *beside], rows)]
        if self.settings["gamma"]:
            nonlinear = self.exact or self.probabilities
            rows = [
                [
                    word,
                    f"{self.linear[word]:.4f}",
                    *published(paper.TABLE_7[0][word], ".4f"),
                    f"{nonlinear[word] - self.linear[word]:+.4f}",
                    *published(paper.TABLE_7_SHIFT[word], "+.4f"),
                ]
                for word in self.top()
            ]
            title = "The NLSE's shift from γ = 0, by the exact engine"
            tables.insert(0, Table(title, ["word", "γ = 0", *beside, "shift", *beside], rows))
        return tables


def pilot(
    *,
    gauge: Gauge = "centroid",
    gamma: float = PILOT_GAMMA,
    beta: float = PILOT_BETA,
    context: Sequence[str] | str = paper.CONTEXT,
    inputs: Inputs = "fitted",
    backend: BackendLike = "aer",
    shots: int | None = None,
    seed: int | None = None,
    measurement: Measurement = "fidelity",
) -> PilotResult:
    """Run the pilot: which of money, bank, river and water follows "bank" in this context?

    The eigenvector's phase is arbitrary, and changes the result. The `centroid` gauge fixes it
    by the data; the `paper` gauge is the one that gives the paper's Table 7.

    >>> result = pilot(gauge="paper")
    >>> result.prediction, round(result.probabilities["water"], 4)
    ('water', 0.3125)
    """
    context = (context if isinstance(context, str) else " ".join(context)).replace(",", " ").split()
    question = pilot_question(context, inputs)
    model = pilot_model(gamma=gamma, beta=beta, gauge=gauge)
    settings = {"gamma": gamma, "context": question.context_words, "inputs": inputs}
    execution = choose(backend, shots=shots, seed=seed)
    result = infer(model, question, execution, measurement=measurement, settings=settings)
    linear = infer(pilot_model(gamma=0, beta=beta, gauge=gauge), question, choose("exact"))

    sentence, weights = question.sentence, result.trace.attention[0][0]
    values = maths.encode_position(sentence.context, sentence.context_positions)
    first, second = np.append(maths.spectrum(maths.Ensemble(weights, values)), 0)[:2]
    as_published = tuple(question.context_words) == paper.CONTEXT and beta == PILOT_BETA
    published = paper.TABLE_7.get(gamma) if as_published else None
    notes = [INPUT_NOTES[inputs]]
    if published and gauge != "paper":
        notes.append("The paper fixes the eigenvector's phase another way: try --gauge paper.")
    notes.append("The pilot copies its context and shows no disambiguation: see qsc validate.")
    return PilotResult(
        **vars(replace(result, notes=notes)),
        overlaps=dict(zip(question.candidate_words, result.trace.readings.tolist(), strict=True)),
        eigenvalue_ratio=float(first / second) if second > 1e-12 else None,
        linear=linear.probabilities,
        paper=published,
    )
