import numpy as np
import pytest
from qiskit.quantum_info import Operator, Statevector

from qsc import circuits, maths
from qsc.circuits.states import preparation_batch
from qsc.circuits.unitary import phase_batch
from tests.helpers import close, outcome_probabilities, random_states


@pytest.mark.parametrize("real", [True, False])
@pytest.mark.parametrize("qubits", range(1, 9))
def test_preparation_gives_the_state_with_its_global_phase(rng, qubits, real):
    state = random_states(rng, 2**qubits, real=real)
    circuit = circuits.state_preparation(state)
    close(Statevector(circuit).data, state)
    assert circuit.count_ops().get("cz", 0) == 2**qubits - qubits - 1


def test_a_batch_undoes_each_of_its_states(rng):
    states = random_states(rng, 2, 3, 8)
    batch = preparation_batch(states, undo=True)
    for row, state in enumerate(states.reshape(6, 8)):
        close(Statevector(state).evolve(batch[row]).data, np.eye(8)[0])


@pytest.mark.parametrize("qubits", range(1, 6))
def test_phases_are_the_diagonal_with_its_global_phase(rng, qubits):
    angles = rng.uniform(-9, 9, 2**qubits)
    close(Operator(phase_batch(angles)[0]).data, np.diag(np.exp(1j * angles)))


@pytest.mark.parametrize("position", [0, 1, 17])
def test_position_phases_equal_their_twin(rng, position):
    state = random_states(rng, 16)
    turned = Statevector(state).evolve(circuits.position_phases(position, 4))
    close(turned.data, maths.encode_position(state, position))


def test_figure_one_makes_the_signed_sum(rng):
    x = random_states(rng, 3, real=True)
    circuit = circuits.figure_one(x)
    amplitude = Statevector(circuit.remove_final_measurements(inplace=False))[0]
    close(amplitude, maths.cancellation_amplitude(x))
    close(outcome_probabilities(circuit)[0], (x[0] + x[1] - x[2]) ** 2 / 8)


def test_the_attention_product_state_equals_its_twin(rng):
    energies = rng.uniform(-0.35, 0.35, 5)
    circuit = circuits.born_attention(energies, beta=5)
    state = Statevector(circuit.remove_final_measurements(inplace=False))
    zeros = np.array([state.probabilities([qubit])[0] for qubit in range(5)])
    close(zeros / zeros.sum(), maths.boltzmann_weights(energies, 5))
    assert circuit.num_nonlocal_gates() == 0
