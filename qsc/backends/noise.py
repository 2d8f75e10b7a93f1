"""A device's noise, as Aer models it, built once and only for the gates in use."""

import numpy as np
from qiskit.transpiler import Target
from qiskit_aer.noise import NoiseModel, QuantumError
from qiskit_aer.noise.device import basic_device_gate_errors, basic_device_readout_errors

from qsc.backends.deferral import Deferred
from qsc.maths.arrays import Array


class DeviceNoise:
    """Depolarising and relaxation errors after each gate, and read-out errors."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._gate_errors: dict[tuple[str, tuple[int | None, ...]], list[QuantumError]] = {}
        self._readout = {
            qubits[0]: error.probabilities
            for qubits, error in basic_device_readout_errors(target=target)
        }

    def gate_model(self, deferred: Deferred) -> NoiseModel:
        """The errors of this circuit's gates, moved from the device's qubits to its wires."""
        circuit, model = deferred.circuit, NoiseModel()
        uses = {(i.name, tuple(circuit.find_bit(q).index for q in i.qubits)) for i in circuit.data}
        for name, wires in uses:
            qubits = tuple(deferred.origins[wire] for wire in wires)
            for error in self._errors(name, qubits) if None not in qubits else ():
                model.add_quantum_error(error, name, wires, warnings=False)
        return model

    def misread(self, weights: Array, deferred: Deferred) -> Array:
        """The weights after each classical bit has passed its qubit's confusion matrix."""
        for clbit, qubit in deferred.measured.items():
            confusion = self._readout.get(qubit, np.eye(2))
            weights = (confusion.T @ weights.reshape(-1, 2, 2**clbit)).reshape(weights.shape)
        return weights

    def _errors(self, name: str, qubits: tuple[int | None, ...]) -> list[QuantumError]:
        if (name, qubits) not in self._gate_errors:
            device = self._target
            alone = Target(num_qubits=device.num_qubits, qubit_properties=device.qubit_properties)
            alone.add_instruction(device.operation_from_name(name), {qubits: device[name][qubits]})
            errors = basic_device_gate_errors(target=alone)
            self._gate_errors[name, qubits] = [error for _, _, error in errors]
        return self._gate_errors[name, qubits]
