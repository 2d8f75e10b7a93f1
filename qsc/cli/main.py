"""The `qsc` command."""

import io
import sys
from typing import Annotated

import typer

import qsc
from qsc.cli import runs
from qsc.cli.draw import draw
from qsc.cli.evaluate import evaluate
from qsc.cli.finetune import finetune
from qsc.cli.order import order
from qsc.cli.pilot import PilotCommand, pilot
from qsc.cli.predict import predict
from qsc.cli.recall import recall
from qsc.cli.sample import sample
from qsc.cli.sweep import sweep
from qsc.cli.train import train
from qsc.cli.validate import validate

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command(cls=PilotCommand)(pilot)
app.command()(validate)
app.command()(predict)
app.command()(train)
app.command()(evaluate)
app.command()(sample)
app.command()(finetune)
app.command()(sweep)
app.command()(order)
app.command()(recall)
app.command()(draw)
app.add_typer(runs.app, name="runs")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"qsc {qsc.__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Quantum language models on Qiskit. Start with: qsc pilot"""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # also for pipes on Windows
