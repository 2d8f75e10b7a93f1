"""Trained models at a usual size and at ten times it, and the paper's largest forward pass."""

import os
import tempfile
import time
import tracemalloc

import numpy as np

import qsc
from qsc.engines import ExactEngine

RNG = np.random.default_rng(0)


def timed(function, *arguments, **options):
    started = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - started


def classifier(texts=1000, words=15, vocabulary=2000, layers=1):
    rows = RNG.integers(vocabulary, size=(texts, words))
    labels = [str(row[0] % 2) for row in rows]
    data = qsc.Dataset([" ".join(f"w{word}" for word in row) for row in rows], labels)
    options = {"vectors": "none", "layers": layers, "validation": 0}
    model, training = timed(qsc.train, data, task="classify", **options)
    return training, timed(model.evaluate, data)[1], timed(model.predict, data.texts[0])[1]


def largest_pass():
    ansatz = qsc.maths.Ansatz(14, rotations="ry+rz")
    model = qsc.QSC.random(ansatz, layers=96, aggregate="eigenvector", seed=0)
    tracemalloc.start()
    states = qsc.maths.normalize(RNG.normal(size=(133, 2**14, 2)) @ [1, 1j])
    sentence = qsc.Sentence(states[0], states[1:129], np.array(128), np.arange(128))
    seconds = timed(qsc.forward, model, ExactEngine(), sentence, states[129:])[1]
    return seconds, tracemalloc.get_traced_memory()[1] / 1e9


with tempfile.TemporaryDirectory() as os.environ["QSC_HOME"]:
    classifier(texts=10)  # imports
    print("change | train | evaluate | predict, in seconds")
    for change in {}, {"texts": 10_000}, {"words": 150}, {"vocabulary": 20_000}, {"layers": 10}:
        print(
            change, *(f"{seconds:.3f}" for seconds in classifier(**change)), sep=" | ", flush=True
        )
print("14 qubits, 96 layers, 128 words: {:.0f} s and {:.2f} GB of arrays".format(*largest_pass()))
