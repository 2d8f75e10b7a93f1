"""A described unitary as gates: diagonal phases, and ansatz stages."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qsc.circuits.ansatz import append_gates, append_switched_gates
from qsc.circuits.batch import CircuitBatch
from qsc.circuits.multiplexers import append_rotations, rotation_angles
from qsc.circuits.stages import StagedCircuit
from qsc.maths.arrays import Array, join, qubit_count
from qsc.maths.unitary import AnsatzStage, Unitary


def phase_batch(phases: Array, *, symbol: str = "φ") -> CircuitBatch:
    """diag(e^{iφ}) for each row of phases (..., 2^n), with 2^n − 2 CX gates."""
    qubits = qubit_count(phases.shape[-1])
    parameters = ParameterVector(symbol, 2**qubits + 1)
    circuit = QuantumCircuit(qubits, name="phases")
    angles: list[Array] = []
    start = 0
    for target in range(qubits):
        even, odd = phases[..., ::2], phases[..., 1::2]
        angles.append(rotation_angles(odd - even))
        phases = (even + odd) / 2
        slots = parameters[start : (start := start + phases.shape[-1])]
        append_rotations(circuit, "rz", slots, range(target + 1, qubits), target)
    # P(2δ) RZ(−2δ) is the global phase δ, as gates that no export drops.
    circuit.p(parameters[-2], qubits - 1)
    circuit.rz(parameters[-1], qubits - 1)
    return CircuitBatch(circuit, {parameters: join([*angles, 2 * phases, -2 * phases], axis=-1)})


def add_unitary(staged: StagedCircuit, unitary: Unitary, qubits: int) -> None:
    """Add one labelled stage for each of the unitary's, on the first `qubits` qubits."""
    unitary.check_register(2**qubits)
    for index, stage in enumerate(unitary.stages):
        if isinstance(stage, AnsatzStage):
            append_gates(staged.begin(stage.label), stage.gates, np.asarray(stage.angles))
        else:
            staged.add(stage.label, phase_batch(stage.angles, symbol=f"φ{index}"))


def share_skeleton(a: Unitary, b: Unitary) -> bool:
    """Whether two unitaries differ in their angles alone."""
    gates_a, gates_b = ([getattr(stage, "gates", None) for stage in u.stages] for u in (a, b))
    return gates_a == gates_b


def add_switched_unitary(staged: StagedCircuit, off: Unitary, on: Unitary, control: int) -> None:
    """Run `off` or `on`, which share a skeleton, as the qubit above the register is 0 or 1."""
    for index, (first, second) in enumerate(zip(off.stages, on.stages, strict=True)):
        label = " | ".join(dict.fromkeys([first.label, second.label]))
        if isinstance(first, AnsatzStage):
            angles = np.asarray(first.angles), np.asarray(second.angles)
            append_switched_gates(staged.begin(label), first.gates, *angles, control)
        else:
            phases = join([first.angles, second.angles], axis=-1)
            staged.add(label, phase_batch(phases, symbol=f"φ{index}"))
