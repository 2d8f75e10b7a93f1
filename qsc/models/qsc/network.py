"""The trainable QSC: from a dictionary of parameters to the model that the forward pass runs."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from qsc import maths
from qsc.maths.arrays import Array, as_complex, namespace, sigmoid
from qsc.maths.checks import InputError
from qsc.models.layers import SPREAD, engine_for
from qsc.models.qsc.forward import forward
from qsc.models.qsc.model import QSC, Head, Layer
from qsc.models.qsc.sentence import Sentence
from qsc.models.text.distance import distance_weights, initial_distance
from qsc.models.text.recipe import Recipe
from qsc.training.progress import Params

_SHARPNESS = 4.0  # β / √d
_PAULI_STEPS = 2
_READOUT_BETA = 10.0
_READOUT_FLOOR = 0.01  # of a random state's fidelity


@dataclass(frozen=True)
class QSCNetwork:
    recipe: Recipe

    @property
    def ansatz(self) -> maths.Ansatz:
        return self.recipe.ansatz(self.recipe.qubits)

    @property
    def width(self) -> int:
        return self.ansatz.size if self.recipe.embedding == "angles" else 2 * self._dimension

    def initial(self, rng: np.random.Generator, classes: int) -> Params:
        """A language model starts near passing its last word on. A classifier starts from its
        context, with no position phases, and with a query turned away from the other words.
        """
        recipe, is_lm = self.recipe, self.recipe.task == "lm"
        heads = (recipe.layers, recipe.heads)
        params = initial_distance(recipe) | {
            "candidates": rng.normal(0, SPREAD, (classes, 2 * self._dimension)),
            "bias": np.zeros(classes),
            "beta": np.full(heads, np.log(_SHARPNESS * self._dimension**0.5)),
            "residual": np.full(recipe.layers, 0.8 if is_lm else -2.0),
        }
        if recipe.depth:
            params["angles"] = rng.normal(
                0, SPREAD if is_lm else 1.5, (*heads, 4, self.ansatz.size)
            )
        if recipe.position != "none":
            params["position_scale"] = np.full(self._dimension, float(is_lm))
        if recipe.hamiltonian != "none":
            terms = self._dimension if recipe.hamiltonian == "diagonal" else len(self._pauli_labels)
            params["hamiltonian"] = np.zeros((recipe.layers, terms))
        if recipe.readout == "boltzmann":
            params["readout_beta"] = np.log(_READOUT_BETA)
        if recipe.readout == "hb":
            if classes > self._dimension:
                raise InputError(
                    f"The HB-POVM on {recipe.qubits} qubits has {self._dimension} outcomes, too "
                    f"few for {classes:,} classes. Use more qubits, or another read-out."
                )
            params["candidates"] = np.arange(classes)[:, None]  # each class's outcome, unlearned
            if recipe.depth:
                params["readout_angles"] = rng.normal(0, SPREAD, self.ansatz.size)
        return params

    def model(self, params: Params) -> QSC:
        recipe, xp = self.recipe, namespace(*params.values())
        heads = self._heads(params)
        potentials = distance_weights(params, recipe.window) if recipe.potential else None
        layers = [
            Layer(
                heads[layer],
                beta=xp.exp(params["beta"][layer]),
                residual=sigmoid(params["residual"][layer]),
                nlse=self._nlse(params, layer),
                potential=None if potentials is None else potentials[layer],
            )
            for layer in range(recipe.layers)
        ]
        return QSC(
            recipe.qubits,
            layers,
            aggregate=recipe.aggregate,
            position=recipe.position,
            position_scale=params.get("position_scale", 1.0),
            score=recipe.score_part,
            update=recipe.update,
            causal=recipe.causal,
            readout=recipe.readout,
            readout_beta=xp.exp(params.get("readout_beta", 0.0)),
            readout_bias=params["bias"],
            readout_floor=_READOUT_FLOOR / self._dimension * (recipe.readout != "boltzmann"),
            readout_basis=maths.Unitary.from_ansatz(self.ansatz, params["readout_angles"])
            if "readout_angles" in params
            else maths.IDENTITY,
        )

    def sentence(self, embedded: Array, present: Array, positions: Array) -> Sentence:
        if self.recipe.embedding == "angles":
            states = maths.ansatz_embedding(self.ansatz, embedded) + 0j
        else:
            states = as_complex(maths.normalize(embedded))
        states = states * present[..., None]
        return Sentence(states[:, -1], states[:, :-1], positions[:, -1], positions[:, :-1])

    def candidates(self, params: Params) -> Array:
        """Unit states for the POVM. In a softmax, a candidate's length is its own temperature."""
        if self.recipe.readout == "hb":
            return 1.0 * (params["candidates"] == np.arange(self._dimension))
        if self.recipe.readout == "born":
            return as_complex(maths.normalize(params["candidates"]))
        return as_complex(params["candidates"] / (SPREAD * (2 * self._dimension) ** 0.5))

    def logits(
        self, params: Params, embedded: Array, present: Array, positions: Array, last: int | None
    ) -> Array:
        model, sentence = self.model(params), self.sentence(embedded, present, positions)
        trace = forward(model, engine_for(embedded), sentence, self.candidates(params), last=last)
        return model.logits(trace.readings)

    def working_bytes(self, words: int, outputs: int, classes: int) -> int:
        recipe, dimension = self.recipe, self._dimension
        updates_all = recipe.update == "all" and recipe.layers > 1
        queries, members = words if updates_all else outputs, 1
        if recipe.aggregate == "mixed":
            joined = recipe.heads * words
            members = (1 + joined) ** recipe.layers if updates_all else recipe.layers * joined
        each = words + members * dimension + words * dimension * (recipe.aggregate == "eigenvector")
        carried = words * dimension + recipe.heads * queries * each
        return 64 * (recipe.layers * carried + outputs * members * classes)

    @property
    def _dimension(self) -> int:
        return 2**self.recipe.qubits

    @property
    def _pauli_labels(self) -> list[str]:
        """A transverse-field Ising chain: X on each qubit, and ZZ on each pair of neighbours."""
        qubits = range(self.recipe.qubits)
        terms = [("X", (qubit,)) for qubit in qubits] + [("Z", pair) for pair in pairwise(qubits)]
        return ["".join(axis if q in where else "I" for q in qubits) for axis, where in terms]

    def _heads(self, params: Params) -> list[list[Head]]:
        if not self.recipe.depth:
            return [[Head()] * self.recipe.heads] * self.recipe.layers
        return [[Head.from_angles(self.ansatz, a) for a in each] for each in params["angles"]]

    def _nlse(self, params: Params, layer: int) -> maths.NLSE:
        cubic = maths.cubic(self.recipe.gamma)
        if self.recipe.hamiltonian == "none":
            return maths.NLSE(cubic)
        terms = params["hamiltonian"][layer]
        if self.recipe.hamiltonian == "diagonal":
            return maths.NLSE(cubic, hamiltonian=maths.DiagonalHamiltonian(terms))
        chain = maths.PauliHamiltonian(zip(self._pauli_labels, terms, strict=True))
        return maths.NLSE(cubic, hamiltonian=chain, steps=_PAULI_STEPS)
