"""This module defines the base class of each stage's settings, which a profile fills in."""

from pydantic import BaseModel, ConfigDict, ValidationError


class Settings(BaseModel):
    """Settings are frozen and strict about names, so that a misspelt key in a profile is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def describe_faults(error: ValidationError) -> str:
    """Name each bad setting by its path, with the reason."""
    faults = "; ".join(
        f"{'.'.join(map(str, one['loc']))}: {one['msg']}".lstrip(": ") for one in error.errors()
    )
    return faults.replace("Extra inputs are not permitted", "no such setting").replace("Value error, ", "")
