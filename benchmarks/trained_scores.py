"""Test scores with default settings: python benchmarks/trained_scores.py DATA_FOLDER

The folder holds coarsewsd/WORD and sentiment/NAME_labelled.txt.
"""

import sys
from pathlib import Path

import qsc

data = Path(sys.argv[1])
words = sorted(path.parent for path in data.glob("coarsewsd/*/classes_map.txt"))
print(qsc.sweep(words, task="wsd", split="test"))
print(qsc.sweep(data / "coarsewsd" / "bank", task="wsd", split="test"))
for file in sorted(data.glob("sentiment/*_labelled.txt")):
    print(qsc.sweep(file, task="classify", split="test"))
