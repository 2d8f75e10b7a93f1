import pytest

import qsc
from tests.models.text.samples import CYCLE, TINY


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Trains outside any test's own run store."""

    def train(name, data, **settings):
        path = tmp_path_factory.mktemp(name) / "model.safetensors"
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("QSC_HOME", str(path.parent))
            qsc.train(data, out=path, **settings)
        return path

    return train


@pytest.fixture(scope="session")
def senses(trained):
    return trained("senses", "bank-river", task="wsd", **TINY)


@pytest.fixture(scope="session")
def language(trained):
    settings = {"qubits": 3, "heads": 2, "depth": 1, "window": 4, "noise": 0}
    return trained("language", qsc.Dataset(CYCLE), task="lm", **settings)
