"""Compiling a template for a device, without losing small angles."""

import math

from qiskit import QuantumCircuit, generate_preset_pass_manager
from qiskit.circuit import Parameter
from qiskit.transpiler import Target

from qsc.circuits.lowering import lower
from qsc.circuits.stages import is_stage_label
from qsc.maths.checks import InputError


def compile_for(target: Target, template: QuantumCircuit) -> QuantumCircuit:
    """The template in the device's gates and on its qubits. Its parameters stay free.

    A circuit that was already transpiled for this device keeps its layout.
    """
    if target.num_qubits and template.num_qubits > target.num_qubits:
        raise InputError(
            f"{template.name} needs {template.num_qubits} qubits, and the device has "
            f"{target.num_qubits}. Use a larger device or fewer qubits."
        )
    plain = lower(template)
    if template.layout is not None and _is_native(target, template):
        return template
    shielded, small_angles = _shield_small_angles(plain)
    manager = generate_preset_pass_manager(2, target=target, seed_transpiler=0)
    return manager.run(shielded).assign_parameters(small_angles, strict=False)


def _is_native(target: Target, circuit: QuantumCircuit) -> bool:
    return all(
        target.instruction_supported(item.name, tuple(circuit.find_bit(q)[0] for q in item.qubits))
        for item in circuit.data
        if item.name != "barrier"
    )


def _shield_small_angles(circuit: QuantumCircuit) -> tuple[QuantumCircuit, dict[Parameter, float]]:
    """Hide nearly trivial angles behind parameters, as the optimiser would round them away.

    Stage labels go too, so that it may merge gates across stages.
    """
    shielded = circuit.copy_empty_like()
    hidden: dict[Parameter, float] = {}

    def hide(angle: object) -> object:
        if isinstance(angle, float) and 1e-12 < abs(math.remainder(angle, math.pi / 2)) < 1e-2:
            parameter = Parameter(f"_small{len(hidden)}")
            hidden[parameter] = angle
            return parameter
        return angle

    for item in circuit.data:
        if item.is_standard_gate():
            item = item.replace(params=[hide(angle) for angle in item.params])
        if not is_stage_label(item):
            shielded.append(item, copy=False)
    return shielded, hidden
