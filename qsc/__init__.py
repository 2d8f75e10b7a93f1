"""Quantum language models on Qiskit.

Each command is a function of the same name, such as `pilot`, `train` or `predict`. Everything
is imported on first use, so `import qsc` is quick and changes no global setting.
"""

import importlib
from typing import TYPE_CHECKING, Any

from qsc.version import VERSION

__version__ = VERSION

if TYPE_CHECKING:
    from qsc.backends import JobError as JobError
    from qsc.data import load_vectors as load_vectors
    from qsc.data.datasets import Dataset as Dataset
    from qsc.data.synthetic_recall import synthetic_study as synthetic_study
    from qsc.data.trials import Trials as Trials
    from qsc.maths import InputError as InputError
    from qsc.models.files import load_model as load_model
    from qsc.models.measuring import measure as measure
    from qsc.models.order.ordering import order as order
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
    from qsc.models.qsda.probe import ErrorProbe as ErrorProbe
    from qsc.models.qsda.probe import train_probe as train_probe
    from qsc.models.recall.analysis import recall as recall
    from qsc.models.recall.estimator import RecallMPS as RecallMPS
    from qsc.models.recall.model import RecallModel as RecallModel
    from qsc.models.tensor_brain.brain import TensorBrain as TensorBrain
    from qsc.models.tensor_brain.fitting import train_brain as train_brain
    from qsc.models.tensor_brain.sensitivity import order_sensitivity as order_sensitivity
    from qsc.models.text.estimators import QSCClassifier as QSCClassifier
    from qsc.models.text.estimators import QSCDisambiguator as QSCDisambiguator
    from qsc.models.text.estimators import QSCLanguageModel as QSCLanguageModel
    from qsc.models.text.estimators import QSDAClassifier as QSDAClassifier
    from qsc.models.text.estimators import QSDADisambiguator as QSDADisambiguator
    from qsc.models.text.evaluating import evaluate as evaluate
    from qsc.models.text.finetuning import finetune as finetune
    from qsc.models.text.fitting import train as train
    from qsc.models.text.sampling import sample as sample
    from qsc.models.text.sweeping import sweep as sweep
    from qsc.models.text.trained import TrainedModel as TrainedModel
    from qsc.plots import draw as draw

_SUBPACKAGES = (
    "backends",
    "circuits",
    "data",
    "engines",
    "maths",
    "measurements",
    "models",
    "plots",
    "runs",
    "training",
)
_HOMES = {
    "Dataset": "data.datasets",
    "ErrorProbe": "models.qsda.probe",
    "Head": "models.qsc.model",
    "InputError": "maths",
    "JobError": "backends",
    "Layer": "models.qsc.model",
    "Prediction": "models.qsc.prediction",
    "QSC": "models.qsc.model",
    "QSCClassifier": "models.text.estimators",
    "QSCDisambiguator": "models.text.estimators",
    "QSCLanguageModel": "models.text.estimators",
    "QSDAClassifier": "models.text.estimators",
    "QSDADisambiguator": "models.text.estimators",
    "RecallMPS": "models.recall.estimator",
    "RecallModel": "models.recall.model",
    "Sentence": "models.qsc.sentence",
    "TensorBrain": "models.tensor_brain.brain",
    "TrainedModel": "models.text.trained",
    "Trials": "data.trials",
    "draw": "plots",
    "evaluate": "models.text.evaluating",
    "finetune": "models.text.finetuning",
    "forward": "models.qsc.forward",
    "load_model": "models.files",
    "load_vectors": "data",
    "measure": "models.measuring",
    "order": "models.order.ordering",
    "order_sensitivity": "models.tensor_brain.sensitivity",
    "pilot": "models.qsc.pilot",
    "pilot_vectors": "models.qsc.pilot",
    "predict": "models.qsc.predicting",
    "recall": "models.recall.analysis",
    "sample": "models.text.sampling",
    "sweep": "models.text.sweeping",
    "synthetic_study": "data.synthetic_recall",
    "train": "models.text.fitting",
    "train_brain": "models.tensor_brain.fitting",
    "train_probe": "models.qsda.probe",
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
