"""`qsc validate`."""

import typer

import qsc
from qsc.cli import options
from qsc.cli.output import show, working


def validate(
    backend: options.Backend = "exact",
    shots: options.Shots = None,
    seed: options.Seed = None,
    as_json: options.Json = False,
) -> None:
    """Recompute the paper's Tables 5 to 8, its 80-point sweep and our controls."""
    with working():
        report = qsc.validate(backend=backend, shots=shots, seed=seed)
    show(report, as_json=as_json)
    if not report.passed:
        raise typer.Exit(1)
