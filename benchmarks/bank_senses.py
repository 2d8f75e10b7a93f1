"""The untrained model on CoarseWSD-20's "bank" sentences, beside two baselines.

Usage: python benchmarks/bank_senses.py FOLDER, where FOLDER is the data set's bank folder.
"""

import sys
from pathlib import Path

import numpy as np

import qsc

SENSES = ["money", "river"]
VECTORS = qsc.load_vectors("hf:sentence-transformers/all-MiniLM-L6-v2")


def model(text, **options):
    return qsc.predict(
        text, vectors=VECTORS, target="bank", candidates=SENSES, **options
    ).prediction


def mean_vector(text):
    """The sense nearest to the mean of the context's centred unit vectors."""

    def units(words):
        found = [row for row in map(VECTORS.find, words) if row is not None]
        return qsc.maths.normalize(np.array(found) - VECTORS.mean)

    context = [word for word in qsc.data.split_words(text, VECTORS) if word != "bank"]
    return SENSES[np.argmax(units(SENSES) @ units(context).mean(axis=0))]


METHODS = {
    "qsc predict": model,
    "with the pilot's settings": lambda text: model(
        text, aggregate="eigenvector", residual=0.2, position="states"
    ),
    "with γ = 0": lambda text: model(text, gamma=0),
    "nearest to the mean vector": mean_vector,
    "always money": lambda text: "money",
}

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for split in ("train", "test"):
        lines = (folder / f"{split}.data.txt").read_text(encoding="utf-8").strip().split("\n")
        texts = [line.split("\t")[1] for line in lines]
        gold = np.array(SENSES)[np.loadtxt(folder / f"{split}.gold.txt", dtype=int)]
        print(split, {sense: int((gold == sense).sum()) for sense in SENSES})
        for name, method in METHODS.items():
            right = np.array([method(text) for text in texts]) == gold
            groups = [right[gold == sense] for sense in SENSES]
            money, river = (group.mean() for group in groups)
            margin = 1.96 * np.sqrt(sum(group.var() / len(group) for group in groups)) / 2
            print(
                f"  {name:28} money {money:6.1%}  river {river:6.1%}"
                f"  mean recall {(money + river) / 2:.1%} ± {margin:.1%}"
            )
