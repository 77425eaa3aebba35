"""This module defines the defect classes. Their indices in masks and models are a public contract.

To add a class, give it an index in ``Label`` and a row in ``DEFECT_CLASSES``, and retrain the area head.
A new repair code goes in ``survey/catalogue.py``.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

IGNORE = 255


class Label(IntEnum):
    BACKGROUND = 0
    CRACK = 1
    PEELING = 2
    BRICK_DAMAGE = 3  # of stone too
    JOINT = 4  # learned so that mortar is not taken for a crack; never a defect
    MISSING_TILE = 5
    STAIN = 6
    VEGETATION = 7
    GROWTH = 8  # algae, moss and lichen
    OPEN_JOINT = 9

    @property
    def key(self) -> str:
        """Return the name that files and users know the class by."""
        return self.name.lower()

    @property
    def is_line(self) -> bool:
        """Return whether the class is traced along its middle and measured by length."""
        return self in DEFECT_CLASSES and DEFECT_CLASSES[self].shape == "line"


@dataclass(frozen=True)
class ClassSpec:
    title: str
    colour: str  # in reports, drawings and QGIS
    overlay_rgb: tuple[int, int, int]  # on the contact sheet of ``evaluate``
    repair: str  # the default repair code
    shape: Literal["line", "area"] = "area"
    is_loss: bool = False  # material is missing
    is_superficial: bool = False  # it lies on the surface, so it has no depth and hardly affects condition
    synonyms: tuple[str, ...] = ()  # its other names in labelled sets
    # Only the encoder finds a class that has this. The segmenter learns its pixels as the class named here.
    segmented_as: Label | None = None


DEFECT_CLASSES = {
    Label.CRACK: ClassSpec("Crack", "#e3120b", (255, 0, 0), "R1", shape="line"),
    Label.PEELING: ClassSpec(
        "Peeling and spalling",
        "#ff9f1c",
        (255, 200, 0),
        "R2",
        is_loss=True,
        synonyms=("spalling", "plaster_loss"),
    ),
    Label.BRICK_DAMAGE: ClassSpec(
        "Brick or stone damage",
        "#a23bd6",
        (255, 0, 255),
        "R3",
        is_loss=True,
        synonyms=("stone_damage", "brick_or_stone_damage"),
    ),
    Label.MISSING_TILE: ClassSpec("Missing tile", "#f0369b", (0, 220, 255), "R4", is_loss=True),
    Label.STAIN: ClassSpec("Stain", "#1e88e5", (40, 80, 255), "R5", is_superficial=True),
    Label.VEGETATION: ClassSpec("Vegetation", "#1faa59", (0, 220, 0), "R6", is_superficial=True),
    # These two repair codes are not R7 and R8, which many profiles define for themselves.
    Label.GROWTH: ClassSpec(
        "Biological growth",
        "#8a9a12",
        (170, 255, 60),
        "R8G",
        is_superficial=True,
        synonyms=("algae", "moss", "lichen", "biological_growth"),
        segmented_as=Label.STAIN,
    ),
    Label.OPEN_JOINT: ClassSpec(
        "Open joint",
        "#00b3a4",
        (0, 160, 150),
        "R9J",
        shape="line",
        synonyms=("mortar_loss", "missing_mortar"),
        segmented_as=Label.JOINT,
    ),
}

DEFECTS = tuple(DEFECT_CLASSES)
ENCODER_DEFECTS = tuple(label for label, spec in DEFECT_CLASSES.items() if spec.segmented_as is not None)
SEGMENTER_LABELS = tuple(label for label in Label if label not in ENCODER_DEFECTS)  # its channels, in order
SEGMENTER_DEFECTS = tuple(label for label in DEFECTS if label in SEGMENTER_LABELS)
AREA_DEFECTS = tuple(label for label, spec in DEFECT_CLASSES.items() if spec.shape == "area")
LOSSES = tuple(label for label, spec in DEFECT_CLASSES.items() if spec.is_loss)
LOSS_KEYS = tuple(label.key for label in LOSSES)
DEFECT_KEYS = tuple(label.key for label in DEFECTS)
SUPERFICIAL_KEYS = tuple(label.key for label, spec in DEFECT_CLASSES.items() if spec.is_superficial)
