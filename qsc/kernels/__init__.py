"""The tuned routes for JAX. Each gives what its plain twin in `maths` gives."""

from qsc.extras import require

for _module in "jax", "numba":
    require(_module, extra="train")

from qsc.kernels.engine import FastEngine, apply, top_space  # noqa: E402
from qsc.kernels.real_pairs import on_real_pairs  # noqa: E402

__all__ = ["FastEngine", "apply", "on_real_pairs", "top_space"]
