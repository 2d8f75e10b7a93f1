"""The probabilistic and neural rows of Table 1."""

import itertools

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import DensityMatrix, Kraus, random_unitary
from scipy.special import expit, softmax

import qsc
from qsc import measurements as m
from tests.helpers import close

U, V = (random_unitary(4, seed=seed).data for seed in (1, 2))
B, MOVES = m.unitary_stochastic(U), m.unitary_stochastic(V)
PRIOR = np.array([0.1, 0.2, 0.3, 0.4])


def by_all_paths(emissions, observed):
    """An HMM's filter and likelihood, summed over every path of hidden states."""
    last = np.zeros(4)
    for path in itertools.product(range(4), repeat=len(observed) + 1):
        steps = zip(path, path[1:], observed, strict=False)
        last[path[-1]] += PRIOR[path[0]] * np.prod(
            [MOVES[j, i] * emissions[j, k] for i, j, k in steps]
        )
    return last / last.sum(), last.sum()


@pytest.mark.parametrize("kind", [m.ProbabilisticHBPOVM, m.GenerativeHMM])
def test_the_hb_povm_is_an_hmm_filter(kind, rng):
    observed, steps = rng.integers(4, size=4), [m.MarkovEvolution(MOVES), kind(B)] * 4
    belief, likelihood = by_all_paths(B, observed)
    close(m.follow(PRIOR, steps, observed), belief)
    close(m.joint(PRIOR, steps)[tuple(observed)], likelihood)


def test_postselection_parts_the_hb_povm_from_the_hmm():
    observed, renormalised = [1, 0, 1], B[:, :2] / B[:, :2].sum(axis=1, keepdims=True)
    for kind, emissions in (m.ProbabilisticHBPOVM, B), (m.GenerativeHMM, renormalised):
        steps = [m.MarkovEvolution(MOVES), kind(B).postselect([0, 1])] * 3
        close(m.follow(PRIOR, steps, observed), by_all_paths(emissions, observed)[0])
    close(m.GenerativeHMM(B).postselect([0, 1]).probabilities(PRIOR)[:2], PRIOR @ renormalised)


@pytest.mark.parametrize(
    ("quantum", "classical"), [(m.PVM, m.ProbabilisticPVM), (m.HBPOVM, m.ProbabilisticHBPOVM)]
)
def test_probabilistic_is_quantum_with_the_diagonal_kept(quantum, classical):
    def diagonal(state):
        return np.diag(m.density_matrix(state)).real

    state = m.mixed(np.diag(PRIOR))
    ours, theirs = classical(B).postselect([1, 3]), quantum(U).postselect([1, 3])
    close(ours.probabilities(PRIOR), theirs.probabilities(state))
    close(ours.posterior(PRIOR, 3), diagonal(theirs.posterior(state, 3)))
    close(ours.ignorant(PRIOR), diagonal(theirs.ignorant(state)))
    close(m.MarkovEvolution(B).apply(PRIOR), diagonal(m.Evolution(U).apply(state)))
    close(m.disjunction(PRIOR, classical(B), [0, 1], classical(MOVES)).interference, 0)


def test_sinkhorn_scales_rows_and_columns_alone(rng):
    start = rng.random((5, 5))
    scaled = m.sinkhorn(start)
    close([scaled.sum(axis=0), scaled.sum(axis=1)], 1, 1e-9)
    assert np.linalg.matrix_rank(scaled / start, tol=1e-9) == 1
    close(m.sinkhorn([[1, 1, 0], [1, 1, 1], [0, 0, 1]])[:, 2], [0, 0, 1])
    with pytest.raises(qsc.InputError, match="too many zeros"):
        m.sinkhorn([[1, 1], [0, 0]])
    with pytest.raises(qsc.InputError, match="Each column"):
        m.ProbabilisticPVM([[1, 0], [1, 0]])


@pytest.mark.parametrize("seed", range(3))
def test_a_probit_network_is_the_circuit_dephased_after_each_gate(seed, rng):
    circuit, start = random_circuit(3, 5, seed=seed), rng.dirichlet(np.ones(8))
    rho = DensityMatrix(np.diag(start))
    for item in circuit.data:
        rho = rho.evolve(item.operation, [circuit.find_bit(q).index for q in item.qubits])
        rho = rho.evolve(Kraus([np.diag(row) for row in np.eye(8)]))
    network = m.ProbitNetwork.from_circuit(circuit)
    close(network.apply(start), rho.probabilities())
    close(network.transposed().matrix(), network.matrix().T)
    drawn = network.sample([1, 1, 0], shots=20_000, seed=1) @ [1, 2, 4]
    close(np.bincount(drawn, minlength=8) / 20_000, network.matrix()[:, 3], 0.02)


def test_probits_do_not_interfere_and_may_be_many():
    circuit = QuantumCircuit(200)
    circuit.h([0, 0])
    circuit.cx(0, range(1, 200))
    circuit.measure_all()
    drawn = m.ProbitNetwork.from_circuit(circuit).sample(shots=1000, seed=0)
    assert (drawn == drawn[:, :1]).all() and 0.4 < drawn.mean() < 0.6
    close(m.ProbabilisticHBPOVM.of_bits([1], bits=2).posterior(PRIOR, 1), [0, 0, 3 / 7, 4 / 7])


def bernoulli(logits):
    bits = np.arange(2 ** len(logits))[:, None] >> np.arange(len(logits)) & 1
    return np.where(bits, expit(logits), 1 - expit(logits)).prod(axis=1)


def test_the_neural_hb_povm_is_bayes_rule_on_independent_bits(rng):
    q, a = rng.normal(size=4), rng.normal(size=(4, 3))
    columns = np.array([bernoulli(column) for column in a.T])
    exact = m.NeuralHBPOVM(a, exact=True)
    close(np.exp(exact.logits(q)), columns @ bernoulli(q))
    close(bernoulli(exact.posterior(q, 1)), columns[1] * bernoulli(q) / (columns[1] @ bernoulli(q)))
    jensen = expit(q) @ a - np.log1p(np.exp(a)).sum(axis=0)
    close(m.NeuralHBPOVM(a).logits(q), jensen)
    close(m.NeuralHBPOVM(a).postselect([0, 2]).probabilities(q)[::2], softmax(jensen[::2]))
    close(m.NeuralHBPOVM(a).ignorant(q), q + a @ softmax(jensen))
    close(m.NeuralPVM(a).ignorant(q), a @ softmax(jensen))
    close(m.NeuralPVM(a).posterior(q, 2), a[:, 2])
    outcome, after = m.GenerativeRNN(a).sample(q)
    assert outcome == jensen.argmax() and (after == q).all()


def test_the_neural_hmm_has_a_posterior_that_is_no_product(rng):
    q, a = rng.normal(size=2), 2 * rng.normal(size=(2, 3))
    hmm, columns = m.NeuralHMM(a), np.array([bernoulli(column) for column in a.T])
    joint = columns / columns.sum(axis=0) * bernoulli(q)
    close(hmm.probabilities(hmm.expand(q)), joint.sum(axis=1))
    close(after := hmm.posterior(hmm.expand(q), 0), joint[0] / joint[0].sum())
    assert np.linalg.matrix_rank(after.reshape(2, 2), tol=1e-6) == 2
    with pytest.raises(qsc.InputError, match="from 1 to 20"):
        m.NeuralHMM(np.zeros((21, 2)))
