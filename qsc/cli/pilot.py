"""`qsc pilot`."""

from typing import Annotated, Any, Literal

from typer import Option
from typer.core import TyperCommand

import qsc
from qsc.cli import options
from qsc.cli.output import show, working


class PilotCommand(TyperCommand):
    """Lets `--context` take several words, which Typer's options cannot."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spread: list[str] = []
        for arg in args:
            follows_a_word = spread[-2:-1] == ["--context"] and not arg.startswith("-")
            spread += ["--context", arg] if follows_a_word else [arg]
        return super().parse_args(ctx, spread)


@options.runs_circuits
def pilot(
    gauge: Annotated[
        Literal["centroid", "paper"],
        Option(help="The eigenvector's phase. paper gives the paper's Table 7."),
    ] = "centroid",
    gamma: options.Gamma = 0.05,
    beta: options.Beta = 5.0,
    context: Annotated[
        list[str] | None,
        Option(
            metavar="WORD ...",
            help="The words before bank, out of money, bank, river and water.",
            show_default="river water",
        ),
    ] = None,
    inputs: Annotated[
        Literal["fitted", "unfitted"],
        Option(help="Vectors fitted to the paper's results, or built from its description alone."),
    ] = "fitted",
    backend: options.Backend = "aer",
    measurement: options.Measurement = "fidelity",
    as_json: options.Json = False,
    **run: Any,
) -> None:
    """Run the paper's bank/river pilot, with the paper's values beside ours."""
    with working() as confirm:
        result = qsc.pilot(
            gauge=gauge,
            gamma=gamma,
            beta=beta,
            context=context or "river water",
            inputs=inputs,
            backend=backend,
            measurement=measurement,
            confirm=confirm,
            **run,
        )
    show(result, as_json=as_json)
