"""Drawings and plots. Matplotlib is imported only once a picture is asked for."""

from qsc.plots.circuits import draw
from qsc.plots.probabilities import plot_probabilities

__all__ = ["draw", "plot_probabilities"]
