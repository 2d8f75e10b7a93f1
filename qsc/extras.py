"""Optional dependencies: a missing one gives the install command, not a traceback."""

import importlib
from types import ModuleType


class MissingExtraError(ImportError):
    """An optional package is missing. The command line prints the message and exits with 2."""


def require(module: str, *, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'This needs {module}. In your clone of qsc, run: pip install ".[{extra}]"'
        ) from error
