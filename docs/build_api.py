"""Write docs/api.md from the docstrings of qsc's public names. `make api` runs it."""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import qsc

PAGE = Path(__file__).with_name("api.md")
PACKAGES = ("", "plots", "circuits", "measurements", "backends", "runs", "engines", "data", "maths")
OPENING = """# API reference

`make api` builds this page from the docstrings. `**run` stands for
[the shared options](commands.md#shared-options), and `**settings` for
[those of training](training.md#settings)."""


def reference() -> str:
    packages = [getattr(qsc, name) if name else qsc for name in PACKAGES]
    contents = " · ".join(f"[{p.__name__}](#{p.__name__.replace('.', '')})" for p in packages)
    return (
        "\n\n".join([OPENING, contents, *(part for p in packages for part in _package(p))]) + "\n"
    )


def _package(package: ModuleType) -> Iterator[str]:
    yield f"## {package.__name__}"
    for name in sorted(package.__all__, key=str.lower):
        thing = getattr(package, name)
        if inspect.isfunction(thing) or inspect.isclass(thing):
            yield f"### {name}"
            yield f"`{package.__name__}.{name}{_arguments(thing)}`"
            yield re.sub(r"(?m)^>>> (?:.+\n?)+", _fenced, inspect.getdoc(thing) or "")
            if members := inspect.isclass(thing) and "\n".join(_members(thing)):
                yield members


def _members(kind: type) -> Iterator[str]:
    """Those that the class itself documents."""
    for name, member in vars(kind).items():
        text = member.__doc__ if hasattr(member, "__get__") else None
        if text and not name.startswith("_") and not text.startswith("Alias for field"):
            summary = " ".join(inspect.cleandoc(text).partition(">>>")[0].split())
            yield f"- `{name}{_arguments(getattr(kind, name))}`: {summary}"


def _arguments(thing: Any) -> str:
    """Names and plain defaults. The types are in the source, where an editor shows them."""
    if not callable(thing) or (inspect.isclass(thing) and issubclass(thing, Exception)):
        return ""
    if getattr(thing, "_is_protocol", False):
        return ""
    shown = [
        each.replace(annotation=each.empty, default=_plain(each.default))
        for each in inspect.signature(thing).parameters.values()
        if each.name != "self"
    ]
    return str(inspect.Signature(shown)).replace("Ellipsis", "...")


def _plain(default: Any) -> Any:
    simple = default is inspect.Parameter.empty or isinstance(default, str | int | float | None)
    return default if simple else ...


def _fenced(example: re.Match[str]) -> str:
    return f"```pycon\n{example[0].rstrip()}\n```\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
