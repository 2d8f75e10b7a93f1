"""A pure state mixed with white noise, ρ = (1 − p)|ψ⟩⟨ψ| + p·1/d, as in Shukla's QSDA."""

from qsc.maths.arrays import Array, namespace, squared
from qsc.maths.overlaps import fidelities


def mixed_spectrum(mixing: Array, dimension: int) -> tuple[Array, Array]:
    """ρ's eigenvalue along ψ, and the one that it has d − 1 times."""
    return 1 - mixing + mixing / dimension, mixing / dimension


def mixed_entropy(mixing: Array, dimension: int) -> Array:
    """The von Neumann entropy in nats, from p alone.

    >>> import numpy as np
    >>> np.exp(mixed_entropy(np.array([0.0, 1.0]), 4))
    array([1., 4.])
    """
    xp, (top, other) = namespace(mixing), mixed_spectrum(mixing, dimension)
    return -top * xp.log(top) - (dimension - 1) * other * xp.log(xp.where(other > 0, other, 1))


def mixed_fidelities(states: Array, mixing: Array, candidates: Array) -> Array:
    """⟨w|ρ|w⟩ for unit candidates. Shapes: (..., k, d), (..., k), (K, d) to (..., k, K)."""
    white = namespace(states).mean(squared(states), axis=-1, keepdims=True)  # 0 for padding
    return (1 - mixing[..., None]) * fidelities(states, candidates) + mixing[..., None] * white


def coherences(
    with_premises: Array, with_conclusions: Array, premises: Array, conclusions: Array
) -> Array:
    """Re ⟨ψ|pₛ⟩⟨pₛ|cₛ⟩⟨cₛ|ψ⟩, from the overlaps ⟨ψ|pₛ⟩ and ⟨ψ|cₛ⟩ (..., S) and the pairs (S, d)."""
    links = namespace(premises).sum(premises.conj() * conclusions, axis=-1)
    return (with_premises * links * with_conclusions.conj()).real
