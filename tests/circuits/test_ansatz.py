import numpy as np
import pytest
from qiskit.circuit.library import n_local
from qiskit.quantum_info import Operator, Statevector

from qsc import circuits, maths
from qsc.maths import Ansatz, Unitary
from tests.helpers import close, random_states, random_unitary

GRAPHS = {
    "linear": "linear",
    "ring": "circular",
    "full": "full",
    ((3, 0), (1, 2)): [(3, 0), (1, 2)],
}


@pytest.mark.parametrize("graph", GRAPHS, ids=str)
@pytest.mark.parametrize("entangler", ["cx", "cz", "rzz"])
@pytest.mark.parametrize("rotations", ["ry", "ry+rz"])
def test_circuit_and_array_equal_qiskits_n_local(rng, rotations, entangler, graph):
    ansatz = Ansatz(4, depth=3, rotations=rotations, entangler=entangler, graph=graph)
    angles = rng.uniform(0, 7, ansatz.size)
    qiskits = n_local(4, rotations.split("+"), entangler, GRAPHS[graph], reps=2)
    expected = Operator(qiskits.assign_parameters(angles)).data

    close(Operator(circuits.ansatz_circuit(ansatz, angles)).data, expected)
    close(Operator(circuits.ansatz_circuit(ansatz).assign_parameters(angles)).data, expected)
    unitary = Unitary.from_ansatz(ansatz, angles)
    close(unitary.matrix(4), expected)
    close(unitary.inverse().matrix(4), expected.conj().T)
    many = random_states(rng, 100, 16)  # enough to take the dense route
    close(unitary.apply(many), many @ expected.T)


def test_ansatz_embeddings_equal_their_circuits(rng):
    ansatz = Ansatz(3, rotations="ry+rz", entangler="rzz")
    angles = rng.uniform(0, 7, (4, ansatz.size))
    expected = [Statevector(circuits.ansatz_circuit(ansatz, row)).data for row in angles]
    close(maths.ansatz_embedding(ansatz, angles), expected)


def test_the_skeleton_holds_nothing_trainable(rng):
    ansatz = Ansatz(3, depth=3)
    first, second = (random_unitary(rng, ansatz).skeleton().matrix(3) for _ in range(2))
    close(first, second)
    assert set(np.unique(first)) == {0, 1}


@pytest.mark.parametrize(
    "options",
    [
        {"depth": 0},
        {"entangler": "swap"},
        {"graph": "star"},
        {"graph": [(0, 3)]},
        {"graph": [(1, 1)]},
    ],
)
def test_bad_descriptions_are_refused(options):
    with pytest.raises(maths.InputError, match=next(iter(options))):
        Ansatz(3, **options)


def test_the_wrong_number_of_angles_is_refused():
    with pytest.raises(maths.InputError, match="takes 6 angles"):
        circuits.ansatz_circuit(Ansatz(3), [0.1] * 7)
