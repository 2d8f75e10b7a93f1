"""The QSC's forward pass, written once for every engine (section 11.2)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qsc import maths
from qsc.engines.protocol import Engine, Segment, Step
from qsc.maths import IDENTITY, Ensemble, Unitary
from qsc.maths.arrays import Array, join, namespace, shares
from qsc.models.qsc.model import QSC, Layer


class Sentence(NamedTuple):
    """A `query` state (..., d) and its `context` (..., m, d), with their positions.

    Leading axes hold a batch of sentences. Rows of zeros pad the shorter contexts.
    """

    query: Array
    context: Array
    query_position: Array
    context_positions: Array


class Trace(NamedTuple):
    """What a forward pass found.

    `probabilities` and `readings` have shape (..., K). A reading is a candidate's fidelity, or
    for the Boltzmann read-out its overlap. `attention` has one (..., heads, m) array a layer.
    """

    probabilities: Array
    readings: Array
    attention: list[Array]


class _Part(NamedTuple):
    """Members of a layer's output, with a unitary that the next circuits have yet to run."""

    ensemble: Ensemble
    pending: Unitary = IDENTITY

    @property
    def segment(self) -> Segment:
        return Segment(self.ensemble.states, self.pending)


def forward(model: QSC, engine: Engine, sentence: Sentence, candidates: Array) -> Trace:
    """Run the model on states, and measure its output against the candidates (K, d)."""
    return _Pass(model, engine, sentence).run(candidates)


