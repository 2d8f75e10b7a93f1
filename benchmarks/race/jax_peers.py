"""What the peers on JAX share."""

import jax
import numpy as np

from benchmarks.race import cases


def value_and_gradient(run, qubits, amplitudes_at_once):
    """Small micro-batches keep the activations that backpropagation stores in cache."""

    @jax.value_and_grad
    def whole(angles, states, targets):
        overlaps = (targets.conj() * run(list(cases.gates(angles)), states)).sum(axis=1)
        return (overlaps.real**2 + overlaps.imag**2).sum()

    def in_parts(angles, *arrays):
        rows = max(4, amplitudes_at_once >> qubits)
        parts = [array.reshape(-1, rows, 2**qubits) for array in arrays]
        values, gradients = jax.lax.map(lambda part: whole(angles, *part), parts)
        return values.sum(), gradients.sum(axis=0)

    step = jax.jit(in_parts if amplitudes_at_once else whole)
    inputs = jax.device_put(cases.ansatz_inputs(qubits))
    return lambda: np.append(*jax.device_get(step(*inputs)))
