"""The `fake:NAME` backends: Aer under the noise snapshot of an IBM device."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from qiskit_ibm_runtime import fake_provider
from qiskit_ibm_runtime.fake_provider.fake_backend import FakeBackendV2

from qsc.backends.aer import simulate
from qsc.backends.compiling import compile_for
from qsc.backends.deferral import defer_measurements
from qsc.backends.noise import DeviceNoise
from qsc.backends.protocol import DEFAULT_SHOTS, JobResult, check_outcomes, draw_shots
from qsc.circuits.batch import CircuitBatch
from qsc.circuits.lowering import count_two_qubit_gates
from qsc.maths.checks import InputError

MAX_NOISY_WIRES = 10
_SECONDS_PER_JOB = 2.0
_USUAL_REPETITION_DELAY = 250e-6


class FakeBackend:
    """Compiles for the device, simulates its noise on a density matrix, and draws the shots."""

    noisy = True

    def __init__(self, device: FakeBackendV2) -> None:
        short_name = device.name.removeprefix("fake_")
        self.name = f"fake:{short_name}"
        self.description = f"Qiskit Aer, simulating a noise snapshot of IBM's {short_name}"
        self.target = device.target
        self._noise = DeviceNoise(device.target)
        delay = getattr(device.configuration(), "default_rep_delay", None)
        self._repetition_delay = delay or _USUAL_REPETITION_DELAY

    def run(
        self, batches: Sequence[CircuitBatch], *, shots: int | None, seed: np.random.SeedSequence
    ) -> JobResult:
        shots = shots or DEFAULT_SHOTS
        rng = np.random.default_rng(seed)
        weights, gates, seconds = [], 0, _SECONDS_PER_JOB
        for batch in batches:
            check_outcomes(batch.template, len(batch))
            compiled = compile_for(self.target, batch.template)
            deferred = defer_measurements(compiled)
            noise = self._noise.gate_model(deferred)
            exact = simulate(
                deferred, batch, MAX_NOISY_WIRES, method="density_matrix", noise_model=noise
            )
            weights.append(draw_shots(self._noise.misread(exact, deferred), shots, rng))
            gates = max(gates, count_two_qubit_gates(compiled))
            duration = compiled.estimate_duration(self.target)
            seconds += len(batch) * shots * (self._repetition_delay + duration)
        return JobResult(weights, shots, gates, seconds)


@cache
def fake_backend(name: str) -> FakeBackend:
    """The backend for a device name such as "fez", "ibm_fez" or "FakeFez"."""
    devices = {
        kind.backend_name.removeprefix("fake_"): kind
        for kind in vars(fake_provider).values()
        if hasattr(kind, "backend_name")
    }
    key = name.lower().removeprefix("ibm").removeprefix("fake").removeprefix("_")
    if key not in devices:
        raise InputError(f"No fake device is named {name!r}. Use {', '.join(sorted(devices))}.")
    return FakeBackend(devices[key]())
