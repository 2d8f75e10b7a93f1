"""The residual connection (eqs. 59 and 60)."""

from collections.abc import Sequence

from qsc.maths.arrays import Array, join
from qsc.maths.states import Ensemble, normalize


def superpose(state: Array, update: Array, residual: Array) -> Array:
    """normalize(r·x + (1 − r)·ψ) for pure states. Where the two cancel, x stays.

    >>> import numpy as np
    >>> superpose(np.array([1.0, 0.0]), np.array([0.0, 1.0]), 3 / 7)
    array([0.6, 0.8])
    """
    return normalize(residual * state + (1 - residual) * update, fallback=state)


def mix(parts: Sequence[Ensemble], weights: Sequence[Array]) -> Ensemble:
    """The convex mixture Σ wᵢ ρᵢ, which joins residuals and heads for mixed states."""
    scaled = [weight * part.weights for part, weight in zip(parts, weights, strict=True)]
    return Ensemble(join(scaled, axis=-1), join([part.states for part in parts], axis=-2))
