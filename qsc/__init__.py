"""Quantum language models on Qiskit.

`pilot`, `validate`, `predict` and `draw` are the commands of the same names. Everything is
imported on first use, so `import qsc` is quick and changes no global setting.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from qsc.backends import JobError as JobError
    from qsc.data import load_vectors as load_vectors
    from qsc.maths import InputError as InputError
    from qsc.models.qsc.forward import forward as forward
    from qsc.models.qsc.model import QSC as QSC
    from qsc.models.qsc.model import Head as Head
    from qsc.models.qsc.model import Layer as Layer
    from qsc.models.qsc.pilot import pilot as pilot
    from qsc.models.qsc.pilot import pilot_vectors as pilot_vectors
    from qsc.models.qsc.predicting import predict as predict
    from qsc.models.qsc.prediction import Prediction as Prediction
    from qsc.models.qsc.sentence import Sentence as Sentence
    from qsc.models.qsc.validation import validate as validate
    from qsc.plots import draw as draw

_SUBPACKAGES = ("backends", "circuits", "data", "engines", "maths", "models", "plots", "runs")
_HOMES = {
    "Head": "models.qsc.model",
    "InputError": "maths",
    "JobError": "backends",
    "Layer": "models.qsc.model",
    "Prediction": "models.qsc.prediction",
    "QSC": "models.qsc.model",
    "Sentence": "models.qsc.sentence",
    "draw": "plots",
    "forward": "models.qsc.forward",
    "load_vectors": "data",
    "pilot": "models.qsc.pilot",
    "pilot_vectors": "models.qsc.pilot",
    "predict": "models.qsc.predicting",
    "validate": "models.qsc.validation",
}

__all__ = [*_HOMES, *_SUBPACKAGES]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return importlib.import_module(f"qsc.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"qsc.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'qsc' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
