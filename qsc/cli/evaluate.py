"""`qsc evaluate`."""

from typing import Annotated, Any, Literal

from typer import Option

import qsc
from qsc.cli import options
from qsc.cli.output import show, working


@options.runs_circuits
@options.reads_columns
def evaluate(
    model: options.Model,
    data: options.Data,
    split: Annotated[
        Literal["train", "validation", "test"], Option(help="Which split of a folder.")
    ] = "test",
    limit: Annotated[
        int | None, Option(help="Only the first N texts of each class; for lm, the first N words.")
    ] = None,
    error_rate: options.ErrorRate = None,
    backend: options.Backend = "exact",
    measurement: options.Measurement = "fidelity",
    as_json: options.Json = False,
    **shared: Any,
) -> None:
    """Score a trained model beside its baselines, on arrays or on circuits."""
    with working() as confirm:
        result = qsc.evaluate(
            model,
            data,
            split=split,
            limit=limit,
            error_rate=error_rate,
            backend=backend,
            measurement=measurement,
            confirm=confirm,
            **shared,
        )
    show(result, as_json=as_json)
