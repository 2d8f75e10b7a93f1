"""Calling Numba code from inside a JAX program, through XLA's foreign function interface.

A Python callback would copy its arrays, and keep the program out of the compilation cache.
The offsets are those of xla/ffi/api/c_api.h at version 0.3, in 64-bit words.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import jax
import numba
import numpy as np
from numba import types

from qsc.kernels.lanes import LANES, compiled, intrinsic
from qsc.maths.arrays import Array

INPUTS, OUTPUTS = 9, 14
_EXTENSION, _METADATA, _VERSION, _DATA, _DIMENSIONS = 1, 3, 3, 3, 5
_MINOR_VERSION, _MOST_WORDS = 3, 32


@intrinsic
def _pointer(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return builder.inttoptr(given[0], context.get_value_type(signature.return_type))

    return types.voidptr(types.int64), emit


@compiled
def words(address: int) -> Array:
    return numba.carray(_pointer(address), _MOST_WORDS, np.int64)


@compiled
def is_handshake(frame: int) -> bool:
    """XLA first calls a handler only to ask for its version, which this answers."""
    extension = words(frame)[_EXTENSION]
    if extension:
        words(words(extension)[_METADATA])[_VERSION] = _MINOR_VERSION << 32
    return extension != 0


@compiled
def floats(frame: int, side: int, index: int) -> Array:
    """One of the call's `INPUTS` or `OUTPUTS`, flat. It has two axes, and may be complex."""
    buffer = words(words(words(frame)[side])[index])
    shape, is_complex = words(buffer[_DIMENSIONS]), buffer[2] & 0xFF == 15
    return numba.carray(_pointer(buffer[_DATA]), shape[0] * shape[1] << is_complex, np.float32)


@compiled
def integers(frame: int, index: int) -> Array:
    """One of the call's inputs, with its two axes."""
    buffer = words(words(words(frame)[INPUTS])[index])
    shape = words(buffer[_DIMENSIONS])
    return numba.carray(_pointer(buffer[_DATA]), (shape[0], shape[1]), np.int32)


@compiled
def own_row(frame: int, index: int, share: int) -> Array:
    """A share's row of an output."""
    rows = floats(frame, OUTPUTS, index)
    return rows[len(rows) // share_count(frame) * share :][: len(rows) // share_count(frame)]


@compiled
def share_count(frame: int) -> int:
    """The rows of the scratch, which is every kernel's third output."""
    return words(words(words(words(frame)[OUTPUTS])[2])[_DIMENSIONS])[0]


def call(handler: Callable[[int], int], outputs: Any, *inputs: Array) -> Any:
    """`outputs` are pairs of a shape and a type."""
    name, _ = _registered(handler)
    shapes = [jax.ShapeDtypeStruct(*output) for output in outputs]
    return jax.ffi.ffi_call(name, shapes, vmap_method="sequential")(*inputs)


@cache
def _registered(handler: Callable[[int], int]) -> tuple[str, Any]:
    """Compiled at first use, and kept on disk. The cache also keeps the code alive."""
    function = numba.cfunc(types.int64(types.int64), cache=True, error_model="numpy")(handler)
    name = f"{handler.__module__}.{LANES}"
    jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(function.ctypes), platform="cpu")
    return name, function
