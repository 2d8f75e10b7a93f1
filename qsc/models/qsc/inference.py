"""One forward pass on a chosen backend, with its intervals and its record."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from qsc.backends import Execution
from qsc.engines import CircuitEngine, ExactEngine
from qsc.engines.intervals import ShotNoise, model_shot_noise
from qsc.engines.measuring import Measurement
from qsc.maths.arrays import Array
from qsc.maths.checks import InputError, check_choice, check_memory
from qsc.models.qsc.forward import Sentence, Trace, forward
from qsc.models.qsc.model import QSC
from qsc.models.qsc.prediction import Prediction

MAX_CIRCUIT_QUBITS = 12
_NOISE_MODEL_BYTES = 2**28


@dataclass(frozen=True, eq=False)
class Question:
    """A sentence and its candidates (K, d) as states, with the words they stand for."""

    sentence: Sentence
    candidates: Array
    context_words: Sequence[str]
    candidate_words: Sequence[str]

    @classmethod
    def at(
        cls,
        target: int,
        words: Sequence[str],
        states: Array,
        names: Sequence[str],
        candidates: Array,
    ) -> "Question":
        """Word `target` is the query, and all the others are its context."""
        others = np.delete(np.arange(len(words)), target)
        sentence = Sentence(states[target], states[others], np.array(target), others)
        return cls(sentence, candidates, [*words[:target], *words[target + 1 :]], names)


def check_size(model: QSC, execution: Execution, *, words: int, candidates: int) -> None:
    """Refuse a run that is too large, before anything is allocated for it."""
    if execution.backend and model.qubits > MAX_CIRCUIT_QUBITS:
        raise InputError(
            f"On circuits the register may have {MAX_CIRCUIT_QUBITS} qubits; got {model.qubits}. "
            "Preparing one word takes 2^qubits gates. Use fewer qubits, or the exact backend."
        )
    check_memory(
        f"A register of {model.qubits} qubits for {words:,} words and {candidates:,} candidates",
        _working_bytes(model, words, candidates) + 24 * candidates * 2**model.qubits,
        fix="Use fewer qubits or candidates.",
    )


def infer(
    model: QSC,
    question: Question,
    execution: Execution,
    *,
    measurement: Measurement = "fidelity",
    settings: dict[str, Any] | None = None,
) -> Prediction:
    """Answer the question. `settings` adds to those that the prediction remembers."""
    check_choice("measurement", measurement, get_args(Measurement))
    sentence, candidates, backend = question.sentence, question.candidates, execution.backend
    engine: ExactEngine | CircuitEngine = ExactEngine()
    if backend:
        engine = CircuitEngine(
            backend, shots=execution.shots, seed=execution.seed, measurement=measurement
        )
    trace = forward(model, engine, sentence, candidates)

    rounds = engine.rounds if isinstance(engine, CircuitEngine) else []
    shots = max((job.result.shots or 0 for job in rounds), default=0) or None
    found = _reported(trace, question)
    noise, exact = [ShotNoise(np.zeros((1, len(values)))) for values in found], None
    if isinstance(engine, CircuitEngine) and shots:
        widened = Sentence(*(array[None] for array in sentence))
        size = _working_bytes(model, len(sentence.context), len(candidates))
        noise = model_shot_noise(
            lambda modelled: _reported(forward(model, modelled, widened, candidates), question),
            engine,
            at_once=max(1, _NOISE_MODEL_BYTES // size),
        )
        exact = forward(model, ExactEngine(), sentence, candidates).probabilities

    answers, attended = question.candidate_words, list(dict.fromkeys(question.context_words))
    run = {"backend": execution.name, "shots": shots, "seed": execution.seed if shots else None}
    return Prediction(
        probabilities=_by_word(answers, found[0]),
        intervals=_by_word(answers, noise[0].intervals(found[0])),
        resolved=noise[0].resolves(found[0]),
        exact=None if exact is None else _by_word(answers, exact),
        attention=_by_word(attended, found[1]),
        attention_intervals=_by_word(attended, noise[1].intervals(found[1])),
        settings=model.settings() | (settings or {}) | run | {"measurement": measurement},
        steps=engine.steps,
        rounds=rounds,
        trace=trace,
        backend=backend,
    )


def _reported(trace: Trace, question: Question) -> list[Array]:
    """The probabilities, and the last layer's attention summed over repeats of a word."""
    slots = {word: slot for slot, word in enumerate(dict.fromkeys(question.context_words))}
    weights = trace.attention[-1].mean(axis=-2)
    attention = np.zeros((*weights.shape[:-1], len(slots)))
    np.add.at(attention.T, [slots[word] for word in question.context_words], weights.T)
    return [trace.probabilities, attention]


def _by_word(words: Sequence[str], values: Array) -> dict[str, Any]:
    return dict(zip(words, values.tolist(), strict=True))


def _working_bytes(model: QSC, words: int, candidates: int) -> int:
    """A generous guess at one pass's arrays: a few complex copies of every state it carries."""
    carried = words * len(model.heads) if model.aggregate == "mixed" else 1
    gram = words**2 if model.gram == "measured" else 0
    return 128 * (2**model.qubits * (words + carried + 1) + gram) + 48 * carried * candidates
