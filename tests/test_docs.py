"""Every example in the README, the docs and the notebooks runs, and prints what it shows."""

import os
import re
import shlex
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from docs import build_api
from tests.helpers import invoke

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    found = {
        page: re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)
        for page in PAGES
    }
    return [pytest.param("".join(each), id=page.name) for page, each in found.items() if each]


@pytest.fixture(autouse=True)
def scratch_folder(monkeypatch, tmp_path):
    """Also hides any saved account, in case a notebook was switched to a real device."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("QISKIT_IBM_TOKEN", "")
    monkeypatch.setenv("HF_HOME", os.getenv("HF_HOME", str(Path.home() / ".cache/huggingface")))
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(tmp_path))


@pytest.mark.parametrize("code", blocks("python"))
def test_python_examples(code):
    exec(code, {})


@pytest.mark.parametrize("session", blocks("console"))
def test_console_examples(session):
    for example in re.split(r"^\$ qsc ", session, flags=re.M)[1:]:
        command, *shown = example.splitlines()
        if "hf:" in command and not os.getenv("QSC_TEST_HUB"):
            continue
        result = invoke(*shlex.split(command))
        printed = " ".join(result.output.split())
        assert result.exit_code == 0, printed
        for line in shown:
            assert " ".join(line.split()) in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_the_api_reference_is_current():
    """If this fails after a change to a public name or its docstring, run `make api`."""
    assert build_api.PAGE.read_text("utf-8") == build_api.reference()


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.name)
def test_notebooks(path):
    notebook = NotebookClient(nbformat.read(path, as_version=4), timeout=300).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert {"image/png", "text/html"} <= {kind for out in outputs for kind in out.get("data", {})}
