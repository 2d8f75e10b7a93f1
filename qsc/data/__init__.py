"""Word vectors and text."""

from qsc.data.loading import load_vectors
from qsc.data.vectors import WordVectors
from qsc.data.words import split_words

__all__ = ["WordVectors", "load_vectors", "split_words"]
