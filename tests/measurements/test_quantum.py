import numpy as np
import pytest
from qiskit.quantum_info import (
    DensityMatrix,
    Statevector,
    random_density_matrix,
    random_quantum_channel,
    random_unitary,
)
from qiskit.quantum_info import Kraus as Channel
from scipy.linalg import polar

import qsc
from qsc.measurements import (
    HBPOVM,
    POVM,
    PVM,
    Evolution,
    density_matrix,
    disjunction,
    follow,
    joint,
    mixed,
    simulate,
)
from tests.helpers import close, random_states

U, V = (random_unitary(4, seed=seed).data for seed in (1, 2))
RHO = random_density_matrix(4, seed=3).data
PROJECTORS = np.einsum("ik,jk->kij", U, U.conj())
GENERAL = np.array(Channel(random_quantum_channel(4, rank=3, seed=4)).data)
CASES = {
    "pvm": (PVM(U), PROJECTORS),
    "degenerate": (PVM(U, clusters=[0, 1, 1, 0]), PROJECTORS[[0, 1]] + PROJECTORS[[3, 2]]),
    "hb": (HBPOVM(U), np.array([np.diag(column) for column in U.T])),
    "povm": (POVM(GENERAL), GENERAL),
}


@pytest.mark.parametrize("pure", [True, False])
@pytest.mark.parametrize(("measurement", "operators"), CASES.values(), ids=CASES)
def test_each_measurement_follows_its_kraus_operators(measurement, operators, pure, rng):
    vector = random_states(rng, 4)
    state, rho = (vector, np.outer(vector, vector.conj())) if pure else (mixed(RHO), RHO)
    branches = operators @ rho @ operators.conj().swapaxes(1, 2)
    chances = np.trace(branches, axis1=1, axis2=2).real
    close(measurement.probabilities(state), chances)
    after = measurement.posterior(state, np.arange(len(operators)))
    close(density_matrix(after), branches / chances[:, None, None])
    close(density_matrix(measurement.ignorant(state)), branches.sum(axis=0))

    kept = measurement.postselect([0, 1])
    close(kept.acceptance(state), chances[:2].sum())
    close(kept.probabilities(state)[:2], chances[:2] / chances[:2].sum())
    close(density_matrix(kept.ignorant(state)), branches[:2].sum(axis=0) / chances[:2].sum())
    grouped = measurement.grouped([0, 0, 1, 1][: len(operators)])
    close(density_matrix(grouped.posterior(state, 0)), density_matrix(kept.ignorant(state)))


def test_posteriors_keep_the_papers_phases(rng):
    state = random_states(rng, 4)
    close(PVM(U).posterior(state, 2), U[:, 2])
    close(HBPOVM(U).posterior(state, 2), U[:, 2] * state / np.linalg.norm(U[:, 2] * state))


def test_evolution_and_partial_measurement_equal_qiskits(rng):
    close(density_matrix(Evolution(U).apply(mixed(RHO))), DensityMatrix(RHO).evolve(U).data)
    state = random_states(rng, 8)
    partial = PVM.of_qubits([2, 0], qubits=3)
    close(partial.probabilities(state), Statevector(state).probabilities([2, 0]))
    bits, collapsed = Statevector(state).measure([2, 0])
    close(partial.posterior(state, int(bits, 2)), collapsed.data)


def test_effects_give_their_own_probabilities():
    effects = GENERAL.conj().swapaxes(1, 2) @ GENERAL
    expected = np.einsum("kij,ji->k", effects, RHO).real
    close(POVM.from_effects(effects).probabilities(mixed(RHO)), expected)


def test_ten_thousand_measurements_are_one_call(rng):
    states = random_states(rng, 10_000, 4)
    outcomes, after = HBPOVM(U).sample(states, seed=1)
    close(after, HBPOVM(U).posterior(states, outcomes))
    close(np.bincount(outcomes) / 10_000, HBPOVM(U).probabilities(states).mean(axis=0), 0.02)
    steps = [PVM(U), Evolution(V), HBPOVM(V)]
    drawn = simulate(states[0], steps, shots=10_000, seed=1).outcome
    close(np.bincount(drawn @ [4, 1]).reshape(4, 4) / 10_000, joint(states[0], steps), 0.02)
    close(joint(states[:6].reshape(2, 3, 4), steps)[1, 2], joint(states[5], steps))


