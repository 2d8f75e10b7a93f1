import numpy as np
import pytest
from qiskit.quantum_info import Operator, random_unitary

from qsc import circuits, maths
from tests.helpers import close, outcome_probabilities, random_states

SHAPES = [(1, 2), (2, 8), (4, 4), (5, 8), (11, 4)]


@pytest.mark.parametrize("shape", SHAPES)
def test_the_output_povm_is_one_and_postselects_to_the_papers_read_out(rng, shape):
    candidates, state = random_states(rng, *shape), random_states(rng, shape[1])
    elements = maths.povm_elements(candidates)
    close(elements.sum(axis=0), np.eye(shape[1]))
    assert np.linalg.eigvalsh(elements).min() > -1e-12
    probabilities = maths.povm_probabilities(state, candidates)
    close(probabilities, (elements @ state) @ state.conj())
    overlaps = abs(candidates.conj() @ state) ** 2
    close(probabilities[:-1] / probabilities[:-1].sum(), overlaps / overlaps.sum())


@pytest.mark.parametrize("shape", SHAPES)
def test_the_dilation_equals_its_twin(rng, shape):
    candidates, state = random_states(rng, *shape), random_states(rng, shape[1])
    circuit = circuits.output_povm(candidates)
    outcomes = outcome_probabilities(circuit, np.pad(state, (0, 2**circuit.num_qubits - shape[1])))
    accepted, rejected = np.split(outcomes, [shape[0]])
    close([*accepted, rejected.sum()], maths.povm_probabilities(state, candidates))


@pytest.mark.parametrize("qubits", [1, 2, 3, 4])
def test_the_hb_povm_has_the_kraus_operators_diag_u_k(qubits):
    size = 2**qubits
    unitary = random_unitary(size, seed=qubits).data
    circuit = circuits.hb_povm(unitary)
    measured = [circuit.find_bit(i.qubits[0]).index for i in circuit.data if i.name == "measure"]
    assert measured == list(range(qubits, 2 * qubits))
    matrix = Operator(circuit.remove_final_measurements(inplace=False)).data
    kraus = matrix[:, :size].reshape(size, size, size)
    close(kraus, [np.diag(column) for column in unitary.T])
    close(np.diagonal(kraus, axis1=1, axis2=2), maths.hb_kraus_diagonals(unitary))


def test_the_hb_povm_takes_a_circuit():
    circuit = circuits.ansatz_circuit(maths.Ansatz(2), [1, 2, 3, 4])
    built = [circuits.hb_povm(source) for source in (circuit, Operator(circuit).data)]
    assert "unitary" not in built[0].count_ops()
    by_gates, by_matrix = (Operator(each.remove_final_measurements(False)) for each in built)
    assert by_gates == by_matrix


@pytest.mark.parametrize(
    ("matrix", "message"), [(np.ones((2, 2)), "unitary"), (np.eye(3), "shape")]
)
def test_the_hb_povm_refuses_other_matrices(matrix, message):
    with pytest.raises(maths.InputError, match=message):
        circuits.hb_povm(matrix)
