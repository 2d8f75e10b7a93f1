"""A device's noise, as Aer models it, built once and only for the gates in use."""

import numpy as np
from qiskit.transpiler import Target
from qiskit_aer.noise import NoiseModel, QuantumError
from qiskit_aer.noise.device import basic_device_gate_errors, basic_device_readout_errors

from qsc.backends.deferral import Deferred
from qsc.backends.placement import Lane
from qsc.backends.readout import Readout
from qsc.circuits.lowering import gate_uses


class DeviceNoise:
    """Depolarising and relaxation errors after each gate, and read-out errors."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._gate_errors: dict[tuple[str, tuple[int, ...]], list[QuantumError]] = {}
        self._readout = {
            qubits[0]: error.probabilities[[0, 1], [1, 0]]
            for qubits, error in basic_device_readout_errors(target=target)
        }

    def gate_model(self, deferred: Deferred, lane: Lane) -> NoiseModel:
        """The errors of the circuit's gates on this lane, moved on to the simulated wires."""
        model = NoiseModel()
        origins = {wire: lane[at] for wire, at in enumerate(deferred.origins) if at is not None}
        for name, wires in sorted(gate_uses(deferred.circuit)):
            if origins.keys() >= set(wires):  # else it only copies a mid-circuit outcome
                for error in self._errors(name, tuple(origins[wire] for wire in wires)):
                    model.add_quantum_error(error, name, wires, warnings=False)
        return model

    def readout(self, deferred: Deferred, lane: Lane) -> Readout:
        errors = np.zeros((deferred.clbits, 2))
        for clbit, qubit in deferred.measured.items():
            errors[clbit] = self._readout.get(lane[qubit], 0)
        return Readout(errors)

    def _errors(self, name: str, qubits: tuple[int, ...]) -> list[QuantumError]:
        if (name, qubits) not in self._gate_errors:
            device = self._target
            alone = Target(num_qubits=device.num_qubits, qubit_properties=device.qubit_properties)
            alone.add_instruction(device.operation_from_name(name), {qubits: device[name][qubits]})
            errors = basic_device_gate_errors(target=alone)
            self._gate_errors[name, qubits] = [error for _, _, error in errors]
        return self._gate_errors[name, qubits]
