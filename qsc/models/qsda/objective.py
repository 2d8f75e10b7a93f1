"""QSDA's calibrated loss (section 4.6), with the sign that rewards doubt on errors."""

from functools import partial
from typing import Any

from qsc.engines.exact import ExactEngine
from qsc.maths.arrays import Array, namespace, softmax
from qsc.models.text.batches import Batch
from qsc.models.text.objective import TextObjective

_CALIBRATION, _DOUBT = 0.3, 0.2


def calibration_terms(logits: Array, labels: Array, doubt: Array, weights: Array) -> Array:
    """0.3·|mean confidence − accuracy| − 0.2·E[p | wrong], over one batch."""
    xp, wrong = namespace(logits), weights * (logits.argmax(axis=-1) != labels)
    gap = xp.sum(weights * (softmax(logits).max(axis=-1) - 1) + wrong) / xp.sum(weights)
    return _CALIBRATION * abs(gap) - _DOUBT * xp.sum(wrong * doubt) / xp.maximum(wrong.sum(), 1e-6)


class CalibratedObjective(TextObjective):
    def outputs(self, last: int | None) -> Any:
        return partial(_logits_and_doubt, self.network, last)

    def penalised(self, outputs: Any, batch: Batch) -> tuple[Array, Array]:
        logits, doubt = outputs
        return logits, calibration_terms(logits, batch.labels, doubt, batch.weights)


def _logits_and_doubt(
    network: Any, last: int | None, params: Any, embedded: Array, present: Array, positions: Array
) -> tuple[Array, Array]:
    trace = network.trace(params, ExactEngine(), embedded, present, positions, last)
    mixing = trace.mixings[-1]
    return trace.logits, mixing[:, -last:] if last else (mixing * present).sum(1) / present.sum(1)
