"""Applies to the tests and to the docstrings' examples alike."""

import pytest


@pytest.fixture(autouse=True)
def own_run_store(monkeypatch, tmp_path):
    monkeypatch.setenv("QSC_HOME", str(tmp_path / "store"))
