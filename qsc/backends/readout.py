"""Read-out errors, independent from bit to bit: applying them, and undoing them."""

from dataclasses import dataclass

import numpy as np

from qsc.maths.arrays import Array

_WORST_ERROR = 0.4  # a few unlucky calibration shots must not make the matrix singular


@dataclass(frozen=True, eq=False)
class Readout:
    """`errors` (..., clbits, 2) holds P(1|0) and P(0|1), each measured with `shots`."""

    errors: Array
    shots: int = 0

    def misread(self, weights: Array) -> Array:
        return _per_bit(_confusion(self.errors), weights)

    def correct(self, weights: Array) -> Array:
        """The inverse of `misread`. It is linear, so a weight can come out slightly negative."""
        return _per_bit(np.linalg.inv(_confusion(np.minimum(self.errors, _WORST_ERROR))), weights)

    def resample(self, repeats: int, rng: np.random.Generator) -> "Readout":
        """The calibrations that other shots might have given, along a new first axis."""
        wrong = rng.binomial(self.shots, self.errors, (repeats, *self.errors.shape))
        return Readout(wrong / self.shots, self.shots)


def _confusion(errors: Array) -> Array:
    """P(read | true), of shape (..., clbits, read, true)."""
    up, down = errors[..., 0], errors[..., 1]
    return np.stack([1 - up, down, up, 1 - down], axis=-1).reshape(*up.shape, 2, 2)


def _per_bit(matrices: Array, weights: Array) -> Array:
    """Apply each bit's matrix to weights (..., circuits, 2^clbits)."""
    for bit in range(matrices.shape[-3]):
        grouped = weights.reshape(*weights.shape[:-2], -1, 2, 2**bit)
        weights = (matrices[..., bit, None, :, :] @ grouped).reshape(weights.shape)
    return weights
