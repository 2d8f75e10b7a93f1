import numpy as np
import pytest
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Operator, random_density_matrix, random_unitary

import qsc
from qsc import circuits, maths
from qsc.circuits.sequences import dilation
from qsc.measurements import HBPOVM, POVM, PVM, Evolution, ProbabilisticPVM, joint, mixed
from tests.helpers import close, random_states
from tests.measurements.test_quantum import CASES, GENERAL, U, V


def kraus_operators(circuit, dimension):
    matrix = Operator(circuit.remove_final_measurements(inplace=False)).data
    return matrix[:, :dimension].reshape(-1, dimension, dimension)


@pytest.mark.parametrize("qubits", [1, 2, 3, 4])
def test_the_kraus_operators_are_the_columns_on_a_diagonal(qubits, rng):
    ansatz = maths.Ansatz(qubits, depth=3, rotations="ry+rz", entangler="rzz")
    for source in (
        random_unitary(2**qubits, seed=qubits).data,
        circuits.ansatz_circuit(ansatz, rng.normal(size=ansatz.size)),
        random_circuit(qubits, 4, seed=qubits),
    ):
        expected = [np.diag(column) for column in Operator(source).data.T]
        close(kraus_operators(circuits.hb_povm(source), 2**qubits), expected, 1e-9)


@pytest.mark.parametrize("name", CASES)
def test_each_dilation_keeps_the_posterior(name):
    measurement, operators = CASES[name]
    close(kraus_operators(dilation(measurement), 4)[: len(operators)], operators)


@pytest.mark.parametrize("ancillas", ["fresh", "reset"])
@pytest.mark.parametrize("pure", [True, False])
def test_a_sequence_on_aer_equals_the_arrays(ancillas, pure, rng):
    state = random_states(rng, 4) if pure else mixed(random_density_matrix(4, rank=3, seed=1))
    steps = [
        HBPOVM(U).postselect([0, 1, 3]).grouped([0, 1, 1, 0]),
        Evolution(V),
        PVM(V, clusters=[2, 0, 1, 1]),
        POVM(GENERAL).postselect([0, 2]),
        PVM.of_qubits([1], qubits=2),
    ]
    result = qsc.measure(state, steps, backend="aer", ancillas=ancillas)
    close(result.probabilities, joint(state, steps))
    close(result.acceptance, qsc.measure(state, steps).acceptance)
    assert 0 < result.acceptance < 1 and "Postselection accepted" in repr(result)


def test_intervals_cover_the_exact_values(rng):
    state, steps = random_states(rng, 4), [HBPOVM(U).postselect([0, 1]), PVM(V)]
    results = [qsc.measure(state, steps, backend="aer", shots=2000, seed=n) for n in range(40)]
    inside = [(r.intervals[..., 0] <= r.exact) & (r.exact <= r.intervals[..., 1]) for r in results]
    assert 0.91 < np.mean(np.array(inside)[:, :2]) < 0.99
    bounds = np.array([each.acceptance_interval for each in results]) - results[0].exact_acceptance
    assert np.mean(bounds.prod(axis=1) < 0) > 0.85


def test_on_fez_hb_povms_commute_and_pvms_do_not(rng):
    state, effects = random_states(rng, 4), {}
    for kind in HBPOVM, PVM:
        options, pair = {"backend": "fake:fez", "shots": 8000, "seed": 1}, [kind(U), kind(V)]
        ab, ba = (qsc.measure(state, steps, **options) for steps in (pair, pair[::-1]))
        effects[kind] = abs(ab.probabilities - ba.probabilities.T).sum() / 2
        assert kind is PVM or max(ab.distance, ba.distance) < 0.05
    assert effects[HBPOVM] < 0.06 and effects[PVM] > 0.2


def test_a_run_with_resets_is_planned_stored_and_resumed():
    options = {"backend": "fake:fez", "ancillas": "reset", "seed": 1}
    arguments = [0.6, 0.8], [HBPOVM(random_unitary(2, seed=1).data)] * 3
    assert qsc.measure(*arguments, plan=True, **options).cost.circuits == 1
    resumed = qsc.runs.resume(qsc.measure(*arguments, detach=True, **options).run_id)
    close(resumed.probabilities, qsc.measure(*arguments, **options).probabilities)
    assert resumed.rounds[0].circuits()[0].count_ops()["reset"] == 2 and resumed.distance < 0.05


def test_what_cannot_run_is_refused():
    for state, steps, message in [
        ([1, 0], [ProbabilisticPVM(np.eye(2))], "Only quantum"),
        ([1, 0, 0], [PVM(np.eye(3))], r"2\^n amplitudes"),
        (np.eye(2), [PVM(np.eye(2))], "one state"),
        ([1, 0], [PVM(np.eye(2)).postselect([1])], "probability 0"),
    ]:
        with pytest.raises(qsc.InputError, match=message):
            qsc.measure(state, steps, backend="aer")
    with pytest.raises(qsc.JobError, match="No shot"):
        qsc.measure([1, 1e-5], [PVM(np.eye(2)).postselect([1])], backend="aer", shots=9, seed=1)


@pytest.mark.parametrize("aggregate", ["centroid", "mixed"])
def test_the_hb_povm_is_a_read_out_that_learns_and_runs_on_circuits(aggregate):
    settings = {"vectors": "none", "qubits": 2, "readout": "hb", "aggregate": aggregate}
    model = qsc.train("bank-river", task="wsd", learning_rate=0.02, validation=0, **settings)
    assert model.evaluate("bank-river").accuracy > 0.85
    assert model.training["parameters"]["quantum"] == 5 * 8
    exact, ran = (model.predict("ducks on the muddy bank", backend=b) for b in ("exact", "aer"))
    assert ran.probabilities == pytest.approx(exact.probabilities, abs=1e-9)
    assert ran.rounds[-1].batches[0].template.name == "hb_povm"
