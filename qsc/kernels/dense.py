"""Small registers: every unitary of a model is multiplied out at once, and runs as a matrix."""

from dataclasses import dataclass
from typing import Any

from qsc.maths.ansatz import Ansatz, ansatz_matrices
from qsc.maths.arrays import Array
from qsc.maths.unitary import Unitary

MAX_DENSE_QUBITS = 7


@dataclass(frozen=True, eq=False)
class _Matrix:
    ansatz: Ansatz
    transposed: Array
    label: str = "U"

    def apply(self, states: Array) -> Array:
        return states @ self.transposed

    def inverse(self) -> "_Matrix":
        return _Matrix(self.ansatz, self.transposed.conj().T)


class DenseUnitary(Unitary):
    def then(self, later: Unitary) -> Unitary:
        if not isinstance(later, DenseUnitary):
            return super().then(later)
        stages: Any = self.stages + later.stages
        return _dense(stages[0].ansatz, stages[0].transposed @ stages[1].transposed)

    def inverse(self) -> Unitary:
        return DenseUnitary(super().inverse().stages)


def unitaries(ansatz: Ansatz, angles: Array) -> Any:
    """Nested lists of `Unitary`, one for each row of angles (..., size)."""

    def nested(arrays: Array, depth: int, make: Any) -> Any:
        return [nested(each, depth - 1, make) for each in arrays] if depth else make(ansatz, arrays)

    if ansatz.qubits > MAX_DENSE_QUBITS:
        return nested(angles, angles.ndim - 1, Unitary.from_ansatz)
    return nested(ansatz_matrices(ansatz, angles), angles.ndim - 1, _dense)


def _dense(ansatz: Ansatz, transposed: Array) -> DenseUnitary:
    stages: Any = (_Matrix(ansatz, transposed),)
    return DenseUnitary(stages)
