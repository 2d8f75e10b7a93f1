"""Small data whose right answers are known."""

import numpy as np

TINY = {"vectors": "none", "qubits": 2, "validation": 0}

# The word after "the" or "a" can be told only from the word before that.
CYCLE = ["red the rose . blue the sky . red a brick . blue a whale ."] * 60

GOOD, BAD = ["fine", "great", "lovely", "superb"], ["awful", "dull", "poor", "dire"]
FILLERS = ["a", "film", "meal", "day"]


def toy_vectors():
    rng = np.random.default_rng(0)
    leanings = dict.fromkeys(GOOD, 3) | dict.fromkeys(BAD, -3) | dict.fromkeys(FILLERS, 0)
    return {word: [leaning, *rng.normal(0, 0.5, 5)] for word, leaning in leanings.items()}


def reviews():
    """They never hold "superb" or "dire"."""
    pairs = [(word, "good") for word in GOOD[:3]] + [(word, "bad") for word in BAD[:3]]
    rows = [(f"a {word} {thing}", label) for word, label in pairs for thing in FILLERS[1:]]
    return [list(column) for column in zip(*rows, strict=True)]
