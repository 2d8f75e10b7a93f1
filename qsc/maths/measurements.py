"""The output POVM (section 10), and the Kraus operators of the HB-POVM."""

from numpy.typing import ArrayLike

from qsc.maths.arrays import Array, join, namespace
from qsc.maths.checks import unitary_matrix
from qsc.maths.overlaps import fidelities


def frame_bound(candidates: Array) -> Array:
    """λ_max of Σ |wⱼ⟩⟨wⱼ| for candidates (K, d): the least scale that leaves room for a POVM."""
    return namespace(candidates).linalg.norm(candidates, ord=2) ** 2


def povm_elements(candidates: Array) -> Array:
    """Eⱼ = |wⱼ⟩⟨wⱼ| / λ_max, then the reject element 1 − Σ Eⱼ. Shapes: (K, d) to (K + 1, d, d)."""
    xp = namespace(candidates)
    elements = candidates[:, :, None] * candidates.conj()[:, None, :] / frame_bound(candidates)
    reject = xp.eye(candidates.shape[-1]) - xp.sum(elements, axis=0)
    return xp.concatenate([elements, reject[None]])


def povm_probabilities(states: Array, candidates: Array) -> Array:
    """⟨ψ|Eⱼ|ψ⟩ for each candidate, then for reject. Shapes: (..., d), (K, d) to (..., K + 1).

    Postselecting on "not rejected" gives the paper's renormalised overlaps.

    >>> import numpy as np
    >>> povm_probabilities(np.array([0.6, 0.8]), np.array([[1.0, 0.0]]))
    array([0.36, 0.64])
    """
    xp = namespace(states, candidates)
    accepted = fidelities(states[..., None, :], candidates)[..., 0, :] / frame_bound(candidates)
    return join([accepted, xp.maximum(1 - xp.sum(accepted, axis=-1, keepdims=True), 0)], axis=-1)


def hb_kraus_diagonals(unitary: ArrayLike) -> Array:
    """Row k is the diagonal of the HB-POVM's Kraus operator diag(uₖ), uₖ being column k of U."""
    return unitary_matrix("unitary", unitary).T
