"""The paper's Figure 1: a signed sum made by fixed gates."""

from qsc.maths.arrays import Array


def cancellation_amplitude(x: Array) -> Array:
    """(x₁ + x₂ − x₃) / √8, the amplitude of |000⟩ for a unit vector x (eq. 14)."""
    return (x[..., 0] + x[..., 1] - x[..., 2]) / 8**0.5
