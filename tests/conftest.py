import zlib

import matplotlib
import numpy as np
import pytest

matplotlib.use("agg")
pytest.register_assert_rewrite("tests.helpers")


@pytest.fixture
def rng(request):
    """Seeded by the test's name, so every case gets its own inputs, the same each time."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))
