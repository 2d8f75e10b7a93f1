"""`qsc validate`."""

from typing import Any

import typer

import qsc
from qsc.cli import options
from qsc.cli.output import show, working


@options.runs_circuits
def validate(
    backend: options.Backend = "exact",
    as_json: options.Json = False,
    **run: Any,
) -> None:
    """Recompute the paper's Tables 5 to 8, its 80-point sweep and our controls."""
    with working() as confirm:
        report = qsc.validate(backend=backend, confirm=confirm, **run)
    show(report, as_json=as_json)
    if not getattr(report, "passed", True):  # a plan or a detached run has no verdict
        raise typer.Exit(1)
