"""Options that several commands share, so that they agree."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal

from typer import Option

_WHERE = "Where it runs"
_DEVICE = "On ibm and on fake devices"

Gamma = Annotated[float, Option(help="The NLSE's coupling γ. With 0 the layer is linear.")]
Beta = Annotated[float, Option(help="Attention's inverse temperature β.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Backend = Annotated[
    str,
    Option(
        metavar="NAME",
        help="exact (no circuits), aer, fake:NAME, ibm (least busy), ibm:NAME, or a .toml profile.",
        rich_help_panel=_WHERE,
    ),
]
Measurement = Annotated[
    Literal["fidelity", "povm"],
    Option(
        help="Read the output by one short circuit a candidate, or by one deep POVM circuit.",
        rich_help_panel=_WHERE,
    ),
]


def _option(kind: Any, panel: str, text: str, *names: str, **settings: Any) -> Any:
    return Annotated[kind | None, Option(*names, help=text, rich_help_panel=panel, **settings)]


_RUN_OPTIONS = {
    "shots": _option(int, _WHERE, "Shots a circuit. Without it, aer gives exact probabilities."),
    "precision": _option(
        float, _WHERE, "Pick the shots that resolve this difference, such as 0.01."
    ),
    "seed": _option(int, _WHERE, "Makes sampled results repeatable."),
    "plan": _option(
        bool, _WHERE, "Show the cost and the resolution, and submit nothing.", "--plan"
    ),
    "budget": _option(str, _DEVICE, "A hard cap on device time, such as 90s.", metavar="TIME"),
    "detach": _option(bool, _DEVICE, "Submit the next round and return.", "--detach"),
    "mitigation": _option(bool, _DEVICE, "Correct read-out errors.", show_default="on"),
    "packing": _option(bool, _DEVICE, "Run copies side by side to save time.", show_default="on"),
    "dynamical_decoupling": _option(
        bool, _DEVICE, "Protect idle qubits.", "--dynamical-decoupling"
    ),
    "twirling": _option(bool, _DEVICE, "Twirl gates and measurements.", "--twirling"),
    "mode": _option(
        Literal["job", "batch", "session"],
        _DEVICE,
        "job (the default), batch or session.",
        metavar="MODE",
    ),
    "instance": _option(
        str, _DEVICE, "The instance to use. A paid one must be named.", metavar="NAME"
    ),
    "account": _option(str, _DEVICE, "A saved account other than the default.", metavar="NAME"),
}


def runs_circuits(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the shared options, which reach it through its `**run`."""
    signature = inspect.signature(command)
    *own, _ = signature.parameters.values()
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _RUN_OPTIONS.items()
    ]
    command.__signature__ = signature.replace(parameters=[*own, *shared])  # type: ignore[attr-defined]
    command.__annotations__ |= _RUN_OPTIONS
    return command
