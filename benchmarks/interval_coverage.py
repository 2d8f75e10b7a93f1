"""How often the 95% intervals cover the exact value, pooled over the words.

Usage: python benchmarks/interval_coverage.py [SEEDS]
"""

import sys
from functools import partial

import numpy as np

import qsc


def two_layers(aggregate):
    ansatz = qsc.maths.Ansatz(3, rotations="ry+rz")
    model = qsc.QSC.random(ansatz, layers=2, aggregate=aggregate, seed=0)
    return partial(qsc.predict, "money river water bank", vectors=qsc.pilot_vectors(), model=model)


def coverage(run, shots, seeds):
    exact = run(backend="exact").probabilities
    results = (run(backend="aer", shots=shots, seed=seed) for seed in range(seeds))
    return np.mean(
        [low <= exact[w] <= high for r in results for w, (low, high) in r.intervals.items()]
    )


if __name__ == "__main__":
    seeds = int(sys.argv[1]) if sys.argv[1:] else 1000
    runs = {"pilot": qsc.pilot}
    runs |= {f"two layers, {a}": two_layers(a) for a in ("eigenvector", "mixed", "centroid")}
    for name, run in runs.items():
        for shots in (256, 4096):
            print(f"{name:26} {shots:5} shots  {coverage(run, shots, seeds):.1%}", flush=True)
