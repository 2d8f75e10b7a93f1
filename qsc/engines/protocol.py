"""The few things a quantum register can do. A forward pass is written once, against these."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from qsc.maths.arrays import Array
from qsc.maths.unitary import IDENTITY, Unitary


class Segment(NamedTuple):
    """States (..., k, d) that the host knows, and the unitary to run on them.

    A state's length scales its results, so a row of zeros is padding and costs no circuit.
    """

    states: Array
    unitary: Unitary = IDENTITY


class Step(NamedTuple):
    """One step of a forward pass: `circuits` circuits in job `round`, or the host's work."""

    name: str
    round: int | None = None
    circuits: int = 0

    @property
    def where(self) -> str:
        return "host" if self.round is None else "circuits"


class Engine(Protocol):
    """Each call covers all sentences and heads, so it is one round of jobs.

    `step` names the call in `steps`, the record of what ran where.
    """

    steps: list[Step]

    def top_space(self, matrices: Array, /) -> tuple[Array, Array]:
        """`maths.top_space`. It is the host's work, which an engine may have a faster way to do."""

    def overlaps(self, step: str, pairs: Sequence[tuple[Segment, Segment]]) -> list[Array]:
        """Re⟨U_a aᵢ|U_b bⱼ⟩, of shape (..., i, j), for each pair of segments."""

    def born(self, step: str, probabilities: Array) -> Array:
        """How often qubits read 0 that were set to do so with these probabilities (..., m)."""

    def amplitudes(self, step: str, segments: Sequence[Segment]) -> list[Array]:
        """U|x⟩ with its phases, of shape (..., k, d), for each segment."""

    def populations(self, step: str, segments: Sequence[Segment]) -> list[Array]:
        """|U x|², of shape (..., k, d), for each segment."""

    def fidelities(self, step: str, segments: Sequence[Segment], candidates: Array) -> list[Array]:
        """|⟨w|U x⟩|², of shape (..., k, K), for each segment and candidates (K, d)."""
