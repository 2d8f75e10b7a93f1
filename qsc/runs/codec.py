"""Stored values: compressed JSON, with arrays as .npy and circuits as QPY. Nothing is pickled."""

import base64
import inspect
import io
import json
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, qpy
from qiskit.exceptions import QiskitError

from qsc.maths.checks import InputError


def dumps(value: Any, types: Iterable[type] = ()) -> bytes:
    """An object of one of the `types` is stored as its class's name and constructor arguments."""
    return zlib.compress(json.dumps(_plain(value, set(types))).encode())


def loads(data: bytes, types: Iterable[type] = ()) -> Any:
    """The inverse of `dumps`. It builds no class but the `types`."""
    try:
        return _built(json.loads(zlib.decompress(data)), {kind.__name__: kind for kind in types})
    except (zlib.error, ValueError, KeyError, TypeError, EOFError, QiskitError) as error:
        raise InputError(f"A stored run is damaged or is from a newer qsc: {error!r}.") from None


def _plain(value: Any, types: set[type]) -> Any:
    if type(value) in types:
        names = inspect.signature(type(value)).parameters
        return {type(value).__name__: {n: _plain(getattr(value, n), types) for n in names}}
    if isinstance(value, Mapping):
        return {"dict": {key: _plain(item, types) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        items = [_plain(item, types) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    file = io.BytesIO()
    if is_circuit := isinstance(value, QuantumCircuit):
        qpy.dump(value, file)
    else:
        np.save(file, np.asarray(value), allow_pickle=False)
    return {"qpy" if is_circuit else "npy": base64.b64encode(file.getvalue()).decode()}


def _built(value: Any, types: dict[str, type]) -> Any:
    if isinstance(value, list):
        return [_built(item, types) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "tuple":
        return tuple(_built(content, types))
    if kind in ("qpy", "npy"):
        file = io.BytesIO(base64.b64decode(content))
        return qpy.load(file)[0] if kind == "qpy" else np.load(file, allow_pickle=False)
    fields = {name: _built(item, types) for name, item in content.items()}
    return fields if kind == "dict" else types[kind](**fields)
