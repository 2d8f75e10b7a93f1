"""Random inputs and independent references that several test files use."""

import json

import numpy as np
from qiskit.quantum_info import Statevector
from typer.testing import CliRunner

from qsc.cli.main import app
from qsc.maths import Unitary


def random_states(rng, *shape, real=False):
    vectors = rng.normal(size=shape) + (0 if real else 1j * rng.normal(size=shape))
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def random_unitary(rng, ansatz, label="U"):
    return Unitary.from_ansatz(ansatz, rng.uniform(0, 2 * np.pi, ansatz.size), label=label)


def density_matrix(ensemble):
    return np.einsum("j,ja,jb->ab", ensemble.weights, ensemble.states, ensemble.states.conj())


def outcome_probabilities(circuit, initial=None):
    """Qiskit's own simulation of a circuit whose measurements come last, in clbit order."""
    measured = [circuit.find_bit(i.qubits[0]).index for i in circuit.data if i.name == "measure"]
    gates = circuit.remove_final_measurements(inplace=False)
    state = Statevector(gates) if initial is None else Statevector(initial).evolve(gates)
    return state.probabilities(measured)


def close(actual, expected, tolerance=1e-10):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def invoke(*arguments, **options):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)


def as_json(*arguments):
    result = invoke(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)
