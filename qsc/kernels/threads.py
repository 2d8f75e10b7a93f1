"""Sharing one call of a kernel among XLA's threads. XLA itself runs such calls one at a time.

A handler is entered by XLA with a call frame, and by each helper with a job. All take shares
until none is left, so the caller waits only for work that has begun, and never for a busy pool.
"""

import os
from typing import Any

from llvmlite import ir
from numba import types

from qsc.kernels.calls import is_handshake, share_count, words
from qsc.kernels.lanes import LANES, compiled, intrinsic

_LEAST_WORK_A_CORE = 2**20
_API, _CONTEXT, _SCHEDULE = 2, 3, 17
# A job's words. The first is 0, where a frame has its size, and the last five are XLA's request.
FRAME, COUNT, _TAKEN, _DONE, _USERS, _REQUEST = range(1, 7)

_WORD = ir.IntType(64)
_malloc: Any = types.ExternalFunction("malloc", types.int64(types.int64))
_free: Any = types.ExternalFunction("free", types.void(types.int64))


def shares(rows: int, work_a_row: int) -> int:
    """How many cores the rows are worth. A kernel's scratch has a row for each."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min(cores or 1, rows // LANES, rows * work_a_row // _LEAST_WORK_A_CORE))


@intrinsic
def own_address(_: Any) -> Any:
    """The C entry point of the handler that calls this."""

    def emit(_: Any, builder: Any, __: Any, ___: Any) -> Any:
        kind, name = ir.FunctionType(_WORD, [_WORD]), f"cfunc.{builder.function.name}"
        return builder.ptrtoint(ir.Function(builder.module, kind, name), _WORD)

    return types.int64(), emit


@intrinsic
def _invoke(_: Any, function: Any, argument: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, given: Any) -> Any:
        pointer = builder.inttoptr(given[0], ir.FunctionType(_WORD, [_WORD]).as_pointer())
        return builder.call(pointer, [given[1]])

    return types.int64(types.int64, types.int64), emit


@intrinsic
def _add(_: Any, job: Any, word: Any, amount: Any) -> Any:
    """Atomically. It returns the value before."""

    def emit(_: Any, builder: Any, __: Any, given: Any) -> Any:
        pointer = builder.gep(builder.inttoptr(given[0], _WORD.as_pointer()), [given[1]])
        return builder.atomic_rmw("add", pointer, given[2], "seq_cst")

    return types.int64(types.int64, types.int64, types.int64), emit


@compiled
def join(entry: int, handler: int) -> int:
    """The job. The caller makes it and asks for helpers. A handshake has no shares."""
    if not words(entry)[0]:
        return entry
    job, count = _malloc(8 * (_REQUEST + 5)), 0 if is_handshake(entry) else share_count(entry)
    own = words(job)
    own[0] = own[_TAKEN] = own[_DONE] = 0
    own[FRAME], own[COUNT], own[_USERS] = entry, count, max(count, 1)
    for at, value in enumerate((40, 0, words(entry)[_CONTEXT], handler, job)):
        own[_REQUEST + at] = value
    for _ in range(1, count):
        if _invoke(words(words(entry)[_API])[_SCHEDULE], job + 8 * _REQUEST):
            _add(job, _USERS, -1)  # refused, so the caller will take that share too
    return job


@compiled
def take(job: int) -> int:
    """A share that nobody has, or −1."""
    share = _add(job, _TAKEN, 1)
    return share if share < words(job)[COUNT] else -1


@compiled
def finish(job: int) -> int:
    """Report a share as done, and take another."""
    _add(job, _DONE, 1)
    return take(job)


@compiled
def rows_of(job: int, share: int, rows: int) -> range:
    """The first row of each of this share's tiles."""
    tiles, count = rows // LANES, words(job)[COUNT]
    return range(tiles * share // count * LANES, tiles * (share + 1) // count * LANES, LANES)


@compiled
def leave(job: int, entry: int) -> int:
    """A helper may start after the call has returned, so the last to leave frees the job."""
    while entry != job and _add(job, _DONE, 0) < words(job)[COUNT]:
        pass
    if _add(job, _USERS, -1) == 1:
        _free(job)
    return 0
