"""Both kinds of MPS against brute force, closed forms and their own circuits."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import chisquare
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold

import qsc
from qsc.maths.mps import sequential_svd
from tests.helpers import close

FIXTURES = Path(__file__).parents[1] / "format_1"


def fitted(trials, **settings):
    return qsc.RecallMPS(**settings).fit(trials).model_


def random_trials(rng, count, items, valences, outcomes):
    chances = rng.dirichlet(np.full(outcomes, 5))
    drawn = rng.choice(outcomes, (count, items), p=chances)
    return qsc.Trials.of(drawn, rng.integers(valences, size=(count, items)))


def random_born(rng, items, valences, outcomes, bond, hidden=2):
    columns = np.linalg.qr(rng.normal(size=(items, valences * outcomes * hidden * bond, bond))).Q
    isometries = columns.swapaxes(1, 2).reshape(items, bond, -1, hidden, bond)
    names = [list(map(str, range(size))) for size in (outcomes, valences)]
    return qsc.RecallModel(*names, {}, isometries=isometries)


def by_brute_force(table, trials):
    """From a table with the axes valence, outcome, valence, ...; −1 is summed over."""
    found = np.zeros((*trials.outcomes.shape, table.shape[1]))
    for row, item in np.ndindex(trials.outcomes.shape):
        codes = np.stack([trials.valences[row], trials.outcomes[row]], axis=1).ravel()
        rest = table
        for code in codes[: 2 * item + 1]:
            rest = rest.sum(axis=0) if code < 0 else rest[code]
        found[row, item] = rest.reshape(len(rest), -1).sum(axis=1) / rest.sum()
    return found


@pytest.fixture(scope="module")
def study():
    return qsc.synthetic_study(valence_effect=1.5)


@pytest.fixture(scope="module")
def born(study):
    return fitted(study, method="born")


@pytest.mark.parametrize("smoothed", ["counts", "frequencies"])
@pytest.mark.parametrize("shape", [(5, 1, 2), (5, 1, 3), (5, 2, 3), (3, 3, 4), (1, 2, 2)])
def test_untruncated_svd_has_the_conditionals_of_the_counts(rng, shape, smoothed):
    trials, table = random_trials(rng, 200, *shape), np.full(shape[1:] * shape[0], 0.01)
    for pairs in np.stack([trials.valences, trials.outcomes], axis=-1):
        table[tuple(pairs.ravel())] += 1 if smoothed == "counts" else 1 / len(trials)
    model = fitted(trials, method="svd", cutoff=0, smoothed=smoothed)
    unseen = random_trials(rng, 100, *shape)
    close(model.conditionals(unseen), by_brute_force(table, unseen))
    close(model.probabilities(), table / table.sum())


def test_born_conditionals_come_from_squared_amplitudes_whatever_is_missing(rng):
    model, table = random_born(rng, 3, 2, 3, bond=3), np.zeros((6, 6, 6))
    for states, hidden in product(np.ndindex(table.shape), np.ndindex(2, 2, 2)):
        vector = np.eye(3)[0]
        for site, state, spare in zip(model.isometries, states, hidden, strict=True):
            vector = vector @ site[:, state, spare]
        table[states] += vector @ vector
    table = table.reshape((2, 3) * 3)
    close(model.probabilities(), table)
    close(model.probabilities(1, skip=1), table.sum(axis=(0, 1, 4, 5)))
    close(model.probabilities(skip=2), table.sum(axis=(0, 1, 2, 3)))
    trials = random_trials(rng, 200, 3, 2, 3)
    for codes in trials.outcomes, trials.valences:
        codes[rng.random(codes.shape) < 0.2] = -1
    close(model.conditionals(trials), by_brute_force(table, trials))
    for cut, values in enumerate(model.singular_values, start=1):
        dense = np.linalg.svdvals(table.reshape(6**cut, -1) / np.linalg.norm(table))
        close(values[:6], dense[:6])


def test_truncation_errs_by_what_it_discards(rng):
    tensor = rng.random((3,) * 5)
    cores, spectra = sequential_svd(tensor, bond=2)
    rebuilt = np.einsum("aib,bjc,ckd,dle,emf->ijklm", *cores)
    error = np.sum((rebuilt - tensor / np.linalg.norm(tensor)) ** 2)
    close(error, sum(np.sum(values[2:] ** 2) for values in spectra))


def test_bonds_follow_the_cutoff_and_the_limit(study):
    qubit = study.without_valence().two_outcomes("in order")
    assert fitted(qubit, method="svd").bonds == [2, 4, 4, 2]  # as in the paper
    assert fitted(study, method="svd", bond=3).bonds == [3, 3, 3, 3]
    assert fitted([*product((0, 1), repeat=4)], method="svd").bonds == [1, 1, 1]


def test_born_fit_nears_the_entropy_of_a_long_markov_chain(rng):
    flips = rng.random((700, 30)) < 0.1
    flips[:, 0] = rng.random(700) < 0.5
    chain = np.cumsum(flips, axis=1) % 2
    estimator = qsc.RecallMPS().fit(chain[:400])
    ideal = -np.log(np.where(flips[400:], 0.1, 0.9))
    ideal[:, 0] = np.log(2)
    assert estimator.model_.method == "born"
    assert -estimator.score(chain[400:]) == pytest.approx(ideal.mean(), abs=0.005)
    assert (estimator.predict(chain[400:])[:, 1:] == chain[400:, :-1]).all()


def test_born_fit_learns_a_valence_effect_and_stays_normalised(born):
    table = born.probabilities()
    assert table.min() >= 0
    rows = born.isometries.reshape(5, 4, -1)
    close(rows @ rows.swapaxes(1, 2), np.broadcast_to(np.eye(4), (5, 4, 4)))
    neutral, positive = (born.sample(2000, valences=[v] * 5, seed=0) for v in born.valences)
    assert (positive.valences == 1).all()
    assert np.mean(positive.outcomes == 2) > np.mean(neutral.outcomes == 2) + 0.15


def test_auto_takes_the_tensor_when_it_validates_better(rng):
    """Twelve lists that share no structure are more than a bond of 4 can hold."""
    lists = rng.integers(3, size=(12, 5))
    trials = qsc.Trials.of(
        lists[rng.integers(12, size=400)], np.arange(400 * 5).reshape(400, 5) % 2
    )
    assert fitted(trials).method == "svd"


@pytest.mark.parametrize("method", ["svd", "born"])
def test_samples_follow_the_probabilities(rng, method):
    trials = random_trials(rng, 300, 2, 2, 2)
    model = random_born(rng, 2, 2, 2, 2) if method == "born" else fitted(trials, method="svd")
    drawn = model.sample(20_000, seed=1)
    cells = (2 * drawn.valences + drawn.outcomes) @ [4, 1]
    expected = 20_000 * model.probabilities().ravel()
    assert chisquare(np.bincount(cells, minlength=16), expected).pvalue > 1e-3
    assert (model.sample(20_000, seed=1).outcomes == drawn.outcomes).all()


@pytest.mark.parametrize("shape", [(5, 1, 2, 1), (5, 1, 3, 3), (2, 3, 3, 2)])
def test_any_circuit_has_the_models_distribution(rng, shape):
    model = random_born(rng, *shape)
    close(model.run(backend="aer").probabilities.ravel(), model.probabilities().ravel(), 1e-9)


def test_a_fitted_circuit_has_the_models_distribution(born):
    result = born.run(backend="aer", items=3)
    close(result.probabilities.ravel(), born.probabilities(3).ravel(), 1e-9)
    assert born.circuit().num_qubits == born.circuit(2).num_qubits == 6


@pytest.mark.parametrize("blur", [0, 1e-9, 1e-6, 1e-4])
def test_nearly_certain_models_make_right_circuits_too(rng, blur):
    """Qiskit's synthesis of isometries is fragile near sparse ones."""
    columns = np.linalg.qr(np.eye(16, 4, -5) + blur * rng.normal(size=(3, 16, 4))).Q
    isometries = columns.swapaxes(1, 2).reshape(3, 4, 2, 2, 4)
    model = qsc.RecallModel(["0", "1"], ["any"], {}, isometries=isometries)
    close(model.run(backend="aer").probabilities.ravel(), model.probabilities().ravel(), 1e-9)


