"""Backend profiles: a TOML file that names a backend and its defaults."""

import tomllib
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from qsc.backends.protocol import MAX_SHOTS
from qsc.maths.checks import InputError


class Profile(BaseModel):
    """`shots` and `seed` apply unless the call gives its own."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    backend: str
    shots: int | None = Field(default=None, ge=1, le=MAX_SHOTS)
    seed: int | None = Field(default=None, ge=0)


def load_profile(path: Path) -> Profile:
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return Profile.model_validate({key.lower(): value for key, value in settings.items()})
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"Cannot read the profile {path} as UTF-8 TOML: {error}.") from None
    except ValidationError as error:
        problems = "; ".join(f"{item['loc'][0]}: {item['msg']}" for item in error.errors())
        raise InputError(
            f"The profile {path} is not valid ({problems}). "
            f"Its keys are {', '.join(Profile.model_fields)}."
        ) from None
