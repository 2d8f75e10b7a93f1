"""Input past each limit must be refused within 2 s, under a memory cap. Linux only."""

import gzip
import os
import resource
import shlex
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

SECONDS, CAP = 2, 3 * 2**30
MODELS = Path(__file__).resolve().parents[1] / "tests/models/format_1"
PREDICT = "predict 'w1 w2' --vectors"
TRAIN = "train --task wsd --vectors none --out new.safetensors"
PYTHON = """import sys, numpy as np, qsc
from qsc.measurements import *
try: {}
except qsc.InputError as error: print(error, file=sys.stderr); sys.exit(2)"""

# A command or a line of Python, and a part of the message that names the limit.
CASES = {
    "25 qubits": (f"{PREDICT} words.txt --qubits 25", "at most 24"),
    "24 qubits, past the memory": (f"{PREDICT} words.txt --qubits 24", "GB of memory"),
    "13 qubits on circuits": (f"{PREDICT} words.txt --qubits 13 --backend aer", "12 qubits"),
    "11 noisy qubits": (
        f"{PREDICT} words.txt --candidates w3,w4 --qubits 10 --backend fake:guadalupe",
        "10",
    ),
    "15 qubits in training": (f"{TRAIN} bank-river --qubits 15", "14"),
    "a matrix of 13 qubits": ("HBPOVM(np.broadcast_to(0, (2**13, 2**13)))", "12 qubits"),
    "a matrix of 9 qubits as gates": ("qsc.circuits.hb_povm(np.eye(2**9)[::-1])", "8 qubits"),
    "25 classical bits": ("qsc.measure([1, 0], [PVM(np.eye(2))] * 25, backend='aer')", "24"),
    "100,001 words": ("qsc.predict('w1 ' * 100_001, vectors='words.txt')", "100,000 words"),
    "30 million words": ("qsc.predict('w1 ' * 3 * 10**7, vectors='words.txt')", "100,000 words"),
    "30 million words, trained": (
        f"qsc.predict('bank ' * 3 * 10**7, model={str(MODELS / 'wsd.safetensors')!r})",
        "words",
    ),
    "100 candidates on circuits": (f"{PREDICT} words.txt --backend aer", "--candidates"),
    "sampling 100,001 words": (
        f"sample {shlex.quote(str(MODELS / 'lm.safetensors'))} --words 100001",
        "100,000",
    ),
    "a billion and one shots": ("pilot --shots 1000000001", "1000000000"),
    "over 100 jobs": ("pilot --shots 1000000000 --backend fake:guadalupe", "jobs"),
    "a billion posteriors": ("PVM(np.eye(2)).sample([1, 0], shots=10**9)", "GB of memory"),
    "a table of 101 MB": (f"{TRAIN} large.csv", "100 MB"),
    "a workbook of 101 MB unpacked": ("order packed.xlsx", "100 MB"),
    "a table without end": ("order /dev/zero", "100 MB"),
    "1,001 studies": ("order studies.csv", "1,000"),
    "vectors of 64 GB": (f"{PREDICT} huge", "GB of memory"),
    "vectors that promise 10^9 words": (f"{PREDICT} promise.vec", "GB of memory"),
    "the same, binary": (f"{PREDICT} promise.bin", "GB of memory"),
    "a packed line of 101 MB": (f"{PREDICT} line.gz", "characters"),
    "a model of 64 GB": ("predict 'w1 w2' --model huge", "GB of memory"),
    "a profile of 64 GB": ("pilot --backend ./huge", "65,536 bytes"),
    "a million trials": ("sweep bank-river --task wsd --seeds 1000000", "100,000"),
}


def write_inputs(folder):
    (folder / "words.txt").write_text("".join(f"w{n} 1 {n}\n" for n in range(100)))
    (folder / "promise.vec").write_text(f"{10**9} 2\nw1 1 0\nw2 0 1\n")
    (folder / "promise.bin").write_bytes(b"%d 2\nw1 " % 10**9 + bytes(8))
    rows = "".join(f"{n},{first},1,2,3,4\n" for n in range(1001) for first in "AB")
    (folder / "studies.csv").write_text("study,first,yy,yn,ny,nn\n" + rows)
    (folder / "line.gz").write_bytes(gzip.compress(b"a" * 101_000_000, 1))
    with zipfile.ZipFile(folder / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as workbook:
        workbook.writestr("sheet.xml", bytes(101_000_000))
    for name, size in ("large.csv", 101_000_000), ("huge", 64 * 10**9):
        with (folder / name).open("wb") as file:
            file.truncate(size)  # a hole, which takes no room


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def refused_in_time(name, folder):
    case, message = CASES[name]
    arguments = ["-c", PYTHON.format(case)] if "(" in case else ["-m", "qsc", *shlex.split(case)]
    start, used = time.perf_counter(), cpu_seconds()
    done = subprocess.run(
        ["timeout", "30", sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"QSC_HOME": folder},
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
    )
    wall, cpu = time.perf_counter() - start, cpu_seconds() - used
    refused = done.returncode == 2 and message in done.stderr
    verdict = "" if refused else f"exit {done.returncode}: {done.stderr[-200:]!r}"
    print(f"{name:<34}{wall:6.2f} s{cpu:6.2f} s of CPU  {verdict}", flush=True)
    return refused and wall <= SECONDS


with tempfile.TemporaryDirectory() as scratch:
    write_inputs(Path(scratch))
    passed = sum(refused_in_time(name, scratch) for name in CASES)
print(f"{passed} of {len(CASES)} were refused within {SECONDS} s, under {CAP / 2**30:g} GiB.")
sys.exit(passed < len(CASES))
