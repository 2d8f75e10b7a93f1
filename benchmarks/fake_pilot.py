"""The pilot with default settings on three fake devices, over 20 seeds each.

Usage: python benchmarks/fake_pilot.py
"""

import os
import tempfile

import numpy as np

import qsc


def distance(values, exact):
    return sum(abs(values[word] - exact[word]) for word in exact) / 2


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["QSC_HOME"] = home
        for device in "kingston", "fez", "torino":
            runs = [qsc.pilot(backend=f"fake:{device}", seed=seed) for seed in range(20)]
            mitigated = [distance(run.probabilities, run.exact) for run in runs]
            raw = [distance(run.raw, run.exact) for run in runs]
            print(
                f"{device:9} water {sum(run.prediction == 'water' for run in runs)}/20,"
                f" resolved {sum(run.resolved for run in runs)}/20,"
                f" total variation mean {np.mean(mitigated):.4f} worst {max(mitigated):.4f}"
                f" (raw mean {np.mean(raw):.4f}), {runs[0].cost.qpu_seconds:.1f} device seconds",
                flush=True,
            )
