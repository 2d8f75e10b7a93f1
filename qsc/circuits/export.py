"""OpenQASM 3 that keeps small angles, the global phase and the stage labels."""

import re

from qiskit import QuantumCircuit, qasm3

from qsc.circuits.lowering import lower


def to_qasm(circuit: QuantumCircuit) -> str:
    """The circuit as OpenQASM 3 in standard gates, with each stage's label as a comment."""
    plain = lower(circuit).copy()
    if plain.global_phase != 0:
        # Qiskit's exporter drops the global phase δ, so write it as P(2δ) RZ(−2δ).
        phase, plain.global_phase = plain.global_phase, 0
        opening = QuantumCircuit(1)
        opening.p(2 * phase, 0)
        opening.rz(-2 * phase, 0)
        plain.compose(opening, [0], front=True, inplace=True)
    labels = (item.label for item in plain.data if item.name == "barrier")

    def comment(barrier: re.Match[str]) -> str:
        label = next(labels)
        return f"{barrier[0]} // {' '.join(label.split())}" if label else barrier[0]

    text = qasm3.dumps(plain, disable_constants=True)
    return re.sub(r"^barrier\b.*;$", comment, text, flags=re.MULTILINE)
