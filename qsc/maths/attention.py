"""Attention as a partition function, and its bridge to the Born rule (section 6)."""

from qsc.maths.arrays import Array, constant, namespace, shares


def semantic_energies(overlaps: Array, dimension: int) -> Array:
    """Eⱼ = −Re⟨q|kⱼ⟩ / √d (eq. 27)."""
    return -overlaps.real / dimension**0.5


def born_probabilities(
    energies: Array, beta: Array, *, mask: Array = True, potential: Array = 0
) -> Array:
    """P(0) of each attention qubit: e^{−β(Eⱼ + C)}, with the shift C that makes the largest 1.

    Any shift gives the same weights, and this one gives the least shot noise. The qubit's
    amplitude is the square root, so the weights are the softmax at β itself. The paper's
    amplitude (eq. 22) is this function at 2β. Words outside `mask` get 0, and `potential` is
    added to the exponent.
    """
    xp = namespace(energies, beta, mask, potential)
    logits = xp.where(mask, potential - beta * energies, -xp.inf)
    return xp.exp(logits - constant(xp.max(logits, axis=-1, keepdims=True)))


def boltzmann_weights(energies: Array, beta: Array, *, mask: Array = True) -> Array:
    """αⱼ = e^{−βEⱼ} / Z, along the last axis (eq. 21).

    >>> import numpy as np
    >>> boltzmann_weights(np.array([0.0, np.log(3)]), 1.0)
    array([0.75, 0.25])
    """
    return shares(born_probabilities(energies, beta, mask=mask))
