"""`qsc sample`."""

from typing import Annotated

from typer import Argument, Option

import qsc
from qsc.cli import options
from qsc.cli.output import show, working


def sample(
    model: options.Model,
    prompt: Annotated[str, Argument(help="The words to go on from.")] = "",
    words: Annotated[int, Option(help="How many words to draw.")] = 40,
    temperature: Annotated[float, Option(help="With 0, always the likeliest word.")] = 1.0,
    seed: Annotated[int | None, Option(help="Makes the text repeatable.")] = None,
    as_json: options.Json = False,
) -> None:
    """Draw text from a trained language model."""
    with working():
        result = qsc.sample(model, prompt, words=words, temperature=temperature, seed=seed)
    show(result, as_json=as_json)
