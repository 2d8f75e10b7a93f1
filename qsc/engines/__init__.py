"""Engines run a forward pass: on arrays, or as circuits on a backend."""

from qsc.engines.circuit import CircuitEngine, Cost, Round
from qsc.engines.exact import ExactEngine
from qsc.engines.protocol import Engine, Segment, Step

__all__ = ["CircuitEngine", "Cost", "Engine", "ExactEngine", "Round", "Segment", "Step"]
