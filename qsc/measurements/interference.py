"""The disjunction effect (section 8.5.4)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from qsc.maths.arrays import Array
from qsc.measurements.interface import Measurement, State
from qsc.measurements.quantum import PVM


class Disjunction(NamedTuple):
    """P(k | one of the outcomes), and the `classical` value from the law of total probability."""

    probabilities: Array
    classical: Array

    @property
    def interference(self) -> Array:
        """The paper's interference term, divided by the probability of the disjunction."""
        return self.probabilities - self.classical


def disjunction(
    state: State, first: Measurement, among: ArrayLike, then: Measurement
) -> Disjunction:
    """Learn only that the `first` measurement gave one of the outcomes `among`; `then` measure.

    Only a quantum PVM can ask that and leave the alternatives in superposition (eq. 49). Even so,
    nothing interferes unless `then` is in a second basis.

    >>> first, then = PVM(np.array([[1, 1], [1, -1]]) / 2**0.5), PVM(np.eye(2))
    >>> disjunction([1, 0], first, [0, 1], then).interference.round(9)
    array([ 0.5, -0.5])
    """
    either = first.postselect(among)
    classical = then.probabilities(either.ignorant(state))
    if not isinstance(first, PVM):
        return Disjunction(classical, classical)
    question = PVM(first.matrix, clusters=np.where(either.mask[first.clusters], 0, 1))
    return Disjunction(then.probabilities(question.posterior(state, 0)), classical)
