"""A Born MPS as a sequential circuit: one gate a site, on a register that carries the bond."""

import numpy as np
from qiskit import QuantumCircuit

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
        columns = isometry.reshape(bond, -1).T
        circuit.append(isometry_gate(columns, len(qubits), label=f"A{site + 1}"), qubits)
        circuit.measure(qubits[-read:], range(site * read, (site + 1) * read))
    return circuit
