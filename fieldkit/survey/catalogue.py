"""This module defines a survey's catalogue: its defect classes, repairs, prices and severity limits."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Field, StringConstraints, ValidationInfo, field_validator, model_validator

from fieldkit.core.classes import DEFECT_CLASSES, Label
from fieldkit.core.settings import Settings
from fieldkit.survey.defect import POINT_DEFECT, DefectShape
from fieldkit.survey.prices import PriceSettings, Repair


class SeveritySettings(Settings):
    """Each pair gives the sizes from which a defect's severity is ``medium``, and then ``high``."""

    crack_width_mm: tuple[float, float] = (5, 15)
    area_m2: tuple[float, float] = (0.1, 1)

    @model_validator(mode="after")
    def _check_rising(self) -> Self:
        if not all(0 < medium < high for medium, high in (self.crack_width_mm, self.area_m2)):
            raise ValueError("each pair must be above zero, with the smaller first")
        return self


class DefectClass(Settings):
    title: str
    shape: DefectShape = "area"
    colour: str = Field(default="#5f6b7a", pattern="^#[0-9a-fA-F]{6}$")
    repair: str | None = None  # the code that its defects get, unless a person gives another


_SHIPPED: dict[str, dict[str, dict[str, str]]] = {
    "classes": {
        label.key: {"title": spec.title, "shape": spec.shape, "colour": spec.colour, "repair": spec.repair}
        for label, spec in DEFECT_CLASSES.items()
    },
    "repairs": {
        "R1": {"title": "Fill or stitch crack", "unit": "m", "trade": "Masonry"},
        "R2": {"title": "Renew plaster or render", "unit": "m2", "trade": "Plastering"},
        "R3": {"title": "Repair or replace masonry", "unit": "m2", "trade": "Masonry"},
        "R4": {"title": "Replace tiles", "unit": "m2", "trade": "Tiling"},
        "R5": {"title": "Clean, and trace the cause", "unit": "m2", "trade": "Cleaning"},
        "R6": {"title": "Remove vegetation", "unit": "m2", "trade": "Cleaning"},
        "R8G": {"title": "Clean off biological growth", "unit": "m2", "trade": "Cleaning"},
        "R9J": {"title": "Rake out and repoint", "unit": "m", "trade": "Masonry"},
    },
}
# Release 0.2.0 shipped neither class, so profiles and folders may hold a user's own under these names.
_ADDED_CLASSES = (Label.GROWTH.key, Label.OPEN_JOINT.key)
_ADDED_REPAIRS = ("R8G", "R9J")
_UNITS = {"line": ("m", "each"), "area": ("m2", "m3", "each"), "point": ("each",)}

ClassName = Annotated[str, StringConstraints(pattern="^[a-z][a-z0-9_]*$")]


def _is_own(name: str, entry: Any) -> bool:
    return name in _ADDED_CLASSES and isinstance(entry, dict) and "title" in entry


def _merge_entries(shipped: dict[str, dict[str, str]], given: dict[str, Any]) -> dict[str, Any]:
    return shipped | {
        name: shipped.get(name, {}) | entry if isinstance(entry, dict) and not _is_own(name, entry) else entry
        for name, entry in given.items()
    }


def defines_own_growth(tables: Mapping[str, Any]) -> bool:
    """Return whether a profile has its own ``growth``, which is superficial only if the profile says so."""
    classes = tables.get("classes")
    return isinstance(classes, dict) and _is_own(Label.GROWTH.key, classes.get(Label.GROWTH.key))


def upgrade_tables(tables: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return a run's stored settings with the classes and repairs that have been shipped since.

    The defaults of 0.2.0 thus become today's defaults, and are not taken for the user's own choices.
    """
    if not {"classes", "repairs"} <= tables.keys() or tables["repairs"].keys() >= set(_ADDED_REPAIRS):
        return tables
    classes, report = _SHIPPED["classes"] | tables["classes"], tables.get("report", {})
    if classes[brick := Label.BRICK_DAMAGE.key]["title"] == "Brick damage":
        classes[brick] = classes[brick] | {"title": _SHIPPED["classes"][brick]["title"]}
    upgraded = {"classes": classes, "repairs": _merge_entries(_SHIPPED["repairs"], tables["repairs"])}
    superficial = report.get("condition_superficial")
    if superficial and Label.GROWTH.key not in superficial and not defines_own_growth(tables):
        upgraded["report"] = report | {"condition_superficial": [*superficial, Label.GROWTH.key]}
    return {**tables, **upgraded}


class Catalogue(Settings):
    """A profile adds to the shipped classes and repairs, or changes single keys of them.

    A ``growth`` or ``open_joint`` that has a title is the user's own, and replaces the shipped class whole.
    """

    severity: SeveritySettings = SeveritySettings()
    classes: dict[ClassName, DefectClass] = Field(default={}, validate_default=True)
    repairs: dict[str, Repair] = Field(default={}, validate_default=True)
    prices: PriceSettings = PriceSettings()

    @field_validator("classes", "repairs", mode="before")
    @classmethod
    def _merge_with_shipped(cls, given: Any, info: ValidationInfo) -> Any:
        return _merge_entries(_SHIPPED[str(info.field_name)], given) if isinstance(given, dict) else given

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_codes(cls, given: Any) -> Any:
        repairs = given.get("repairs") if isinstance(given, dict) else None
        for code, entry in repairs.items() if isinstance(repairs, dict) else ():
            if (
                code not in _SHIPPED["repairs"]
                and isinstance(entry, dict)
                and not {"title", "unit"} & {*entry}
            ):
                codes = ", ".join(_SHIPPED["repairs"])
                raise ValueError(
                    f"repairs.{code}: a new code needs a title and a unit. The shipped codes are {codes}"
                )
        return given

    @model_validator(mode="after")
    def _check_consistent(self) -> Self:
        for name, kind in self.classes.items():
            is_fixed = name in _SHIPPED["classes"] and name not in _ADDED_CLASSES
            if is_fixed and kind.shape != _SHIPPED["classes"][name]["shape"]:
                raise ValueError(f"classes.{name}: the shape of a shipped class cannot be changed")
            if kind.repair and kind.repair not in self.repairs:
                raise ValueError(f"classes.{name}: there is no [repairs.{kind.repair}]")
            if kind.repair and (unit := self.repairs[kind.repair].unit) not in _UNITS[kind.shape]:
                raise ValueError(
                    f"classes.{name} is drawn as {kind.shape}s, which cannot be repaired by {unit}"
                )
        return self

    def with_classes(self, added: Mapping[str, DefectClass]) -> Self:
        """Return the catalogue with a class for any point, and with a surveyor's classes that it lacks."""
        classes = dict(self.classes)
        for name, kind in {POINT_DEFECT: DefectClass(title="Point defect", shape="point"), **added}.items():
            repair = self.repairs.get(kind.repair or "")
            fits = repair and repair.unit in _UNITS[kind.shape]
            classes.setdefault(name, kind if fits else kind.model_copy(update={"repair": None}))
        return self.model_copy(update={"classes": classes})

    def has_shipped_shape(self, label: Label) -> bool:
        """Return whether findings fit the class of their name. A user's own may have the other shape."""
        return self.classes[label.key].shape == DEFECT_CLASSES[label].shape

    def describe(self, class_name: str) -> DefectClass:
        """Return the description of a class, even of one that a user typed and no profile knows."""
        return self.classes.get(class_name) or DefectClass(title=class_name.replace("_", " ").capitalize())
