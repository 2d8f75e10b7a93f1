"""The measurements of Tresp et al.: quantum, probabilistic and neural, behind one interface.

Equation and algorithm numbers in this package refer to that paper.
"""

from qsc.measurements.interface import Grouped, Measurement, Sample, Step
from qsc.measurements.interference import Disjunction, disjunction
from qsc.measurements.neural import GenerativeRNN, NeuralHBPOVM, NeuralHMM, NeuralPVM
from qsc.measurements.probabilistic import (
    GenerativeHMM,
    MarkovEvolution,
    ProbabilisticHBPOVM,
    ProbabilisticPVM,
    sinkhorn,
    unitary_stochastic,
)
from qsc.measurements.probits import ProbitNetwork
from qsc.measurements.quantum import HBPOVM, POVM, PVM, Evolution, density_matrix, mixed
from qsc.measurements.sequences import follow, joint, simulate

__all__ = [
    "HBPOVM",
    "POVM",
    "PVM",
    "Disjunction",
    "Evolution",
    "GenerativeHMM",
    "GenerativeRNN",
    "Grouped",
    "MarkovEvolution",
    "Measurement",
    "NeuralHBPOVM",
    "NeuralHMM",
    "NeuralPVM",
    "ProbabilisticHBPOVM",
    "ProbabilisticPVM",
    "ProbitNetwork",
    "Sample",
    "Step",
    "density_matrix",
    "disjunction",
    "follow",
    "joint",
    "mixed",
    "simulate",
    "sinkhorn",
    "unitary_stochastic",
]
