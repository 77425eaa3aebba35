"""This module inlays whole tiles in the gaps, for ``--method tiles``. The hybrid model fills the rest."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

from fieldkit.core.classes import Label
from fieldkit.core.raster_reader import RasterReader
from fieldkit.restore.masks import mask_from_outlines
from fieldkit.restore.method import DamagedWall, Inlay, Method, empty_mask
from fieldkit.tilework.filling import fill_gaps_with_tiles
from fieldkit.tilework.generator import TileGenerator
from fieldkit.tilework.marked import find_marked_panels, marked_shares
from fieldkit.tilework.search import find_panels
from fieldkit.tilework.settings import TileSettings


def tile_method(settings: TileSettings, generator: Path | None = None, workers: int | None = None) -> Method:
    """Return the method. A ``generator`` from ``fieldkit train tile-generator`` adds tiles to choose from."""
    model = TileGenerator(generator) if generator else None
    inlay = partial(_make_inlays, settings=settings, generator=model, workers=workers)
    return Method("tiles", inlay=inlay, details={"generator": model and model.sha256})


def _make_inlays(
    wall: DamagedWall, seed: int, settings: TileSettings, generator: TileGenerator | None, workers: int | None
) -> list[Inlay]:
    """Fill the gaps in the user's mask, or else a run's reviewed missing tiles, or else those detected."""
    picture = RasterReader(wall.image.shape, wall.image.read)
    reviewed = [one.area_px for one in wall.outlines if one.class_name == Label.MISSING_TILE.key]
    gaps = wall.damage if wall.exact else mask_from_outlines(reviewed)
    if wall.exact or reviewed:
        panels = find_marked_panels(picture, gaps, settings, workers)
    else:
        panels = find_panels(picture, settings, workers) if wall.damage is empty_mask else []
    inlays = []
    for panel in (panel for panel in panels if len(panel.lost)):
        damaged = marked_shares(panel, lambda box: wall.damage(box) | wall.spared(box), picture.shape) > 0
        for fill in fill_gaps_with_tiles(picture, panel, generator, seed, damaged):
            mask = fill.cell & gaps(fill.box) | fill.gap & (not wall.exact)
            inlays.append(Inlay(fill.box, fill.rgb, mask, asdict(fill.source)))
    return inlays
