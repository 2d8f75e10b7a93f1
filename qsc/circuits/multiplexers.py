"""Multiplexers: one gate on a target qubit for each value of the control qubits.

They follow Bergholm, Vartiainen, Möttönen and Salomaa, Phys. Rev. A 71, 052330 (2005).
The gate pattern depends on the register alone, so a batch of values shares one template.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from qsc.maths.arrays import Array, squared


def gray_control(controls: Sequence[int], step: int) -> int:
    """The control whose bit the Gray code flips at `step`, which counts from 1."""
    return controls[min((step & -step).bit_length(), len(controls)) - 1]


def rotation_angles(wanted: Array) -> Array:
    """The angles for `append_rotations` that turn by wanted[..., c] at control value c."""
    size = wanted.shape[-1]
    walsh = wanted
    for _ in range(size.bit_length() - 1):
        even, odd = walsh[..., ::2], walsh[..., 1::2]
        walsh = np.concatenate([even + odd, even - odd], axis=-1) / 2
    index = np.arange(size)
    return walsh[..., index ^ (index >> 1)]


def append_rotations(
    circuit: QuantumCircuit, axis: str, angles: Iterable[Any], controls: Sequence[int], target: int
) -> None:
    """A multiplexed "ry" or "rz", with 2^k CX gates for k controls."""
    for step, angle in enumerate(angles, start=1):
        getattr(circuit, axis)(angle, target)
        if controls:
            circuit.cx(gray_control(controls, step), target)


def split_multiplexer(blocks: Array) -> tuple[Array, Array]:
    """Gates that, with a CZ between neighbours, apply each block up to a diagonal.

    For blocks (..., 2^k, 2, 2) it returns the gates in time order, and diagonals (..., 2^k, 2)
    such that control value c gets diag(diagonals[c]) @ blocks[c].
    """
    if blocks.shape[-3] == 1:
        return _nearest_unitary(blocks), np.ones(blocks.shape[:-1], dtype=complex)
    off, on = np.split(_nearest_unitary(blocks), 2, axis=-3)
    # Phases that make off @ on† a reflection W Z W†; then on = W Z V, and phases · off = W V.
    ratio = _product(off, dagger(on))
    upper = np.exp(-1j * np.angle(ratio[..., 0, 0]))
    phases = np.stack([upper, -(upper * determinant(ratio)).conj()], axis=-1)
    reflection = phases[..., None] * ratio
    later = unitary_from_column(1 + reflection[..., 0, 0], reflection[..., 1, 0])
    earlier = _product(dagger(later), phases[..., None] * off)

    early_gates, carried = split_multiplexer(earlier)
    late_gates, diagonals = split_multiplexer(later * carried.conj()[..., None, :])
    return (
        np.concatenate([early_gates, late_gates], axis=-3),
        np.concatenate([diagonals * phases, diagonals], axis=-2),
    )


def unitary_from_column(top: Array, bottom: Array) -> Array:
    """The SU(2) matrices whose first column points along (top, bottom); the identity for 0."""
    length = np.sqrt(squared(top) + squared(bottom))
    empty = length < 1e-150
    length = np.where(empty, 1, length)
    top, bottom = np.where(empty, 1, top / length), bottom / length
    return np.stack([top, -bottom.conj(), bottom, top.conj()], axis=-1).reshape(*top.shape, 2, 2)


def euler_angles(gates: Array) -> tuple[Array, Array]:
    """(θ, φ, λ) along a last axis, and the phase δ, such that gate = e^{iδ} U(θ, φ, λ)."""
    common = np.angle(determinant(gates)) / 2
    top, bottom = gates[..., 0, 0], gates[..., 1, 0]
    phase, lower = np.angle(top), np.angle(bottom)
    theta = 2 * np.arctan2(abs(bottom), abs(top))
    return wrap(np.stack([theta, lower - phase, 2 * common - phase - lower], axis=-1)), phase


def wrap(angles: Array) -> Array:
    """The same angles, within (−π, π]."""
    return np.pi - (np.pi - angles) % (2 * np.pi)


def dagger(gates: Array) -> Array:
    return gates.conj().swapaxes(-1, -2)


def determinant(gates: Array) -> Array:
    return gates[..., 0, 0] * gates[..., 1, 1] - gates[..., 0, 1] * gates[..., 1, 0]


def _product(a: Array, b: Array) -> Array:
    """a @ b, which would call BLAS once for each 2 × 2 matrix."""
    return a[..., :1] * b[..., :1, :] + a[..., 1:] * b[..., 1:, :]


def _nearest_unitary(gates: Array) -> Array:
    """Rebuild each gate from its first column, as the recursion would amplify any drift."""
    rebuilt = unitary_from_column(gates[..., 0, 0], gates[..., 1, 0])
    rebuilt[..., 1] *= np.sign(determinant(gates))[..., None]
    return rebuilt
