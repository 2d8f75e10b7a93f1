"""Options that several commands share, so that they agree."""

from typing import Annotated, Literal

from typer import Option

_WHERE = "Where it runs"

Backend = Annotated[
    str,
    Option(
        metavar="NAME",
        help="exact (no circuits), aer, fake:NAME (a device's noise), or a .toml profile.",
        rich_help_panel=_WHERE,
    ),
]
Shots = Annotated[
    int | None,
    Option(
        help="Shots a circuit. Without it, aer is exact and a fake device takes 4,096.",
        rich_help_panel=_WHERE,
    ),
]
Seed = Annotated[
    int | None, Option(help="Makes sampled results repeatable.", rich_help_panel=_WHERE)
]
Measurement = Annotated[
    Literal["fidelity", "povm"],
    Option(
        help="Read the output by one short circuit a candidate, or by one deep POVM circuit.",
        rich_help_panel=_WHERE,
    ),
]
Gamma = Annotated[float, Option(help="The NLSE's coupling γ. With 0 the layer is linear.")]
Beta = Annotated[float, Option(help="Attention's inverse temperature β.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
