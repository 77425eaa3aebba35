"""A profile holds the settings of every stage, in one TOML file."""

import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError, model_validator

from fieldkit.align.settings import AlignSettings
from fieldkit.core.classes import SUPERFICIAL_KEYS, Label
from fieldkit.core.errors import InputError
from fieldkit.core.settings import describe_faults
from fieldkit.detect.settings import DetectSettings
from fieldkit.export.settings import ReportSettings
from fieldkit.ground.settings import GroundSettings
from fieldkit.ortho.settings import OrthoSettings
from fieldkit.restore import RestoreSettings
from fieldkit.surfaces.settings import SurfaceSettings
from fieldkit.survey.catalogue import Catalogue, defines_own_growth
from fieldkit.survey.defect import UNCLASSIFIED
from fieldkit.tilework.richness import RichnessSettings
from fieldkit.tilework.settings import TileSettings

DEFAULT = "facade"


class Profile(Catalogue):
    align: AlignSettings = AlignSettings()
    ground: GroundSettings = GroundSettings()
    surfaces: SurfaceSettings = SurfaceSettings()
    ortho: OrthoSettings = OrthoSettings()
    detect: DetectSettings = DetectSettings()
    tiles: TileSettings = TileSettings()
    richness: RichnessSettings = RichnessSettings()
    restore: RestoreSettings = RestoreSettings()
    report: ReportSettings = ReportSettings()

    @model_validator(mode="before")
    @classmethod
    def _count_own_growth_as_damage(cls, given: Any) -> Any:
        """Like any class of the user's own, it is superficial only where ``[report]`` says so."""
        if (
            isinstance(given, dict)
            and defines_own_growth(given)
            and isinstance(given.get("report", {}), dict)
        ):
            superficial = [name for name in SUPERFICIAL_KEYS if name != Label.GROWTH.key]
            return given | {"report": {"condition_superficial": superficial} | given.get("report", {})}
        return given

    @model_validator(mode="after")
    def _check_treatments(self) -> Self:
        if unknown := self.restore.treatments.keys() - {*self.classes, *self.repairs, UNCLASSIFIED}:
            raise ValueError(f"restore.treatments: '{min(unknown)}' is neither a class nor a repair code")
        return self


def shipped_profiles() -> dict[str, str]:
    """Return the text of each shipped profile, by name."""
    found = (file for file in files("fieldkit.profiles").iterdir() if file.name.endswith(".toml"))
    return {file.name.removesuffix(".toml"): file.read_text(encoding="utf-8") for file in found}


def load_profile(name_or_path: str | Path = DEFAULT) -> Profile:
    """Load a shipped profile by name, or a TOML file, which changes the one that its ``extends`` names."""
    shipped, name = shipped_profiles(), str(name_or_path).lower()
    choices = ", ".join(sorted(shipped))
    if name not in shipped and not Path(name_or_path).is_file():
        raise InputError(f"{name_or_path}: no such profile. Give a TOML file, or one of: {choices}.")
    try:
        values = tomllib.loads(shipped.get(name) or Path(name_or_path).read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{name_or_path}: not a TOML file in UTF-8 ({error}).") from error
    if (base := str(values.pop("extends", DEFAULT)).lower()) not in shipped:
        raise InputError(f"{name_or_path}: extends must be one of: {choices}.")
    try:
        values = _merge_tables(tomllib.loads(shipped[base]), values)
        return Profile.model_validate(values, context={"folder": Path(name_or_path).parent})
    except ValidationError as error:
        raise InputError(f"{name_or_path}: {describe_faults(error)}.") from error


def _merge_tables(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    both = {
        key: base[key] | table for key, table in changes.items() if key in base and isinstance(table, dict)
    }
    return base | changes | both
