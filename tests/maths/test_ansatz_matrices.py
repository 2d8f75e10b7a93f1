import numpy as np
import pytest
from qiskit.quantum_info import Operator

from qsc.circuits import ansatz_circuit
from qsc.maths import Ansatz
from qsc.maths.ansatz import ansatz_matrices
from tests.helpers import close


@pytest.mark.parametrize("seed", range(40))
def test_the_layered_matrix_is_qiskits(seed):
    rng = np.random.default_rng(seed)
    qubits = int(rng.integers(1, 6))
    graphs = ["linear", "ring", "full", (), [(qubits - 1, 0)] * 2 if qubits > 1 else ()]
    ansatz = Ansatz(
        qubits,
        depth=int(rng.integers(1, 5)),
        rotations=rng.choice(["ry", "ry+rz"]),
        entangler=rng.choice(["cx", "cz", "rzz"]),
        graph=graphs[seed % 5],
    )
    angles = rng.uniform(-4, 4, (2, ansatz.size))
    expected = [Operator(ansatz_circuit(ansatz, row)).data.T for row in angles]
    close(ansatz_matrices(ansatz, angles), expected)
