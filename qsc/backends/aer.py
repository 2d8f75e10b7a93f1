"""The `aer` backend: Qiskit Aer, without noise."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit_aer import AerSimulator
from qiskit_aer.library import SaveProbabilities

from qsc.backends.deferral import Deferred, defer_measurements
from qsc.backends.protocol import JobError, JobResult, check_outcomes, draw_shots
from qsc.circuits.batch import CircuitBatch
from qsc.circuits.lowering import count_two_qubit_gates, lower
from qsc.maths.arrays import Array
from qsc.maths.checks import InputError

MAX_WIRES = 24
_VALUES_PER_CALL = 2**20


class AerBackend:
    """Exact probabilities, or shots drawn from them.

    One simulation and one multinomial draw has the distribution of shot-by-shot sampling,
    at a cost that does not grow with the shots.
    """

    name = "aer"
    description = "Qiskit Aer, a noiseless simulator"
    noisy = False

    def run(
        self, batches: Sequence[CircuitBatch], *, shots: int | None, seed: np.random.SeedSequence
    ) -> JobResult:
        rng = np.random.default_rng(seed)
        weights, gates = [], 0
        for batch in batches:
            check_outcomes(batch.template, len(batch))
            # Matrices stay whole: synthesis would round away their small phases.
            plain = lower(batch.template, keep=frozenset({"unitary", "rzz"}))
            exact = simulate(defer_measurements(plain), batch, MAX_WIRES, method="statevector")
            weights.append(exact if shots is None else draw_shots(exact, shots, rng))
            counted = lower(plain) if "unitary" in plain.count_ops() else plain
            gates = max(gates, count_two_qubit_gates(counted))
        return JobResult(weights, shots, gates)


def simulate(deferred: Deferred, batch: CircuitBatch, max_wires: int, **options: Any) -> Array:
    """Aer's outcome probabilities for every set of values in the batch."""
    circuit = deferred.circuit.copy()
    if circuit.num_qubits > max_wires:
        raise InputError(
            f"{batch.template.name} needs {circuit.num_qubits} simulated qubits, counting one for "
            f"each mid-circuit measurement or reset. This backend simulates at most {max_wires}."
        )
    circuit.append(SaveProbabilities(len(deferred.read_wires)), deferred.read_wires)
    columns = {parameter: batch.columns[parameter] for parameter in circuit.parameters}
    simulator = AerSimulator(zero_threshold=0.0, **options)
    rows = max(1, _VALUES_PER_CALL // max(1, len(columns)))
    found: list[Array] = []
    for start in range(0, len(batch) if columns else 1, rows):
        binds = {key: values[start : start + rows].tolist() for key, values in columns.items()}
        result = simulator.run(
            circuit, parameter_binds=[binds] if binds else None, shots=1
        ).result()
        if not result.success:
            raise JobError(f"Aer could not run {batch.template.name}: {result.status}")
        found += [experiment.data.probabilities for experiment in result.results]
    probabilities = np.maximum(np.broadcast_to(found, (len(batch), len(found[0]))), 0)
    return deferred.weights(probabilities)
