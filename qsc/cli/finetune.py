"""`qsc finetune`."""

from typing import Annotated, Any

from typer import Argument, Option

import qsc
from qsc.cli import options
from qsc.cli.output import show, working


@options.runs_circuits
@options.reads_columns
def finetune(
    model: options.Model,
    data: Annotated[
        str | None, Argument(help="The data, of which it takes the train split.")
    ] = None,
    *,
    out: options.Out,
    steps: Annotated[int, Option(help="SPSA steps, of two passes each.")] = 3,
    batch_size: Annotated[int, Option(help="Examples a pass.")] = 8,
    learning_rate: Annotated[float, Option(help="The most that a step turns an angle.")] = 0.05,
    from_run: Annotated[
        str | None,
        Option(metavar="ID", help="In place of data: take the angles of a finished run."),
    ] = None,
    backend: options.Backend = "aer",
    as_json: options.Json = False,
    **shared: Any,
) -> None:
    """Tune a trained model's gate angles from shots, by a few steps of SPSA."""
    with working() as confirm:
        result = qsc.finetune(
            model,
            data,
            out=out,
            steps=steps,
            batch_size=batch_size,
            learning_rate=learning_rate,
            from_run=from_run,
            backend=backend,
            confirm=confirm,
            **shared,
        )
    show(result, as_json=as_json)
