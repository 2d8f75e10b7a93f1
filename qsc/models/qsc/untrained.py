"""The pilot's architecture at any size: what runs when nothing has been trained."""

from typing import Any

import numpy as np

from qsc.maths import NLSE, Ansatz, Unitary, cubic
from qsc.models.qsc.model import PILOT_BETA, PILOT_GAMMA, PILOT_RESIDUAL, QSC, Head, Layer

_PAPER_SEED = 42


def pilot_model(
    qubits: int = 3,
    *,
    gamma: float = PILOT_GAMMA,
    beta: float = PILOT_BETA,
    residual: float = PILOT_RESIDUAL,
    **options: Any,
) -> QSC:
    """One layer in the value frame, with U_Q = U_K = U_ff = I and the paper's seeded U_V."""
    ansatz = Ansatz(qubits)
    angles = np.random.RandomState(_PAPER_SEED).uniform(0, 2 * np.pi, ansatz.size)
    head = Head(value=Unitary.from_ansatz(ansatz, angles, label="U_V"))
    layer = Layer([head], beta=beta, residual=residual, nlse=NLSE(cubic(gamma)))
    return QSC(qubits, [layer], frame="value", **options)
