"""What an architecture offers to training and prediction, and how one is picked."""

from typing import Protocol

import numpy as np

from qsc.maths.arrays import Array
from qsc.models.qsc.network import QSCNetwork
from qsc.models.qsda.network import QSDANetwork
from qsc.models.text.recipe import Recipe
from qsc.models.transformer import Transformer
from qsc.training.progress import Params


class Network(Protocol):
    """It runs on NumPy or JAX. Its "candidates" and "bias" have a row for each class.

    Parameters with "angles" in their names set gates. The host applies all the others.
    """

    @property
    def width(self) -> int:
        """The numbers in a word's embedding."""

    def initial(self, rng: np.random.Generator, classes: int) -> Params: ...

    def logits(
        self, params: Params, embedded: Array, present: Array, positions: Array, last: int | None
    ) -> Array:
        """(N, K) for embeddings (N, T, width) with the query last; or (N, last, K)."""

    def working_bytes(self, words: int, outputs: int, classes: int) -> int:
        """Roughly the memory that one row of so many words takes."""


def build(recipe: Recipe, width: int) -> Network:
    return Transformer(recipe, width) if recipe.arch == "transformer" else _quantum(recipe)


def _quantum(recipe: Recipe) -> Network:
    return QSDANetwork(recipe) if recipe.like == "qsda" else QSCNetwork(recipe)


def design(recipe: Recipe, *, inputs: int, classes: int) -> Network:
    """A quantum model, or the transformer nearest it in size, on `inputs` embedding rows."""

    def size(network: Network) -> int:
        params = network.initial(np.random.default_rng(0), classes)
        return inputs * network.width + sum(map(np.size, params.values()))

    quantum = _quantum(recipe)
    if recipe.arch != "transformer":
        return quantum
    wanted, best = size(quantum), Transformer(recipe, max(2, recipe.heads))
    while abs(size(wider := Transformer(recipe, best.width + recipe.heads)) - wanted) < abs(
        size(best) - wanted
    ):
        best = wider
    return best