def test_shots_of_the_circuit_follow_the_model(rng):
    model = random_born(rng, 3, 1, 3, 2)
    found = model.run(backend="aer", shots=4000, seed=1).probabilities.ravel()
    assert chisquare(4000 * found, 4000 * model.probabilities().ravel()).pvalue > 1e-3


@pytest.mark.parametrize("method", ["svd", "born"])
def test_a_saved_model_is_the_same(study, born, method, tmp_path):
    model = born if method == "born" else fitted(study, method="svd", bond=5)
    model.save(tmp_path / "recall.safetensors")
    opened = qsc.load_model(tmp_path / "recall.safetensors")
    close(opened.conditionals(study), model.conditionals(study), 1e-14)
    assert opened.to_dict() == json.loads(json.dumps(model.to_dict()))


@pytest.mark.parametrize("method", ["svd", "born"])
def test_released_models_keep_their_answers(method):
    """Never regenerate these files."""
    expected = json.loads((FIXTURES / "recall_expected.json").read_bytes())
    model = qsc.load_model(FIXTURES / f"recall_{method}.safetensors")
    trials = qsc.Trials.of(expected["outcomes"], expected["valences"])
    close(model.conditionals(trials), expected[method])


def test_it_is_a_scikit_learn_estimator(study):
    pairs = np.stack([study.valences, study.outcomes], axis=-1)
    search = GridSearchCV(qsc.RecallMPS(method="svd"), {"bond": [1, 3]}, cv=GroupKFold(2))
    best = search.fit(pairs, groups=study.subjects).best_estimator_
    assert best.bond == clone(best).bond == 3
    assert best.classes_.tolist() == [0, 1, 2]
    close(best.predict_proba(pairs).sum(axis=-1), 1)
    short, whole = best.predict_proba([pairs[0, :2].tolist(), pairs[0].tolist()])
    close(short[:2], whole[:2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fitted([[1, 1], [1, 1]]), "two outcomes or more"),
        (lambda: fitted([[0, 1], [1]], method="svd"), "the one at row 2"),
        (lambda: fitted([[0, 1] * 15], method="svd"), r"2\^30 cells"),
        (lambda: fitted([0, 1]), r"shape \(trials, items\)"),
        (lambda: fitted([[0, 1]], bond=17), "bond must be"),
        (lambda: fitted([[0, 1]], method="svd").circuit(), "Only a Born MPS"),
        (
            lambda: fitted([[0, 1]], method="svd").conditionals(qsc.Trials.of([[2]])),
            "'2' is unknown",
        ),
        (
            lambda: fitted([[0, 1]], method="svd").conditionals(qsc.Trials.of([[0] * 3])),
            "has 2 items",
        ),
        (lambda: fitted([[0, 1]], method="svd").sample(1, valences=[0]), "a list of 2"),
        (lambda: random_born(np.random.default_rng(0), 9, 2, 3, 1).run(), "27 classical bits"),
        (
            lambda: random_born(np.random.default_rng(0), 2, 2, 3, 4).run(backend="fake:fez"),
            "too many",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises(qsc.InputError, match=message):
        call()
