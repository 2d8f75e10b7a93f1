"""Engines run a forward pass: on arrays, or as circuits on a backend."""

import importlib
from typing import TYPE_CHECKING, Any

from qsc.engines.exact import ExactEngine
from qsc.engines.protocol import Engine, Segment, Step

if TYPE_CHECKING:
    from qsc.engines.circuit import CircuitEngine, Cost, Round

__all__ = ["CircuitEngine", "Cost", "Engine", "ExactEngine", "Round", "Segment", "Step"]


def __getattr__(name: str) -> Any:
    """The circuit engine imports Qiskit, which training does not need."""
    if name not in __all__:
        raise AttributeError(f"module 'qsc.engines' has no attribute {name!r}")
    return getattr(importlib.import_module("qsc.engines.circuit"), name)
