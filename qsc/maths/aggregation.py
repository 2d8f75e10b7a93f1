"""From attended values to one state: the centroid, or ρ's top eigenvector (section 6.3).

The third aggregate, `mixed`, is the `Ensemble` itself.
"""

from qsc.maths.arrays import Array, namespace, rounding, squared
from qsc.maths.overlaps import overlaps
from qsc.maths.states import Ensemble, normalize


def centroid(values: Ensemble) -> Array:
    """m / ‖m‖ with m = Σ αⱼ vⱼ. Where the values cancel, the most attended one."""
    return normalize(values.average(values.states), fallback=_first_longest(_scaled(values)))


def spectrum(values: Ensemble) -> Array:
    """The min(m, d) largest eigenvalues of ρ = Σ αⱼ |vⱼ⟩⟨vⱼ|, in falling order."""
    return namespace(*values).linalg.svdvals(_scaled(values)) ** 2


def top_eigenvector(values: Ensemble, *, gram: Array | None = None) -> Array:
    """ρ's top eigenvector in the centroid gauge: ψ = Πm / ‖Πm‖.

    Π projects on the top eigenspace and m = Σ αⱼ vⱼ, which fixes the phase and settles ties.
    Where Πm = 0, the first value with the largest αⱼ‖Πvⱼ‖² takes the place of m.
    `gram` supplies a measured ⟨vᵢ|vⱼ⟩. Shapes: weights (..., m), states (..., m, d) to (..., d).

    >>> import numpy as np
    >>> top_eigenvector(Ensemble(np.array([0.5, 0.5]), np.eye(2))).round(4)
    array([0.7071, 0.7071])
    """
    basis = _top_eigenspace(values, gram)
    coordinates = overlaps(basis, values.states).swapaxes(-1, -2)
    chosen = centroid(Ensemble(values.weights, coordinates))
    return normalize((chosen[..., None, :] @ basis)[..., 0, :])


def paper_gauge(states: Array) -> Array:
    """The states turned so that component 0 is real and negative, which the paper's table needs."""
    return -states * normalize(states[..., :1], fallback=-1).conj()


def _top_eigenspace(values: Ensemble, gram: Array | None) -> Array:
    """Rows that span the top eigenspace, among rows of zeros."""
    xp = namespace(*values)
    scaled = _scaled(values)
    words, dimension = scaled.shape[-2:]
    # ρ and the weighted Gram matrix share their spectrum, so take the smaller of the two.
    if gram is None and dimension < words:
        eigenvalues, vectors = xp.linalg.eigh(scaled.swapaxes(-1, -2) @ scaled.conj())
        rows = vectors.swapaxes(-1, -2)
    else:
        gram = overlaps(values.states, values.states) if gram is None else gram
        roots = xp.sqrt(values.weights)
        eigenvalues, vectors = xp.linalg.eigh(roots[..., :, None] * gram * roots[..., None, :])
        rows = normalize(vectors.swapaxes(-1, -2) @ scaled)
    return xp.where(_is_largest(eigenvalues)[..., None], rows, 0)


def _scaled(values: Ensemble) -> Array:
    return namespace(*values).sqrt(values.weights)[..., None] * values.states


def _is_largest(numbers: Array) -> Array:
    """Marks the largest number and all that tie with it, whatever the rounding."""
    largest = namespace(numbers).max(numbers, axis=-1, keepdims=True)
    return numbers >= largest - abs(largest) * rounding(numbers)


def _first_longest(rows: Array) -> Array:
    xp = namespace(rows)
    first = xp.argmax(_is_largest(xp.sum(squared(rows), axis=-1)), axis=-1)
    return normalize(xp.take_along_axis(rows, first[..., None, None], axis=-2)[..., 0, :])
