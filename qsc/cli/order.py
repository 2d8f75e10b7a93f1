"""`qsc order`."""

from typing import Annotated, Any, Literal

from typer import Argument, Option

import qsc
from qsc.cli import options
from qsc.cli.output import show, working


@options.runs_circuits
def order(
    table: Annotated[
        str, Argument(help="A CSV, TSV, JSON Lines or xlsx file: a row an order, or a respondent.")
    ],
    ancillas: Annotated[
        Literal["fresh", "reset"],
        Option(help="On circuits: new ancillas for each question, or a mid-circuit reset."),
    ] = "fresh",
    backend: options.Backend = "exact",
    as_json: options.Json = False,
    **run: Any,
) -> None:
    """Test two questions for an order effect, and fit a PVM and an HB-POVM to the answers."""
    with working() as confirm:
        result = qsc.order(table, ancillas=ancillas, backend=backend, confirm=confirm, **run)
    show(result, as_json=as_json)
