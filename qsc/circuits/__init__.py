"""Builders of plain `QuantumCircuit`s, in Qiskit's bit order. Each has a twin in `qsc.maths`."""

from qsc.circuits.ansatz import ansatz_circuit
from qsc.circuits.attention import born_attention
from qsc.circuits.batch import CircuitBatch
from qsc.circuits.cancellation import figure_one
from qsc.circuits.export import to_qasm
from qsc.circuits.measurements import hb_povm, output_povm
from qsc.circuits.mixed import mixed_state
from qsc.circuits.overlaps import (
    amplitude_readout,
    compute_uncompute,
    destructive_swap_test,
    hadamard_test,
    swap_test,
)
from qsc.circuits.position import position_phases
from qsc.circuits.sequences import measurement_sequence
from qsc.circuits.stages import outline
from qsc.circuits.states import state_preparation

__all__ = [
    "CircuitBatch",
    "amplitude_readout",
    "ansatz_circuit",
    "born_attention",
    "compute_uncompute",
    "destructive_swap_test",
    "figure_one",
    "hadamard_test",
    "hb_povm",
    "measurement_sequence",
    "mixed_state",
    "outline",
    "output_povm",
    "position_phases",
    "state_preparation",
    "swap_test",
    "to_qasm",
]
