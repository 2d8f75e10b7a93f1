"""Race qsc against its peers: python -m benchmarks.race.run PEERS_PYTHON [PART_OF_A_NAME ...]

Contenders take turns on the same cores. Their results must agree, and the fastest peer counts.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from qiskit import qpy

from benchmarks.race import cases
from qsc.circuits.overlaps import hadamard_batch
from qsc.maths import IDENTITY

ROUNDS = 5
# Without these, glibc hands JAX's large buffers back to the system after every step.
PEER_SETTINGS = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**31)}
SHOT_NOISE = 6 * (2 / cases.SHOTS) ** 0.5
PEERS_PYTHON, *WANTED = sys.argv[1:]


class Contender:
    """One that does only a `share` of the work has its time scaled up, and no result to compare."""

    def __init__(self, module, function, *arguments, share=1, caches=None):
        self.name, self.share = f"{module}.{function}{arguments[1:] or ''}", share
        ours, started = module == "ours", time.perf_counter()
        command = ["-m", "benchmarks.race.worker", module, function, json.dumps(arguments)]
        self.process = subprocess.Popen(
            [sys.executable if ours else PEERS_PYTHON, *command],
            env=os.environ | ({} if ours else PEER_SETTINGS) | (caches or {}),
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        first = self.read()
        self.start_seconds, self.results = time.perf_counter() - started, [first, self.read()]

    def read(self):
        return json.loads(self.process.stdout.readline() or sys.exit(f"{self.name} failed."))

    def seconds(self):
        print(file=self.process.stdin, flush=True)
        return self.read() / self.share

    def close(self):
        self.process.communicate()
        return self.start_seconds


def medians(jobs):
    rounds = [[job() for job in jobs] for _ in range(ROUNDS)]
    return list(map(statistics.median, zip(*rounds, strict=True)))


def race(ours, peers, tolerance):
    for peer in (peer for peer in peers if peer.share == 1):
        scale = max(1, np.abs(ours.results).max())
        np.testing.assert_allclose(
            peer.results, ours.results, 0, tolerance * scale, err_msg=peer.name
        )
    own, *others = medians([each.seconds for each in (ours, *peers)])
    for each in (ours, *peers):
        each.close()
    return own, {peer.name: seconds for peer, seconds in zip(peers, others, strict=True)}


def tensor_circuit_ways(qubits):
    return ["matrix", "greedy"] if qubits <= 7 else ["greedy", "cotengra"]


def ansatz(qubits):
    batch, small = cases.ANSATZ_BATCH[qubits], qubits <= 7
    ways = [("matrix",), ("greedy", 2**16)] if small else [("cotengra",), ("cotengra", 2**16)]
    peers = [Contender("tensor_circuit", "ansatz", qubits, *way) for way in ways]
    peers += [
        Contender("penny_lane", "jit", qubits, "matrix" if small else "states"),
        Contender("penny_lane", "lightning", qubits, 8, share=8 / batch),
        Contender("qiskit_peers", "parameter_shift", qubits, share=1 / batch),
    ]
    return race(Contender("ours", "ansatz", qubits), peers, 1e-4)


def training_step(qubits):
    ways = tensor_circuit_ways(qubits)
    peers = [Contender("tensor_circuit", "training_step", qubits, way) for way in ways]
    return race(Contender("ours", "training_step", qubits), peers, 1e-3)


def first_step(qubits, *, warm):
    """From the start of the process. Cold, no cache holds anything, not even Numba's."""

    def start(*contender):
        with tempfile.TemporaryDirectory() as folder:
            caches = dict.fromkeys(["NUMBA_CACHE_DIR", "JAX_COMPILATION_CACHE_DIR"], folder)
            return [Contender(*contender, caches=caches).close() for _ in range(1 + warm)][-1]

    peer = ("tensor_circuit", "training_step", qubits, tensor_circuit_ways(qubits)[0])
    return start("ours", "training_step", qubits), {"tensor_circuit": start(*peer)}


def hadamard_tests(qubits):
    ways = "initialize", "set_statevector"
    peers = [Contender("qiskit_peers", "hadamard_tests", qubits, way) for way in ways]
    return race(Contender("ours", "hadamard_tests", qubits), peers, SHOT_NOISE)


def noisy_hadamard_tests(qubits):
    a, b = cases.test_inputs(qubits)
    batch = hadamard_batch(a, IDENTITY, b, IDENTITY)
    with tempfile.TemporaryDirectory() as folder:
        stem = str(Path(folder, "template"))
        with Path(stem + ".qpy").open("wb") as file:
            qpy.dump(batch.template, file)
        np.savez(stem, **batch.columns)
        peer = Contender("qiskit_peers", "noisy_hadamard_tests", qubits, stem, "density_matrix")
    peer.name = "qiskit_peers.noisy_hadamard_tests"
    # The two run on other qubits of the device, and only ours corrects the read-out.
    return race(Contender("ours", "noisy_hadamard_tests", qubits), [peer], SHOT_NOISE + 0.05)


def help_screen():
    def seconds(*command):
        started = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started

    ours = partial(seconds, Path(sys.executable).with_name("qsc"), "--help")
    own, other = medians([ours, partial(seconds, PEERS_PYTHON, "-c", "import qiskit")])
    return own, {"import qiskit": other}


def sized(name, function, targets, **options):
    return [(f"{name}, {n} qubits", partial(function, n, **options), t) for n, t in targets.items()]


ROWS = [
    *sized("ansatz value and gradient", ansatz, {4: 1, 7: 2, 10: 4, 14: 4}),
    *sized("training step", training_step, {4: 3, 7: 3, 10: 3}),
    *sized("cold start", first_step, {4: 3, 10: 3}, warm=False),
    *sized("warm start", first_step, {4: None, 10: None}, warm=True),
    *sized("256 Hadamard tests", hadamard_tests, {3: 5, 6: 5}),
    *sized("256 noisy tests", noisy_hadamard_tests, {3: 5}),
    ("qsc --help", help_screen, 1),
]
WARM_SECONDS = 2

results = []
for name, measure, target in ROWS:
    if WANTED and not any(part in name for part in WANTED):
        continue
    ours, peers = measure()
    peer = min(peers.values())
    target = target or peer / WARM_SECONDS
    row = {"name": name, "ours": ours, "peer": peer, "ratio": peer / ours, "target": target}
    results.append(row | {"peers": peers})
    print("{name:38} {ours:9.5f} s {peer:9.5f} s {ratio:6.2f}× (target {target:.2g})".format(**row))
    print(*(f"    {each}: {seconds:.4g}" for each, seconds in peers.items()), sep="\n", flush=True)
    Path(__file__).parents[1].joinpath("results.json").write_text(json.dumps(results, indent=1))
