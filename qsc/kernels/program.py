"""Gates rearranged for the kernel: layers of RY, between moves and turns of the amplitudes."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from qsc.maths.ansatz import Gate
from qsc.maths.arrays import Array

NO_GATE = -1


class Program(NamedTuple):
    """Move 0, RY layer 0, move 1, …, and a last move.

    - `rotations` (layers, qubits): each RY's slot among the angles.
    - `moves` (layers + 1, d): where each amplitude goes, with ~place for a change of sign.
    - `turns` (gates, 3): each RZ's or RZZ's move and slot, and the bits whose parity it acts on.
    """

    rotations: Array
    moves: Array
    turns: Array


@lru_cache(maxsize=64)
def arrange(gates: Sequence[Gate], qubits: int) -> Program:
    """Each gate goes in the first place of its kind after the last gates on its qubits."""
    levels = [0] * qubits
    placed: list[tuple[int, Any]] = []
    for gate in gates:
        level = max(levels[qubit] for qubit in gate.qubits)
        level = level + 1 | 1 if gate.name == "ry" else level + level % 2
        placed.append((level, gate))
        for qubit in gate.qubits:
            levels[qubit] = level
    layers = (max(levels) + 1) // 2
    rotations = np.full((layers, qubits), NO_GATE, np.int32)
    places = np.tile(np.arange(2**qubits, dtype=np.int32), (layers + 1, 1))
    negated, turns = np.zeros_like(places), [(0, NO_GATE, 0)]
    for level, (name, (first, *others), slot) in placed:
        place, last = places[level // 2], [first, *others][-1]
        if name == "ry":
            rotations[level // 2, first] = slot
        elif name == "cx":
            place ^= (place >> first & 1) << last
        elif name == "cz":
            negated[level // 2] ^= place >> first & place >> last & 1
        else:  # CX gates are linear on the bits, so the basis states give the whole parity
            images = place[1 << np.arange(qubits)]
            odd = (images >> first ^ (images >> last if others else 0)) & 1
            turns.append((level // 2, slot, odd @ (1 << np.arange(qubits))))
    return Program(rotations, places ^ -negated, np.array(turns, np.int32))
