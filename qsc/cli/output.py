"""Results on standard output; progress and errors on standard error."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from qsc.reports import Report


def show(report: Report, *, as_json: bool) -> None:
    if as_json:
        typer.echo(json.dumps(report.to_dict(), allow_nan=False))
    else:
        from rich.console import Console

        Console(highlight=False).print(report)


@contextmanager
def working() -> Iterator[None]:
    """Show progress, and turn the errors that users can act on into a message and an exit code."""
    from rich.console import Console
    from rich.text import Text

    from qsc.backends import JobError
    from qsc.extras import MissingExtraError
    from qsc.maths import InputError

    status = Console(stderr=True).status("Working")

    class Progress(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            status.update(Text(record.getMessage()))

    logger, handler = logging.getLogger("qsc"), Progress()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with status:
            yield
    except (InputError, MissingExtraError, JobError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1 if isinstance(error, JobError) else 2) from None
    except MemoryError:
        typer.echo("Error: out of memory. Use fewer qubits, words or candidates.", err=True)
        raise typer.Exit(2) from None
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
