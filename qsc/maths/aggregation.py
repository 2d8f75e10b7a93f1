"""From attended values to one state: the centroid, or ρ's top eigenvector (section 6.3).

The third aggregate, `mixed`, is the `Ensemble` itself.
"""

import numpy as np

from qsc.maths.arrays import Array, constant, namespace, root, rounding, squared
from qsc.maths.overlaps import overlaps
from qsc.maths.states import Ensemble, normalize


def centroid(values: Ensemble) -> Array:
    """m / ‖m‖ with m = Σ αⱼ vⱼ. Where the values cancel, the most attended one."""
    return normalize(values.average(values.states), fallback=_most_attended(values))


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
    return normalize(Ensemble(chosen, basis).average(basis))


def paper_gauge(states: Array) -> Array:
    """The states turned so that component 0 is real and negative, which the paper's table needs."""
    return -states * normalize(states[..., :1], fallback=-1).conj()


def _top_eigenspace(values: Ensemble, gram: Array | None) -> Array:
    """Rows that span the top eigenspace, among rows of zeros."""
    scaled = _scaled(values)
    words, dimension = scaled.shape[-2:]
    # ρ and the weighted Gram matrix share their spectrum, so take the smaller of the two.
    if gram is None and dimension < words:
        return _top_rows(scaled.swapaxes(-1, -2) @ scaled.conj())
    gram = overlaps(values.states, values.states) if gram is None else gram
    roots = root(values.weights)
    return normalize(_top_rows(roots[..., :, None] * gram * roots[..., None, :]) @ scaled)


def _top_rows(matrix: Array) -> Array:
    """A Hermitian matrix's top eigenvectors as rows, with zeros in place of the others."""
    xp = namespace(matrix)
    eigenvalues, vectors = xp.linalg.eigh(constant(matrix))
    top = _is_largest(eigenvalues)[..., None, :]
    columns = xp.where(top, vectors, 0)
    if xp is not np:
        # `eigh`'s own gradient divides by every gap, and padding or repeats make gaps of 0.
        # This term is 0, and has the top space's derivative, which needs only the gaps below it.
        gaps = xp.where(top, xp.inf, eigenvalues[..., None, -1:] - eigenvalues[..., None, :])
        change = vectors.conj().swapaxes(-1, -2) @ (matrix - constant(matrix)) @ columns
        columns += (vectors * (1 / gaps)) @ change
    return columns.swapaxes(-1, -2)


def _scaled(values: Ensemble) -> Array:
    return root(values.weights)[..., None] * values.states


def _is_largest(numbers: Array) -> Array:
    """Marks the largest number and all that tie with it, whatever the rounding."""
    largest = namespace(numbers).max(numbers, axis=-1, keepdims=True)
    return numbers >= largest - abs(largest) * rounding(numbers)


def _most_attended(values: Ensemble) -> Array:
    xp = namespace(*values)
    weights, states = map(constant, values)
    first = xp.argmax(_is_largest(weights * xp.sum(squared(states), axis=-1)), axis=-1)
    chosen = xp.arange(states.shape[-2]) == first[..., None]
    return normalize(Ensemble(chosen.astype(weights.dtype), states).average(states))
