"""Faster routes for JAX. Each gives what the plain function in `maths` gives."""

from qsc.kernels.dense import unitaries
from qsc.kernels.real_pairs import on_real_pairs

__all__ = ["on_real_pairs", "unitaries"]
