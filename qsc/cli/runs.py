"""`qsc runs`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer, echo

import qsc
from qsc.cli import options, output

app = Typer(no_args_is_help=True, help="List, resume, cancel and export stored runs.")

RunId = Annotated[str, Argument(help="The run's id, or the start of it.")]
IdOrFolder = Annotated[str, Argument(help="The run's id, or the folder of its export.")]


@app.command("list")
def list_runs(as_json: options.Json = False) -> None:
    """List the stored runs, newest first."""
    with output.working():
        runs = qsc.runs.list()
    output.show(runs, as_json=as_json)


@app.command()
def show(run: IdOrFolder, as_json: options.Json = False) -> None:
    """Show a run's jobs and its result, as stored."""
    with output.working():
        stored = qsc.runs.show(run)
    output.show(stored, as_json=as_json)


@app.command()
def resume(
    run: RunId,
    budget: Annotated[
        str | None, Option(metavar="TIME", help="A new cap on the whole run, spent time included.")
    ] = None,
    detach: Annotated[bool, Option("--detach", help="Submit what is ready and return.")] = False,
    as_json: options.Json = False,
) -> None:
    """Go on with a run. Only jobs that failed or were cancelled are submitted again."""
    with output.working():
        result = qsc.runs.resume(run, budget=budget, detach=detach)
    output.show(result, as_json=as_json)


@app.command()
def cancel(run: RunId, as_json: options.Json = False) -> None:
    """Cancel a run's jobs, and keep its counts."""
    with output.working():
        stored = qsc.runs.cancel(run)
    output.show(stored, as_json=as_json)


@app.command()
def export(
    run: RunId,
    out: Annotated[
        Path | None, Option(metavar="FOLDER", help="A new folder.", show_default="qsc-run-ID")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Write a run's circuits, counts and result tables to a folder."""
    with output.working():
        folder = qsc.runs.export(run, out)
    echo(json.dumps({"out": str(folder)}) if as_json else f"Wrote {folder}")


@app.command()
def analyse(run: IdOrFolder, as_json: options.Json = False) -> None:
    """Compute a finished run's result afresh from its counts, with no account."""
    with output.working():
        result = qsc.runs.analyse(run)
    output.show(result, as_json=as_json)
