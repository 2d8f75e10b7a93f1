"""`qsc sweep`."""

from typing import Annotated, Any, Literal

from typer import Argument, Option

import qsc
from qsc.cli import options
from qsc.cli.output import show, working


@options.trains
@options.reads_columns
def sweep(
    data: Annotated[list[str], Argument(help="One data set, or several to average over.")],
    *,
    task: options.TaskName,
    grid: Annotated[
        list[str] | None,
        Option(metavar="NAME=A,B", help="A setting and its values. Repeat it for more settings."),
    ] = None,
    each: Annotated[
        bool, Option("--each", help="Change one setting at a time, and not every combination.")
    ] = False,
    seeds: Annotated[int, Option(help="Seeds for each point, counted from --seed.")] = 3,
    split: Annotated[
        Literal["validation", "test"], Option(help="Choose on validation; report on test.")
    ] = "validation",
    jobs: Annotated[int | None, Option(help="Local processes.", show_default="all cores")] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler, in place of local processes.")
    ] = None,
    out: Annotated[
        str | None,
        Option(metavar="FOLDER", help="Where finished trials are kept.", show_default="QSC_HOME"),
    ] = None,
    as_json: options.Json = False,
    **settings: Any,
) -> None:
    """Train over a grid of settings and seeds, in parallel. A rerun skips finished trials."""
    with working():
        result = qsc.sweep(
            data,
            task=task,
            grid=grid or (),
            each=each,
            seeds=seeds,
            split=split,
            jobs=jobs,
            scheduler=scheduler,
            out=out,
            **settings,
        )
    show(result, as_json=as_json)
