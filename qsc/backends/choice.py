"""From what a user names to a backend, its shots and its seed."""

import secrets
import sys
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from qsc.backends.protocol import MAX_SHOTS, Backend
from qsc.maths.checks import InputError, check_integer

BackendLike: TypeAlias = Any
"""A backend's name, a profile's path, a `Backend`, or a Qiskit `BackendV2` or sampler."""

_NO_IBM = "This release does not submit to IBM Quantum. Rehearse on a fake device, as in fake:fez."


@dataclass(frozen=True)
class Execution:
    """Where a run happens. `backend` is None for `exact`, which builds no circuits."""

    backend: Backend | None
    shots: int | None
    seed: int

    @property
    def name(self) -> str:
        return self.backend.name if self.backend else "exact"


def choose(backend: BackendLike, *, shots: int | None = None, seed: int | None = None) -> Execution:
    """Resolve and check the options. A missing seed is drawn here, so results can record it."""
    if _is_profile(backend):
        from qsc.backends.profiles import load_profile

        profile = load_profile(Path(backend).expanduser())
        backend = profile.backend
        shots = profile.shots if shots is None else shots
        seed = profile.seed if seed is None else seed
    seed = secrets.randbits(32) if seed is None else seed
    check_integer("seed", seed, 0)
    if shots is not None:
        check_integer("shots", shots, 1, MAX_SHOTS)
    chosen = _by_name(backend) if isinstance(backend, str) else _from_object(backend)
    if chosen is None and shots is not None:
        raise InputError(
            "The exact backend runs no circuits and takes no shots. Use aer for shots."
        )
    return Execution(chosen, shots and int(shots), int(seed))


def _is_profile(backend: BackendLike) -> bool:
    if isinstance(backend, str):
        return backend.lower().endswith(".toml") or Path(backend).name != backend
    return isinstance(backend, PathLike)


def _by_name(name: str) -> Backend | None:
    match name.strip().lower().split(":", maxsplit=1):
        case ["exact"]:
            return None
        case ["aer"]:
            from qsc.backends.aer import AerBackend

            return AerBackend()
        case ["fake", device]:
            from qsc.backends.fake import fake_backend

            return fake_backend(device)
        case ["ibm", *_]:
            raise InputError(_NO_IBM)
    raise InputError(
        f"backend must be exact, aer, fake:NAME or the path of a .toml profile; got {name!r}."
    )


def _from_object(source: object) -> Backend:
    from qiskit.primitives import BaseSamplerV2
    from qiskit.providers import BackendV2

    from qsc.backends.sampler import SamplerBackend, device_behind

    if not isinstance(source, BackendV2 | BaseSamplerV2):
        if isinstance(source, Backend):
            return source
        raise InputError(
            "backend must be a name, a profile's path, a Qiskit BackendV2 or sampler, or follow "
            f"the Backend protocol; got {type(source).__name__}."
        )
    if "qiskit_ibm_runtime" in sys.modules:  # else the object cannot be one of IBM's
        from qiskit_ibm_runtime import IBMBackend

        from qsc.backends.fake import FakeBackend, FakeBackendV2

        if isinstance(device_behind(source), IBMBackend):
            raise InputError(_NO_IBM)
        if isinstance(source, FakeBackendV2):
            return FakeBackend(source)
    return SamplerBackend(source)
