"""Qiskit with Aer, and qiskit-machine-learning."""

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit_aer import AerSimulator

from benchmarks.race import cases


def parameter_shift(qubits):
    """On one row, with no state to load, and with ⟨Z⟩ for the projector."""
    from qiskit_aer.primitives import EstimatorV2
    from qiskit_machine_learning.gradients import ParamShiftEstimatorGradient
    from qiskit_machine_learning.neural_networks import EstimatorQNN

    values = cases.ansatz_inputs(qubits)[0]
    angles, circuit = ParameterVector("θ", values.size), QuantumCircuit(qubits)
    for name, wires, angle in cases.gates(np.reshape(angles, values.shape)):
        getattr(circuit, name)(*([] if angle is None else [angle]), *wires)
    estimator = EstimatorV2(options={"backend_options": {"precision": "single"}})
    network = EstimatorQNN(
        circuit=circuit,
        weight_params=list(angles),
        estimator=estimator,
        gradient=ParamShiftEstimatorGradient(estimator),
        default_precision=0.0,
    )
    weights = values.ravel()
    return lambda: np.append(network.forward(None, weights), network.backward(None, weights)[1])


def estimates(result):
    return np.array([2 * counts.get("0", 0) / cases.SHOTS - 1 for counts in result.get_counts()])


def hadamard_tests(qubits, way):
    """Aer is handed (|0⟩|a⟩ + |1⟩|b⟩)/√2 as a vector, so it runs one gate and samples."""
    simulator = AerSimulator(method="statevector", max_parallel_experiments=0)
    a, b = cases.test_inputs(qubits)

    def run():
        circuits = [QuantumCircuit(qubits + 1, 1) for _ in a]
        for circuit, state in zip(circuits, np.hstack([a, b]) / np.sqrt(2), strict=True):
            getattr(circuit, way)(state)
            circuit.h(qubits)
            circuit.measure(qubits, 0)
        return estimates(simulator.run(circuits, shots=cases.SHOTS).result())

    return run


def noisy_hadamard_tests(qubits, template, method):
    """`template` holds qsc's own circuit and its values, so only the simulation is timed."""
    from qiskit import qpy
    from qiskit_ibm_runtime.fake_provider import FakeFez

    with open(template + ".qpy", "rb") as file:  # noqa: PTH123
        circuit = transpile(qpy.load(file)[0], FakeFez(), optimization_level=3, seed_transpiler=0)
    columns = np.load(template + ".npz")
    binds = [{each: columns[each.name].tolist() for each in circuit.parameters}]
    simulator = AerSimulator.from_backend(FakeFez(), method=method, max_parallel_experiments=0)
    return lambda: estimates(
        simulator.run(circuit, parameter_binds=binds, shots=cases.SHOTS).result()
    )
