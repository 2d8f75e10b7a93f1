from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, softmax

import qsc
from tests.helpers import close, invoke

CENTRES = 3 * np.random.default_rng(0).normal(size=(5, 12))
FINE = np.array(["boxer", "poodle", "pear", "plum", "terrier"])
COARSE = np.array(["dog", "dog", "fruit", "fruit", "dog"])


def scenes(count, kinds=range(4), seed=1):
    rng = np.random.default_rng(seed)
    drawn = rng.choice(kinds, count)
    return CENTRES[drawn] + rng.normal(size=(count, 12)), {
        "fine": FINE[drawn],
        "coarse": COARSE[drawn],
    }


@pytest.fixture(scope="module")
def brain():
    return qsc.train_brain(*scenes(400), neurons=24, steps=300)


@pytest.mark.parametrize(
    ("mode", "alpha", "beta", "mu"),
    [("perception", 1, 1, 1), ("memory", 1, 1, 0), ("pvm", 0, 1, 1), ("grnn", 1, 0, 1)],
)
def test_the_three_algorithms_in_each_mode(brain, mode, alpha, beta, mu, rng):
    p, q, x, brain = brain.params, rng.normal(size=24), rng.normal(size=12), brain.in_mode(mode)
    a, a0 = p["A"], brain.measurement().bias
    close(brain.evolve(q), expit(p["v0"] + q @ p["V"]) @ p["W"])
    seen = q + mu * (x - p["centre"]) / p["scale"] @ p["input"]
    close(brain.absorb(q, x), seen + beta * a @ softmax(a0 + expit(seen) @ a))
    close(brain.measurement().probabilities(q), softmax(a0 + expit(q) @ a))
    close(brain.measurement().posterior(q, 3), alpha * q + beta * a[:, 3])


def test_the_skip_connection_removes_the_order_effect(brain):
    test = scenes(500, seed=2)
    skipping = qsc.order_sensitivity(brain, *test)
    forgetting = qsc.order_sensitivity(qsc.train_brain(*scenes(400), mode="pvm", steps=300), *test)
    assert skipping["jsd"] < 0.01 and skipping["accuracy"]["coarse first"]["fine"] > 0.98
    # Told only "dog", it can name one breed: half the answers change, and half the pairs vanish.
    assert forgetting["reversals"]["fine"] == pytest.approx(0.5, abs=0.07)
    assert forgetting["jsd"] == pytest.approx(0.2158, abs=0.04)


def test_memory_recalls_an_episode_through_the_evolution():
    episodes = {"word": [["John", "likes", "Mary"], ["Mary", "avoids", "John"]]}
    brain = qsc.train_brain(None, episodes, steps=500)
    for episode in episodes["word"]:
        assert brain.recall({"word": episode[0]}, steps=3) == {"word": episode}


def test_an_index_is_recruited_for_a_new_symbol(brain):
    grown = brain.recruit("fine", "terrier", scenes(5, [4])[0])
    inputs, labels = scenes(300, range(5), seed=3)
    assert np.mean(grown.predict(inputs)["fine"] == labels["fine"]) > 0.85
    assert "terrier" not in brain.recruit("fine", "terrier").predict(inputs)["fine"]
    taught = qsc.train_brain(*scenes(400, range(5)), start=brain, steps=300)
    assert np.mean(taught.predict(inputs)["fine"] == labels["fine"]) > 0.97
    assert taught.symbols[:-1] == brain.symbols


def test_it_is_saved_like_any_model(brain, tmp_path):
    brain.save(path := tmp_path / "brain.safetensors")
    inputs = scenes(50)[0] / 4
    saved, own = (each.sample(inputs, seed=1)["fine"] for each in (qsc.load_model(path), brain))
    assert (saved == own).all() and len(set(own)) == 4
    refused = invoke("predict", "a text", "--model", path)
    assert refused.exit_code == 2 and "kind is tensor brain" in refused.stderr


def test_bad_input_is_named(brain):
    for call, message in [
        (lambda: brain.predict(np.zeros((3, 5))), "12 features"),
        (lambda: brain.predict(CENTRES, order=["size"]), "slot must be"),
        (lambda: brain.recall({"fine": "okapi"}), "no symbol"),
        (lambda: brain.recruit("fine", "pear"), "already has"),
        (lambda: qsc.train_brain(CENTRES, {"fine": FINE[:3]}), "labels for inputs"),
        (lambda: qsc.train_brain(CENTRES, list(FINE)), "map slots"),
    ]:
        with pytest.raises(qsc.InputError, match=message):
            call()


def test_a_file_of_format_1_still_opens():
    """Never regenerate it."""
    old = qsc.load_model(Path(__file__).parent / "format_1" / "brain.safetensors")
    assert old.predict([[1, 0], [0, 1], [-1, 0]])["fine"].tolist() == ["boxer", "poodle", "pear"]
    q = old.absorb(old.evolve(np.zeros(6)), [0.5, 0.4])
    close(old.measurement("fine").probabilities(q), [0.66832, 0, 0.29830, 0.03338, 0], 1e-5)
