"""The classical layers that the transformer and QSDA share."""

from qsc.maths import normalize
from qsc.maths.arrays import Array, namespace

SPREAD = 0.3


def standard(vectors: Array) -> Array:
    """Scaled to a mean square of 1."""
    return normalize(vectors) * vectors.shape[-1] ** 0.5


def linear(vectors: Array, matrix: Array) -> Array:
    """Weights of the same spread as the QSC's, so that one learning rate suits all."""
    return vectors @ (matrix / (SPREAD * len(matrix) ** 0.5))


def perceptron(vectors: Array, up: Array, down: Array) -> Array:
    return linear(namespace(vectors, up).maximum(linear(vectors, up), 0), down)
