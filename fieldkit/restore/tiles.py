"""``--method tiles``: whole tiles go into the gaps, and the hybrid model fills whatever else is marked."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

from fieldkit.core.classes import Label
from fieldkit.detect.picture import Picture
from fieldkit.restore.marks import outline_marks
from fieldkit.restore.method import Inlay, Marks, Method, Wall, unmarked
from fieldkit.tilework.filling import fills
from fieldkit.tilework.generator import TileGenerator
from fieldkit.tilework.marked import marked_panels
from fieldkit.tilework.search import panels_of
from fieldkit.tilework.settings import TileSettings


def tile_method(settings: TileSettings, generator: Path | None = None, workers: int | None = None) -> Method:
    """``generator`` is a model from ``fieldkit train tile-generator``, which adds to the candidates."""
    maker = TileGenerator(generator) if generator else None
    inlay = partial(_inlays, settings=settings, generator=maker, workers=workers)
    return Method("tiles", inlay=inlay, details={"generator": maker and maker.sha256})


def _inlays(
    wall: Wall, seed: int, settings: TileSettings, generator: TileGenerator | None, workers: int | None
) -> list[Inlay]:
    picture, gaps = Picture(wall.image.shape, wall.image.read), _gaps(wall)
    if gaps is unmarked:
        return []
    panels = (
        marked_panels(picture, gaps, settings, workers) if gaps else panels_of(picture, settings, workers)
    )

    def laid() -> Iterator[Inlay]:
        for panel in panels:
            for fill in fills(picture, panel, generator, seed):
                mask = fill.cell & gaps(fill.box) if gaps else fill.gap
                yield Inlay(fill.box, fill.rgb, mask if wall.exact else mask | fill.gap, asdict(fill.source))

    return list(laid())


def _gaps(wall: Wall) -> Marks | None:
    """The user's mask, or the missing tiles of a run as they were reviewed. None if they are to be found."""
    if wall.exact:
        return wall.damage
    if wall.damage is unmarked:
        return None
    areas = [area for name, area in wall.outlines if name == Label.MISSING_TILE.key]
    return outline_marks(areas) if areas else unmarked