def test_only_the_pvm_has_an_order_effect(rng):
    state = random_states(rng, 4)
    close(joint(state, [HBPOVM(U), HBPOVM(V)]), joint(state, [HBPOVM(V), HBPOVM(U)]).T)
    forwards = joint(state, [PVM(U), PVM(V)])
    close(forwards, abs(state @ U.conj())[:, None] ** 2 * abs(U.conj().T @ V) ** 2)
    assert abs(forwards - joint(state, [PVM(V), PVM(U)]).T).max() > 0.05


def test_stepwise_postselection_keeps_the_state_but_not_the_probabilities(rng):
    state, steps = random_states(rng, 4), [HBPOVM(each).postselect([0, 1]) for each in (U, V)]
    close(follow(state, steps, [0, 1]), follow(state, steps[::-1], [1, 0]))
    close(joint(state, steps), joint(state, steps[::-1]).T)
    one, other = (joint(state, s, postselection="stepwise") for s in (steps, steps[::-1]))
    assert abs(one - other.T).max() > 1e-3


def test_an_ignorant_hb_povm_is_diagonal_only_without_postselection(rng):
    state = random_states(rng, 4)
    close(density_matrix(HBPOVM(U).ignorant(state)), np.diag(abs(state) ** 2))
    assert abs(density_matrix(HBPOVM(U).postselect([0, 1]).ignorant(state))[0, 1]) > 1e-3


def test_interference_is_the_papers_term_and_needs_a_second_basis(rng):
    state = random_states(rng, 4)
    amplitudes = state @ U.conj()
    paths = amplitudes[:2] * (V.conj().T @ U[:, :2])
    term = 2 * (paths[:, 0] * paths[:, 1].conj()).real / np.sum(abs(amplitudes[:2]) ** 2)
    close(disjunction(state, PVM(U), [0, 1], PVM(V)).interference, term)
    close(disjunction(state, PVM(U), [0, 1], PVM(U)).interference, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: HBPOVM([[1, 1], [0, 1]]), "must be unitary"),
        (lambda: HBPOVM([[1e200, 1], [0, 1]]), "must be unitary"),
        (lambda: HBPOVM(np.broadcast_to(0, (8192, 8192))), "12 qubits"),
        (lambda: PVM(np.ones((2, 3))), "square"),
        (lambda: POVM([np.eye(2)] * 2), "must sum to 1"),
        (lambda: PVM(np.eye(2)).postselect([1]).probabilities([1, 0]), "probability 0"),
        (lambda: PVM(U).postselect([1]).sample(U[:, 0]), "probability 0"),
        (lambda: PVM(np.eye(2)).posterior([1, 0], 1), "no posterior"),
        (lambda: PVM(U).postselect([0]).posterior(V[0], 1), "no posterior"),
        (lambda: PVM(U).postselect([]), "at least one"),
        (lambda: PVM(U).postselect([1, 0, 1, 0]), "must be boolean"),
        (lambda: PVM(U).posterior(V[0], 4), "from 0 to 3"),
        (lambda: PVM(U).posterior(V, [0, 1]), "outcomes for"),
        (lambda: PVM(U).probabilities(RHO), r"mixed\(rho\)"),
        (lambda: PVM(U).probabilities([1, 0]), "4 amplitudes"),
        (lambda: mixed(np.eye(2)), "trace 1"),
        (lambda: mixed([[2, 0], [0, -1]]), "negative"),
        (lambda: joint(V[0], [PVM(U).postselect([0]), PVM(U).postselect([1])]), "No run"),
        (lambda: joint(V[0], [U]), "Wrap a unitary"),
        (lambda: joint(V[0], [PVM(U)] * 40), "memory"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(qsc.InputError, match=message):
        call()


def test_a_rounded_matrix_becomes_the_nearest_unitary():
    close(HBPOVM(U.round(5)).matrix, polar(U.round(5))[0], 1e-13)