class _Pass:
    def __init__(self, model: QSC, engine: Engine, sentence: Sentence) -> None:
        self.model, self.engine, self.sentence = model, engine, sentence
        self.words = namespace(sentence.context).any(sentence.context != 0, axis=-1)
        self.query, self.values, self.keys = sentence.query, sentence.context, sentence.context
        self.prefix = ""
        if model.position != "none":
            self._on_host("position phases")
            self.keys = maths.encode_position(sentence.context, sentence.context_positions)
        if model.position == "states":
            self.query = maths.encode_position(sentence.query, sentence.query_position)
            self.values = self.keys

    def run(self, candidates: Array) -> Trace:
        layers = self.model.layers
        parts, attention = [_Part(Ensemble.pure(self.query))], []
        for number, layer in enumerate(layers, start=1):
            state = self._settle(parts)
            self.prefix = f"layer {number}: " if len(layers) > 1 else ""
            weights, gram = self._attend(layer, state)
            heads = [Ensemble(weights[..., h, :], self.values) for h in range(len(layer.heads))]
            if self.model.aggregate == "mixed":
                parts = self._update_mixed(layer, state, heads, last=number == len(layers))
            else:
                parts = self._update_pure(layer, state, heads, gram)
            attention.append(weights)
        self.prefix = ""
        return Trace(*self._read_out(parts, candidates), attention)

    def _attend(self, layer: Layer, state: Ensemble) -> tuple[Array, Array | None]:
        # A mixed query's score Σ wᵢ Re⟨qᵢ|k⟩ is linear in qᵢ, so one test a key is enough.
        query = state.average(state.states)
        if self.model.position == "scores":
            query = maths.encode_position(query, self.sentence.query_position)
        pairs = [
            (Segment(query[..., None, :], head.query), Segment(self.keys, head.key))
            for head in layer.heads
        ]
        measures_gram = self.model.gram == "measured" and self.model.aggregate == "eigenvector"
        if measures_gram:
            # Mᵢⱼ = Re((1 + i)Gᵢⱼ) and Mⱼᵢ together hold both parts of the Hermitian Gᵢⱼ.
            pairs.append((Segment(self.values), Segment((1 + 1j) * self.values)))
        step = "attention scores and Gram matrix" if measures_gram else "attention scores"
        scores, gram = self.engine.overlaps(self.prefix + step, pairs), None
        if measures_gram:
            turned = scores.pop()
            gram = ((1 - 1j) * turned + (1 + 1j) * turned.swapaxes(-1, -2)) / 2

        self._on_host("Boltzmann factors")
        words = self.words[..., None, :]
        energies = maths.semantic_energies(join(scores, axis=-2), 2**self.model.qubits)
        factors = maths.born_probabilities(energies, layer.beta, mask=words)
        observed = self.engine.born(self.prefix + "attention weights", factors)
        return shares(observed * words, among=words), gram

    def _update_pure(
        self, layer: Layer, state: Ensemble, heads: Sequence[Ensemble], gram: Array | None
    ) -> list[_Part]:
        # U_V keeps inner products, so the host may combine the values before U_V runs.
        self._on_host(self.model.aggregate)
        by_centroid = self.model.aggregate == "centroid"
        merged = [
            maths.centroid(h) if by_centroid else maths.top_eigenvector(h, gram=gram) for h in heads
        ]
        segments = self._segments(layer, [each[..., None, :] for each in merged])
        frame = self._frame(layer)
        turns_residual = bool(frame.stages) and _has_residual(layer)
        if turns_residual:
            segments.append(Segment(state.states, frame))
        outputs = self._amplitudes(segments)
        residual = outputs.pop() if turns_residual else state.states
        if self.model.gauge == "paper":
            outputs = [maths.paper_gauge(output) for output in outputs]

        evolved = [
            each.states for each in self._evolve(layer, [state.weights] * len(heads), outputs)
        ]
        update = maths.normalize(sum(evolved), fallback=evolved[0])
        if _has_residual(layer):
            self._on_host("residual sum")
            update = maths.superpose(residual, update, layer.residual)
        return [_Part(Ensemble(state.weights, update), frame.inverse())]

    def _update_mixed(
        self, layer: Layer, state: Ensemble, heads: Sequence[Ensemble], *, last: bool
    ) -> list[_Part]:
        segments = self._segments(layer, [head.states for head in heads])
        unitaries = [segment.unitary for segment in segments]
        if not (last and layer.nlse.is_diagonal_gate):
            heads = self._evolve(layer, [h.weights for h in heads], self._amplitudes(segments))
            unitaries = [IDENTITY] * len(heads)
        elif not layer.nlse.is_identity:
            # Nothing follows that needs amplitudes, so the NLSE can run as one gate.
            measured = self.engine.populations(self.prefix + "populations for the NLSE", segments)
            self._on_host("NLSE phases, which then run as one gate")
            for index, (head, populations) in enumerate(zip(heads, measured, strict=True)):
                phases = layer.nlse.phases(head.average(populations))[..., None, :]
                unitaries[index] = unitaries[index].then(Unitary.from_phases(phases, label="NLSE"))

        self._on_host("mixture weights")
        share, back = (1 - layer.residual) / len(heads), self._frame(layer).inverse()
        parts = [
            _Part(head._replace(weights=share * head.weights), unitary.then(back))
            for head, unitary in zip(heads, unitaries, strict=True)
        ]
        if _has_residual(layer):
            parts.append(_Part(state._replace(weights=layer.residual * state.weights)))
        return parts

    def _read_out(self, parts: Sequence[_Part], candidates: Array) -> tuple[Array, Array]:
        if self.model.readout == "born":
            segments = [part.segment for part in parts]
            results = self.engine.fidelities("output measurement", segments, candidates)
        else:
            pairs = [(part.segment, Segment(candidates)) for part in parts]
            results = self.engine.overlaps("output overlaps", pairs)
        readings = sum(p.ensemble.average(r) for p, r in zip(parts, results, strict=True))
        self._on_host("normalisation over the candidates")
        if self.model.readout == "born":
            return shares(readings), readings
        return maths.boltzmann_weights(-readings, self.model.readout_beta), readings

    def _settle(self, parts: Sequence[_Part]) -> Ensemble:
        """The parts as one ensemble that the host knows, for the next layer to attend with."""
        pending = [part.segment for part in parts if part.pending.stages]
        turned = iter(self._amplitudes(pending) if pending else ())
        ensembles = [
            part.ensemble._replace(states=next(turned)) if part.pending.stages else part.ensemble
            for part in parts
        ]
        return maths.mix(ensembles, [1] * len(parts))

    def _amplitudes(self, segments: Sequence[Segment]) -> list[Array]:
        label = segments[0].unitary.label or "the identity"
        return self.engine.amplitudes(f"{self.prefix}amplitudes after {label}", segments)

    def _evolve(
        self, layer: Layer, weights: Sequence[Array], states: Sequence[Array]
    ) -> list[Ensemble]:
        self._on_host("NLSE, emulated")
        evolved = (layer.nlse.evolve_mixed(Ensemble(*h)) for h in zip(weights, states, strict=True))
        # RK4 lets the norm drift.
        return [each._replace(states=maths.normalize(each.states)) for each in evolved]

    def _segments(self, layer: Layer, states: Sequence[Array]) -> list[Segment]:
        pairs = zip(states, layer.heads, strict=True)
        return [Segment(each, head.value.then(head.feed_forward)) for each, head in pairs]

    def _frame(self, layer: Layer) -> Unitary:
        """Where the residual is added. Undoing it afterwards equals turning the candidates."""
        return layer.heads[0].value if self.model.frame == "value" else IDENTITY

    def _on_host(self, step: str) -> None:
        self.engine.steps.append(Step(self.prefix + step))


def _has_residual(layer: Layer) -> bool:
    return namespace(layer.residual) is not np or layer.residual != 0
