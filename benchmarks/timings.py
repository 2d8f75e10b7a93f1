"""Wall times of the commands and of their Python twins, each the median of interleaved runs.

Usage: python benchmarks/timings.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator

import qsc

RNG = np.random.default_rng(0)


def compare(jobs, repeats=5):
    """Print each job's time, and its ratio to the first."""
    times = {name: [] for name in jobs}
    for _ in range(repeats):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - start)
    medians = {name: statistics.median(each) for name, each in times.items()}
    for name, seconds in medians.items():
        print(f"{name:62} {seconds:8.3f} s {seconds / next(iter(medians.values())):8.2f}×")
    print(flush=True)


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def commands():
    jobs = {"python -c 'import qiskit_aer'": python("-c", "import qiskit_aer")}
    for command in ("pilot", "pilot --shots 4096", "validate", "draw hadamard_test", "--help"):
        jobs[f"qsc {command}"] = python("-m", "qsc", *command.split())
    compare(
        jobs | {"qsc pilot --backend fake:fez": python("-m", "qsc", "pilot", "--backend=fake:fez")},
        9,
    )


def sentences():
    vectors = qsc.data.WordVectors([f"w{i}" for i in range(1000)], RNG.normal(size=(1000, 300)))
    for backend, shots in ("exact", None), ("aer", 4096), ("fake:fez", 4096):
        jobs = {}
        for words, qubits in (10, 3), (100, 3), (10, 5):
            options = {"candidates": "w0,w1", "qubits": qubits, "backend": backend, "shots": shots}
            text = " ".join(vectors.words[2 : 2 + words])
            name = f"predict on {backend}: {words} words, {qubits} qubits"
            jobs[name] = lambda text=text, options=options: qsc.predict(
                text, vectors=vectors, **options
            )
        compare(jobs, 3)


def vector_files():
    rows = [" ".join(f"{x:.5f}" for x in row) for row in RNG.normal(size=(1000, 100))]
    with tempfile.TemporaryDirectory() as folder:
        jobs = {}
        for count in 40_000, 400_000:
            path = Path(folder, f"{count}.txt")
            path.write_text("".join(f"w{i} {rows[i % 1000]}\n" for i in range(count)))
            command = "-m", "qsc", "predict", "w3 w4 w5", "--vectors", path, "--candidates=w0,w1"
            jobs[f"qsc predict, GloVe text of {count:,} × 100"] = python(*command)
        compare(jobs, 3)


def hadamard_tests():
    for qubits in 3, 6:
        a, b = qsc.maths.normalize(RNG.normal(size=(2, 256, 1, 2**qubits, 2)) @ [1, 1j])

        def ours(a=a, b=b):
            engine = qsc.engines.CircuitEngine(qsc.backends.choose("aer").backend, shots=4096)
            return engine.overlaps("tests", [(qsc.engines.Segment(a), qsc.engines.Segment(b))])

        def aers_own_sampling(a=a, b=b, qubits=qubits):
            circuits = [QuantumCircuit(qubits + 1, 1) for _ in a]
            for circuit, state in zip(circuits, np.hstack([a[:, 0], b[:, 0]]), strict=True):
                circuit.initialize(state / np.sqrt(2))
                circuit.h(qubits)
                circuit.measure(qubits, 0)
            return AerSimulator().run(circuits, shots=4096).result().get_counts()

        name = f"256 Hadamard tests of 4,096 shots at {qubits} qubits"
        compare({f"{name}, ours": ours, f"{name}, Aer alone": aers_own_sampling})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["QSC_HOME"] = home
        commands()
        sentences()
        vector_files()
        hadamard_tests()
