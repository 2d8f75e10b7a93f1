"""A Born MPS as a sequential circuit: one gate a site, on a register that carries the bond."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Gate
from qiskit.circuit.library import Isometry, UnitaryGate
from qiskit.quantum_info import Statevector
from qiskit.transpiler import TranspilerError

from qsc.circuits.lowering import lower
from qsc.circuits.sequences import isometry_gate
from qsc.circuits.stages import StagedCircuit
from qsc.maths.arrays import Array, qubit_count


def sequential_mps(isometries: Array) -> QuantumCircuit:
    """For isometries (sites, χ, states, hidden, χ), where the first bond starts in |0⟩.

    Each site's state is measured into its own group of classical bits, the first site's lowest.
    Its qubits are then reset, so the width does not grow with the sites.
    """
    sites, bond, states, hidden, _ = isometries.shape
    bits = [(size - 1).bit_length() for size in (bond, hidden)] + [qubit_count(states)]
    carried, spare, read = bits
    staged = StagedCircuit("recall", sum(bits))
    circuit, qubits = staged.with_clbits(sites * read), range(sum(bits))
    widths = [(0, 0), (0, 0), (0, 0), (0, 2**spare - hidden), (0, 2**carried - bond)]
    for site, isometry in enumerate(np.pad(isometries, widths)):
        staged.begin(f"item {site + 1}")
        if site:
            circuit.reset(qubits[carried:])
        whole = isometry_gate(isometry.reshape(bond, -1).T, len(qubits), label=f"A{site + 1}")
        circuit.append(_shortened(whole, 2**carried if site else 1), qubits)
        circuit.measure(qubits[-read:], range(site * read, (site + 1) * read))
    return circuit


def _shortened(whole: UnitaryGate, used: int) -> Gate:
    """A gate with the same first columns, which takes a fraction of a whole unitary's CXs.

    Qiskit's synthesis fails on some nearly sparse columns, and then the whole gate stays.
    """
    columns = whole.to_matrix()[:, :used]
    circuit = QuantumCircuit(whole.num_qubits, name=whole.label)
    circuit.append(Isometry(columns, 0, 0), circuit.qubits)
    try:
        circuit = lower(circuit)
    except TranspilerError:
        return whole
    built = [Statevector.from_int(at, len(columns)).evolve(circuit).data for at in range(used)]
    return circuit.to_gate() if np.allclose(built, columns.T, rtol=0, atol=1e-10) else whole
