"""Fitting long word vectors into a small register. All of this is classical."""

import numpy as np

from qsc.maths.arrays import Array, rounding
from qsc.maths.overlaps import overlaps
from qsc.maths.states import zero_pad


def register_basis(first: Array, then: Array, dimension: int) -> Array:
    """Orthonormal rows: the span of `first`, filled up with the main directions of `then`.

    Each is cut to what the register holds. Rows of zeros pad the rest.
    Shapes: (a, D) and (b, D) to (dimension, D).
    """
    basis = _main_directions(first, dimension)
    if len(basis) < dimension:
        rest = then - then @ basis.conj().T @ basis
        basis = np.concatenate([basis, _main_directions(rest, dimension - len(basis))])
    return zero_pad(basis.T, dimension).T


def cosine_changes(before: Array, after: Array) -> Array:
    """How far each pair's cosine moved, for two sets of unit rows in the same order."""
    changes = overlaps(before, before) - overlaps(after, after)
    return np.abs(changes)[np.triu_indices(len(before), k=1)]


def _main_directions(rows: Array, count: int) -> Array:
    if len(rows) > rows.shape[1]:
        # R has the rows' singular directions, and spares a factor as tall as a vocabulary.
        rows = np.linalg.qr(rows, mode="r")
    _, sizes, directions = np.linalg.svd(rows, full_matrices=False)
    directions = directions[sizes > rounding(sizes)][:count]
    # A singular vector's sign is arbitrary: fix it, so that every machine builds one circuit.
    largest = np.take_along_axis(directions, np.abs(directions).argmax(axis=1)[:, None], axis=1)
    return directions * np.sign(largest).conj()
