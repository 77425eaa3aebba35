"""This module defines a restoration's inputs: the wall, the method and the request."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from shapely import Geometry

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.errors import InputError
from fieldkit.read.native_image import NativeImage
from fieldkit.restore.guides import PixelGuide
from fieldkit.restore.settings import RestoreSettings, Treatment

MaskReader: TypeAlias = Callable[[Box], Array]  # returns the mask within a box
_MAX_CANDIDATES = 12


def empty_mask(box: Box) -> Array:
    return np.zeros(box.shape, bool)


@dataclass(frozen=True)
class DefectOutline:
    """This is one of a survey's defects, as it is to be filled."""

    defect_id: str
    class_name: str
    area_px: Geometry  # in pixel corners
    treatment: Treatment


@dataclass(frozen=True)
class DamagedWall:
    """A damaged wall is a picture with the masks and outlines of its damage."""

    image: NativeImage
    damage: MaskReader = empty_mask  # to be filled
    spared: MaskReader = empty_mask  # damage that stays, and that no fill may copy
    grow: bool = False  # whether to grow the mask over a rim of damage that it missed
    rendered: MaskReader = empty_mask  # the damage that gets new render
    pixel_m: float | None = None
    exact: bool = False  # whether the user's mask forbids changing anything else
    outlines: Sequence[DefectOutline] = ()  # a run's defects to fill
    guides: Sequence[PixelGuide] = ()


@dataclass(frozen=True)
class Inlay:
    """An inlay is a finished piece, such as a tile, that replaces the pixels under its ``mask``."""

    box: Box
    rgb: Array  # 8-bit, of the box's shape
    mask: Array
    source: Mapping[str, Any]  # where it came from, as JSON


@dataclass(frozen=True)
class Method:
    """Repeats fill the wide holes that ``inlay`` leaves, and the hybrid model fills the rest.

    The method named "hybrid" looks for no repeats. ``repaint`` may improve on any of these fills.
    ``inlay(wall, seed)`` sees the whole wall. Its pieces must cover the same pixels whatever the seed.
    ``repaint(rgb, holes, seed)`` gets a window of filled RGB in 0..1, and returns it with ``holes`` redone.
    """

    name: str = "structure"
    model: Path | None = None  # an inpainter in place of the shipped one
    inlay: Callable[[DamagedWall, int], Sequence[Inlay]] | None = None
    repaint: Callable[[Array, Array, int], Array] | None = None
    details: Mapping[str, Any] = field(default_factory=dict)  # its own settings, for the record

    def copies_to_skip(self, candidate: int) -> int | None:
        """Return how many of the best repeats a candidate passes over, or None if it uses none.

        The second uses none, so that a pattern that was wrongly continued always has an alternative.
        """
        return None if self.name == "hybrid" or candidate == 2 else max(candidate - 2, 0)


@dataclass(frozen=True)
class Request:
    """A request says how to restore. The best of ``candidates`` fills is written, unless ``pick`` is set."""

    settings: RestoreSettings = field(default_factory=RestoreSettings)
    method: Method = field(default_factory=Method)
    candidates: int = 1
    pick: int | None = None
    workers: int | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.candidates <= _MAX_CANDIDATES:
            raise InputError(f"--candidates must be from 1 to {_MAX_CANDIDATES}.")
        most = self.candidates if self.candidates > 1 else _MAX_CANDIDATES
        if self.pick is not None and not 1 <= self.pick <= most:
            raise InputError(f"--pick must be the number of a candidate, from 1 to {most}.")
