"""Circuits made of labelled stages. A labelled barrier opens each stage; gates stay plain."""

from collections.abc import Sequence
from typing import Any

from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import CircuitInstruction, Gate

from qsc.circuits.batch import CircuitBatch
from qsc.maths.arrays import Array


class StagedCircuit:
    """Collects stages, and the values of their parameters, into one batch."""

    def __init__(self, name: str, qubits: int) -> None:
        self.circuit = QuantumCircuit(qubits, name=name)
        self._values: dict[Any, Array] = {}

    def begin(self, label: str) -> QuantumCircuit:
        """Open a stage, and return the circuit to add its gates to."""
        self.circuit.barrier(label=label)
        return self.circuit

    def add(self, label: str, stage: CircuitBatch, *, qubits: Sequence[int] | None = None) -> None:
        self.begin(label).compose(stage.template, qubits, inplace=True, copy=False)
        self._values.update(stage.values)

    def measure(self, qubits: Sequence[int]) -> CircuitBatch:
        """Finish, with classical bit i holding the i-th of these qubits."""
        self.with_clbits(len(qubits)).measure(qubits, range(len(qubits)))
        return self.batch()

    def with_clbits(self, count: int) -> QuantumCircuit:
        self.circuit.add_register(ClassicalRegister(count, "c"))
        return self.circuit

    def batch(self) -> CircuitBatch:
        return CircuitBatch(self.circuit, self._values)


def is_stage_label(instruction: CircuitInstruction) -> bool:
    return instruction.name == "barrier" and instruction.label is not None


def outline(circuit: QuantumCircuit) -> QuantumCircuit:
    """The circuit with each stage folded into one named box. `decompose()` unfolds it."""
    folded = circuit.copy_empty_like()
    stages: list[tuple[str, list[CircuitInstruction]]] = [(circuit.name, [])]
    for instruction in circuit.data:
        if is_stage_label(instruction):
            stages.append((instruction.label, []))
        else:
            stages[-1][1].append(instruction)
    for label, instructions in stages:
        gates = [i for i in instructions if isinstance(i.operation, Gate)]
        if len(gates) > 1 and gates == instructions[: len(gates)]:
            qubits = [q for q in circuit.qubits if any(q in gate.qubits for gate in gates)]
            box = QuantumCircuit.from_instructions(gates, qubits=qubits, name=label)
            folded.append(box.to_gate(label=label), qubits)
            instructions = instructions[len(gates) :]
        for instruction in instructions:
            folded.append(instruction)
    return folded
