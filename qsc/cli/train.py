"""`qsc train`."""

from typing import Any

import qsc
from qsc.cli import options
from qsc.cli.output import show, working


@options.trains
@options.reads_columns
def train(
    data: options.Data,
    *,
    task: options.TaskName,
    out: options.Out,
    as_json: options.Json = False,
    **settings: Any,
) -> None:
    """Train a model on your own text. After a kill, the same command goes on."""
    with working():
        model = qsc.train(data, task=task, out=out, **settings)
    show(model, as_json=as_json)
