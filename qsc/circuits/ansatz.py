"""Hardware-efficient ansätze as circuits."""

from collections.abc import Iterable
from itertools import groupby

from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qsc.maths.ansatz import Ansatz, Gate
from qsc.maths.arrays import Array
from qsc.maths.unitary import Unitary


def ansatz_circuit(
    ansatz: Ansatz, angles: Array | None = None, *, label: str = "U"
) -> QuantumCircuit:
    """The ansatz at these angles, or with free parameters θ[0], θ[1], … if none are given.

    Run on |0…0⟩, it is the twin of `ansatz_embedding`.

    >>> dict(ansatz_circuit(Ansatz(3)).count_ops())
    {'ry': 6, 'cx': 2}
    """
    if angles is None:
        angles = ParameterVector("θ", ansatz.size)
    else:
        angles = Unitary.from_ansatz(ansatz, angles, label=label).stages[0].angles
    circuit = QuantumCircuit(ansatz.qubits, name=label)
    append_gates(circuit, ansatz.gates, angles)
    return circuit


def append_gates(circuit: QuantumCircuit, gates: Iterable[Gate], angles: Array) -> None:
    for name, qubits, slot in gates:
        getattr(circuit, name)(*([] if slot is None else [angles[slot]]), *qubits)


def append_switched_gates(
    circuit: QuantumCircuit, gates: Iterable[Gate], off: Array, on: Array, control: int
) -> None:
    """Run the gates at the angles `off` where the control is 0, and `on` where it is 1.

    Both branches share the fixed gates and the mean of the angles. Only half their difference
    is controlled: between two CX gates, a rotation changes its sign with the control.
    """
    mean, half_gap = (off + on) / 2, (off - on) / 2
    for qubits, run in groupby(gates, key=lambda gate: gate.qubits):
        group = list(run)
        if group[0].slot is None:
            append_gates(circuit, group, mean)
            continue
        target = qubits[-1]
        if len(qubits) == 2:  # RZZ is RZ on the parity
            circuit.cx(*qubits)
            group = [Gate("rz", (target,), gate.slot) for gate in group]
        for start in range(0, len(group), 2):  # RY and RZ share one pair of CX
            pair = group[start : start + 2]
            append_gates(circuit, pair[:1], mean)
            circuit.cx(control, target)
            append_gates(circuit, pair, half_gap)
            circuit.cx(control, target)
            append_gates(circuit, pair[1:], mean)
        if len(qubits) == 2:
            circuit.cx(*qubits)
