import pytest
from qiskit import qasm3, qpy
from qiskit_ibm_runtime.fake_provider import FakeFez

import qsc
from tests.helpers import close, outcome_probabilities


@pytest.fixture
def on_fez():
    return qsc.pilot(backend="fake:fez", shots=800, seed=0)


def test_a_round_gives_each_circuit_with_its_counts_and_exact_values():
    result = qsc.pilot(shots=500, seed=0)
    ran = [circuit for each in result.rounds for circuit in each]
    assert len(ran) == result.cost.circuits
    assert [each.logical for each in ran] == [c for each in result.rounds for c in each.circuits()]
    for circuit in ran:
        assert sum(circuit.counts.values()) == 500
        close(circuit.exact, outcome_probabilities(circuit.logical))
        close(circuit.exact, outcome_probabilities(circuit.transpiled))
        close(circuit.frequencies, circuit.exact, 0.1)
    with pytest.raises(IndexError):
        result.rounds[0][2]


def test_a_transpiled_circuit_fits_the_device_and_does_the_same(on_fez, tmp_path):
    target, circuit = FakeFez().target, on_fez.rounds[2][1]
    transpiled = circuit.transpiled
    for item in transpiled.data:
        qubits = tuple(transpiled.find_bit(qubit).index for qubit in item.qubits)
        assert target.instruction_supported(item.name, qubits)
        assert set(qubits) <= set(circuit.qubits[0])
    close(qsc.backends.run(transpiled).weights, circuit.exact, 1e-8)
    assert circuit.gate_counts["transpiled"]["cz"] == on_fez.cost.max_two_qubit_gates
    assert sum(circuit.counts.values()) == circuit.shots

    with qsc.draw(transpiled, out=tmp_path / "a.qpy").open("rb") as file:
        assert qpy.load(file) == [transpiled]
    text = qsc.draw(transpiled, out=tmp_path / "a.qasm").read_text(encoding="utf-8")
    assert qasm3.loads(text).count_ops() == transpiled.count_ops()

    exported = qsc.runs.export(on_fez.run_id, tmp_path / "run")
    for again in qsc.runs.analyse(on_fez.run_id), qsc.runs.analyse(exported):
        assert again.rounds[2][1].to_dict() == circuit.to_dict()

    labels = {text.get_text() for text in qsc.plots.plot_layout(circuit).texts}
    assert labels == {str(qubit) for lane in circuit.qubits for qubit in lane}


def test_everything_displays_by_itself(on_fez):
    shown = {
        "Prediction": on_fez,
        "A QSC on 3 qubits": on_fez.task.model,
        "attention scores": on_fez.rounds[0],
        "hadamard_test": on_fez.rounds[0][0],
        "Nothing was submitted": qsc.pilot(plan=True, shots=100),
        on_fez.run_id: qsc.runs.show(on_fez.run_id),
    }
    for text, each in shown.items():
        assert text in repr(each)
        assert text in each._repr_html_()
        assert "<table>" in each._repr_html_()
