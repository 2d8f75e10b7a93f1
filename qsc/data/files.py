"""Where qsc keeps its own files, and writing a file so that a kill cannot leave half of it."""

import os
import secrets
from pathlib import Path

import platformdirs

from qsc.maths.checks import InputError


def home() -> Path:
    """`QSC_HOME`, or else the platform's folder for data."""
    folder = os.environ.get("QSC_HOME") or platformdirs.user_data_dir("qsc", appauthor=False)
    return Path(folder).expanduser()


def write_atomically(path: Path, content: bytes) -> None:
    aside = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with aside.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            aside.replace(path)
        finally:
            aside.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
