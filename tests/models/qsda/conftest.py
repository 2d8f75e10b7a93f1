import pytest

import qsc
from tests.models.qsda.samples import FIXTURES


@pytest.fixture
def model():
    """Trained on bank-river. Loading it spares each test a compilation."""
    return qsc.load_model(FIXTURES / "qsda.safetensors")
