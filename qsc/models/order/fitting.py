"""A state and two questions on two qubits, fitted to the answers by maximum likelihood."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from qsc.maths.arrays import Array
from qsc.measurements import HBPOVM, PVM, Measurement, joint
from qsc.models.order.statistics import deviance

_STARTS, _REFINED = 4096, 4
_LOW_BIT, _HIGH_BIT = [0, 1, 0, 1], [0, 0, 1, 1]


class OrderModel(NamedTuple):
    """Outcome 0 of each of the two `questions` is yes."""

    state: Array
    questions: tuple[Measurement, Measurement]
    parameters: int

    def steps(self, order: int) -> list[Measurement]:
        return [self.questions[order], self.questions[1 - order]]

    def probabilities(self) -> Array:
        """(order, first answer, second answer)."""
        return np.array([joint(self.state, self.steps(order)) for order in range(2)])


def fit_hb_povm(counts: Array) -> OrderModel:
    """HB-POVMs commute, so the best they can do is one table for both orders: the pooled one."""
    pooled, sharp = counts[0] + counts[1].T, HBPOVM(np.eye(4))
    questions = sharp.grouped(_HIGH_BIT), sharp.grouped(_LOW_BIT)
    return OrderModel(np.sqrt(pooled / pooled.sum()).ravel(), questions, parameters=3)


def fit_pvm(counts: Array) -> OrderModel:
    """Two projectors split the space into planes, in each of which they are lines at an angle.

    Two such planes have five parameters, as many as the QQ equality leaves free.
    """

    def misfit(angles: Array) -> Array:
        return deviance(counts, _planes(angles)) / counts.sum()

    starts = np.random.default_rng(0).uniform(0, np.pi, (_STARTS, 5))
    fits = [
        minimize(misfit, each, tol=1e-7) for each in starts[misfit(starts).argsort()[:_REFINED]]
    ]
    split, *angles = min(fits, key=lambda fit: fit.fun).x
    state = _line(split)[:, None] * _line(np.array(angles[:2]))
    turn = np.zeros((2, 2, 2, 2))
    for plane, (cos, sin) in enumerate(_line(np.array(angles[2:]))):
        turn[plane, :, plane] = [[cos, -sin], [sin, cos]]
    questions = PVM(np.eye(4), clusters=_LOW_BIT), PVM(turn.reshape(4, 4), clusters=_LOW_BIT)
    return OrderModel(state.ravel(), questions, parameters=5)


def _planes(angles: Array) -> Array:
    """The tables in closed form, from the planes' weights, the state's angles and B's angles."""
    weights, state, turn = _line(angles[..., 0]) ** 2, angles[..., 1:3], angles[..., 3:]
    first = _line(np.stack([state, state - turn], axis=-2)) ** 2
    then = (_line(turn) ** 2)[..., [[0, 1], [1, 0]]]
    return np.einsum("...p,...opa,...pab->...oab", weights, first, then)


def _line(angle: Array) -> Array:
    return np.stack([np.cos(angle), np.sin(angle)], axis=-1)
