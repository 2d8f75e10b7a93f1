"""Position as phase (section 4)."""

import numpy as np

from qsc.maths.arrays import Array, namespace, phase_factors


def position_angles(positions: Array, dimension: int, *, scale: Array = 1) -> Array:
    """φₖ(j) = scaleₖ · j / 10000^(2k/d) for k = 0 … d − 1. Shapes: (...) to (..., d).

    >>> position_angles(2, 4)
    array([2.e+00, 2.e-02, 2.e-04, 2.e-06])
    """
    frequencies = scale * 10_000.0 ** (-2 * np.arange(dimension) / dimension)
    return namespace(positions, scale).asarray(positions)[..., None] * frequencies


def encode_position(states: Array, positions: Array, *, scale: Array = 1) -> Array:
    """U_pos(j)|ψ⟩, with U_pos(j) = diag(e^{iφₖ(j)}) (eq. 4). No amplitude changes in size."""
    return states * phase_factors(position_angles(positions, states.shape[-1], scale=scale))
