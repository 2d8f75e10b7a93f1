"""Updating every word, causal masks, the imaginary score and the classical weights."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.special import softmax

from qsc import QSC, Sentence, forward, maths
from qsc.backends.aer import AerBackend
from qsc.engines import CircuitEngine, ExactEngine
from tests.engines.test_agreement import AGGREGATES, check_engines_agree, random_sentence
from tests.helpers import close, random_states


def random_model(rng, layers=2, heads=2, **options):
    options |= {"position_scale": rng.normal(size=4), "readout_bias": rng.normal(size=3)}
    model = QSC.random(
        maths.Ansatz(2, rotations="ry+rz"),
        layers=layers,
        heads=heads,
        nlse=maths.NLSE(maths.cubic(0.7)),
        seed=int(rng.integers(99)),
        readout_floor=0.01,
        **options,
    )
    extras = lambda: {"beta": rng.uniform(1, 5, heads), "potential": rng.normal(size=(heads, 5))}  # noqa: E731
    return replace(model, layers=[replace(layer, **extras()) for layer in model.layers])


def reference(model, sentence, candidates):
    """Every word's probabilities, from density matrices and loops."""
    words = [*sentence.context, sentence.query]
    phases = np.exp(1j * np.outer(range(len(words)), model.position_scale / 100 ** np.arange(4)))
    means, states = list(words), [np.outer(word, word.conj()) for word in words]
    seen = list(means), list(states)
    for layer in model.layers:
        seen = (list(means), list(states)) if model.update == "all" else seen
        for i in range(len(words)):
            others = range(i + 1 if model.causal else len(words))
            others = [j for j in others if j != i or model.update == "all"] or [i]
            mean, rho = 0, 0
            for h, head in enumerate(layer.heads):
                q, k, v, ff = (unitary.matrix(2) for unitary in head)
                z = np.array(
                    [
                        np.vdot(q @ (phases[i] * means[i]), k @ (phases[j] * seen[0][j]))
                        for j in others
                    ]
                )
                z = {"real": z.real, "imag": z.imag, "both": z.real + z.imag}[model.score]
                near = layer.potential[h, np.clip(np.array(others) - i, -2, 2) + 2]
                alpha = softmax(layer.beta[h] * z / 2 + near)
                m = ff @ v @ (alpha @ np.array(seen[0])[others])
                r = ff @ v @ np.tensordot(alpha, np.array(seen[1])[others], 1) @ (ff @ v).conj().T
                if model.aggregate != "mixed":
                    if model.aggregate == "eigenvector":
                        top = np.linalg.eigh(r)[1][:, -1]
                        m = top * np.vdot(top, m)
                    m = m / np.linalg.norm(m)
                    r = np.outer(m, m.conj())
                turn = np.exp(0.7j * 2.5 * np.diag(r).real)
                mean, rho = mean + turn * m, rho + np.outer(turn, turn.conj()) * r
            if model.aggregate == "mixed":
                means[i] = 0.2 * means[i] + 0.8 * mean / len(layer.heads)
                states[i] = 0.2 * states[i] + 0.8 * rho / len(layer.heads)
            else:
                mean = 0.2 * means[i] + 0.8 * mean / np.linalg.norm(mean)
                means[i] = mean / np.linalg.norm(mean)
                states[i] = np.outer(means[i], means[i].conj())
    found = np.einsum("ka,iab,kb->ik", candidates.conj(), states, candidates).real
    return softmax(np.log(found + 0.01) + model.readout_bias, axis=-1)


@pytest.mark.parametrize(
    ("aggregate", "update", "causal"), list(product(AGGREGATES, ["query", "all"], [False, True]))
)
def test_the_pass_follows_a_dense_reference(aggregate, update, causal):
    for seed, score in enumerate(["real", "imag", "both"]):
        rng = np.random.default_rng(seed)
        options = {"aggregate": aggregate, "update": update, "causal": causal, "score": score}
        model = random_model(rng, position="scores", **options)
        sentence, candidates = random_sentence(rng, 2, 4), random_states(rng, 3, 4)
        expected = reference(model, sentence, candidates)
        for last in None, 2, 5:
            found = forward(model, ExactEngine(), sentence, candidates, last=last).probabilities
            close(found, expected[-last:] if last else expected[-1])


@pytest.mark.parametrize(("aggregate", "layers"), list(product(AGGREGATES, [1, 2])))
def test_circuits_agree_and_padding_changes_nothing(aggregate, layers):
    rng = np.random.default_rng(layers)
    model = random_model(
        rng, layers, 1, aggregate=aggregate, update="all", causal=True, score="imag"
    )
    sentence, candidates = random_sentence(rng, 2, 2), random_states(rng, 3, 4)
    padded = sentence._replace(
        context=np.pad(sentence.context, [(0, 1), (0, 0)]), context_positions=np.array([0, 1, 0])
    )
    check_engines_agree(model, padded, candidates)
    both = Sentence(*map(np.stack, zip(padded, padded, strict=True)))
    close(
        forward(model, CircuitEngine(AerBackend()), both, candidates).probabilities,
        [forward(model, ExactEngine(), sentence, candidates).probabilities] * 2,
        1e-9,
    )
