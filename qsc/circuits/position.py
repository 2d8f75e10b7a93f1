"""Position phases as a circuit."""

from qiskit import QuantumCircuit

from qsc.circuits.states import MAX_PREPARED_QUBITS
from qsc.circuits.unitary import phase_batch
from qsc.maths.checks import check_integer, check_number
from qsc.maths.position import position_angles


def position_phases(position: float, qubits: int) -> QuantumCircuit:
    """U_pos(j) = diag(e^{iφₖ(j)}), the twin of `encode_position`, global phase included.

    >>> position_phases(2, 3).count_ops()["cx"]
    6
    """
    check_number("position", position)
    check_integer("qubits", qubits, 1, MAX_PREPARED_QUBITS)
    circuit = phase_batch(position_angles(position, 2**qubits))[0]
    circuit.name = f"U_pos({position:g})"
    return circuit
