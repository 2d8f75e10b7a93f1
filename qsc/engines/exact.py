"""The exact engine: every call on arrays, NumPy's or JAX's."""

from collections.abc import Callable, Sequence

import numpy as np

from qsc import maths
from qsc.engines.protocol import Mixture, Program, Segment, Step
from qsc.maths.arrays import Array, squared


class ExactEngine:
    """Runs no circuits, so every step is the host's."""

    apply: Callable[[maths.Unitary, Array], Array] = staticmethod(maths.Unitary.apply)
    top_space = staticmethod(maths.top_space)

    def __init__(self) -> None:
        self.steps: list[Step] = []

    def overlaps(self, step: str, pairs: Sequence[tuple[Segment, Segment]]) -> list[Array]:
        self.steps.append(Step(step))
        # ⟨U_b† U_a a|b⟩ runs the gates on a alone: one query, against many keys.
        return [
            maths.real_overlaps(self.apply(a.unitary.then(b.unitary.inverse()), a.states), b.states)
            for a, b in pairs
        ]

    def born(self, step: str, probabilities: Array) -> Array:
        self.steps.append(Step(step))
        return probabilities

    def amplitudes(self, step: str, segments: Sequence[Segment]) -> list[Array]:
        self.steps.append(Step(step))
        return [self.apply(unitary, states) for states, unitary in segments]

    def populations(self, step: str, segments: Sequence[Segment]) -> list[Array]:
        return [squared(states) for states in self.amplitudes(step, segments)]

    def fidelities(self, step: str, segments: Sequence[Segment], candidates: Array) -> list[Array]:
        return [maths.fidelities(states, candidates) for states in self.amplitudes(step, segments)]

    def hb_outcomes(
        self, step: str, segments: Sequence[Segment], basis: maths.Unitary
    ) -> list[Array]:
        columns = self.apply(basis, np.eye(segments[0].states.shape[-1]))
        return [each @ squared(columns).T for each in self.populations(step, segments)]

    def mixed_fidelities(self, step: str, mixtures: Sequence[Mixture]) -> list[Array]:
        self.steps.append(Step(step))
        # There are fewer candidates than words, so U† runs on them.
        return [
            maths.mixed_fidelities(states, mixing, self.apply(unitary.inverse(), candidates))
            for states, mixing, unitary, candidates in mixtures
        ]

    def outcomes(self, step: str, programs: Sequence[Program]) -> list[Array]:
        self.steps.append(Step(step))
        return [program.ideal[None] for program in programs]
