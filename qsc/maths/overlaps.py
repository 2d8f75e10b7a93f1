"""Overlaps between states, and the outcome probabilities of the circuits that measure them."""

import math

import numpy as np

from qsc.maths.arrays import Array, as_real, join, namespace, squared


def overlaps(a: Array, b: Array) -> Array:
    """⟨aᵢ|bⱼ⟩ for every pair. Shapes: (..., i, d) and (..., j, d) to (..., i, j)."""
    columns = b.swapaxes(-1, -2)
    if a.dtype.kind == "c" and b.dtype.kind == "f":
        # Two real products spare a complex copy of b, which may be a whole vocabulary.
        return a.real @ columns - 1j * (a.imag @ columns)
    return a.conj() @ columns


def gram_matrix(states: Array) -> Array:
    """`overlaps` of the states (..., m, d) with themselves, from one real product."""
    if states.dtype.kind != "c":
        return overlaps(states, states)
    parts, m = join([states.real, states.imag], axis=-2), states.shape[-2]
    blocks = parts @ parts.swapaxes(-1, -2)
    real, imag = (
        blocks[..., :m, :m] + blocks[..., m:, m:],
        blocks[..., :m, m:] - blocks[..., m:, :m],
    )
    return real + 1j * imag


def real_overlaps(a: Array, b: Array) -> Array:
    """Re⟨aᵢ|bⱼ⟩, for half the work of `overlaps`."""
    a, b = (as_real(a), as_real(b)) if a.dtype.kind == b.dtype.kind == "c" else (a.real, b.real)
    return a @ b.swapaxes(-1, -2)


def fidelities(a: Array, b: Array) -> Array:
    """|⟨aᵢ|bⱼ⟩|² for every pair: what swap tests and compute-uncompute measure."""
    return squared(overlaps(a, b))


def amplitude_outcomes(states: Array) -> Array:
    """The outcome probabilities of the amplitude read-out: (..., d) to (..., 2d).

    The state meets the uniform reference 1/√d, so outcome k has probability
    |1/√d + ψₖ|² / 4 and outcome d + k has |1/√d − ψₖ|² / 4.
    """
    reference = states.shape[-1] ** -0.5
    return join([squared(reference + states), squared(reference - states)], axis=-1) / 4


def amplitudes_from_outcomes(frequencies: Array) -> Array:
    """Re ψₖ = √d · (P(k) − P(d + k)), which inverts `amplitude_outcomes`."""
    plus, minus = namespace(frequencies).split(frequencies, 2, axis=-1)
    return (plus - minus) * plus.shape[-1] ** 0.5


def fidelity_from_bell_outcomes(frequencies: Array) -> Array:
    """|⟨a|b⟩|² from a destructive swap test: each pair of qubits that reads 11 flips the sign."""
    outcomes = np.arange(frequencies.shape[-1])
    b_bits, a_bits = np.divmod(outcomes, math.isqrt(len(outcomes)))
    return frequencies @ (-1.0) ** np.bitwise_count(a_bits & b_bits)
