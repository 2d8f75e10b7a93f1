"""The figures of docs/recall.md: recall.py FOLDER [losses valence paper circuit scale]"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import qsc
from qsc.models.recall.valence import valence_test
from qsc.training.metrics import proportion_interval


def losses():
    for path in sorted(Path(sys.argv[1], "recall").glob("*.csv")):
        report = qsc.recall(path)
        rivals = {name: round(each["nll"], 4) for name, each in report.baselines.items()}
        rivals |= {"svd": round(report.cutoffs[1]["nll"], 4)} if report.cutoffs else {}
        excess = np.round(report.baselines["logistic"]["intervals"]["excess"], 4)
        print(path.name, report.model.method, f"{report.nll:.4f}", rivals, "lead", excess)
        print("  valence", report.valence and report.valence["p_value"])
        others = [qsc.recall(path, seed=seed).nll for seed in range(1, 5)]
        print("  seeds 1 to 4", np.round(others, 4), flush=True)


def valence():
    for effect, count in (0, 1000), (0.3, 100), (0.5, 100):
        studies = (qsc.synthetic_study(valence_effect=effect, seed=seed) for seed in range(count))
        found = sum(valence_test(each, seed=count)["significant"] for each in studies)
        interval = np.round(proportion_interval(found, count - found), 3)
        print(f"effect {effect}: {found} of {count} rejected", interval, flush=True)


def paper():
    models = {
        "two outcomes": {"correct": "in order", "valence": False, "bond": 4},
        "three outcomes": {"valence": False},
        "valence × outcome": {},
    }
    for name, options in models.items():
        for smoothed in "frequencies", "counts":
            report = qsc.recall("synthetic", method="svd", smoothed=smoothed, **options)
            markov = report.baselines["markov"]
            scores = (
                f"{each['accuracy']:.1%}, {each['nll']:.3f}" for each in (report.scores, markov)
            )
            print(name, smoothed, *scores, sep="; ", flush=True)


def circuit():
    study = qsc.synthetic_study()
    small = study.without_valence().two_outcomes("in order")
    for trials, bond, options in (
        (study, 4, {}),
        (small, 2, {}),
        (small, 2, {"backend": "fake:fez", "items": 3, "shots": 4096, "seed": 1}),
    ):
        model = qsc.RecallMPS(method="born", bond=bond).fit(trials).model_
        result = model.run(**options)
        sizes = f"{model.circuit().num_qubits} qubits, {result.cost.max_two_qubit_gates} gates"
        print(trials.shape, options, sizes, f"total variation {result.distance:.2g}", flush=True)


def scale():
    """The whole report from a file, with nothing compiled yet; then one fit."""
    trials = qsc.synthetic_study(subjects=1000, trials=100, items=24, valence_effect=0.3)
    pd.DataFrame(trials.to_table()).to_csv(table := Path(home, "large.csv"), index=False)
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "qsc", "recall", table], check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"qsc recall: {time.perf_counter() - start:.0f} s, {used.ru_maxrss / 1e6:.2f} GB")
    print(f"  {used.ru_utime + used.ru_stime:.0f} s of CPU")
    start = time.perf_counter()
    qsc.RecallMPS().fit(trials)
    print(f"RecallMPS.fit: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["QSC_HOME"] = home
        for part in scale, losses, valence, paper, circuit:
            if part.__name__ in (sys.argv[2:] or [part.__name__]):
                part()
