"""This module turns a conservator's guides into copies."""

from functools import partial

import cv2
import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.restore.boxes import pad
from fieldkit.restore.guides import Curve, PixelGuide
from fieldkit.restore.structure.alignment import compare
from fieldkit.restore.structure.gap import HoleFrame
from fieldkit.restore.structure.scene import Copy, PointMap, SoundWall, Window, affine_map

_SLIDES_TRIED, _SLIDES_KEPT = 24, 3  # in each direction along a line
_FURTHEST_SLIDE = 1.5  # in sizes of the gap's box


def copy_as_drawn(source: SoundWall, guide: PixelGuide) -> Copy:
    return Copy(f"{guide.kind} guide", affine_map(*guide.motion), imposed=_everywhere, own_scene=source)


def follow_line(scene: SoundWall, gap: HoleFrame, guide: PixelGuide) -> list[Copy]:
    """Return the copies that slide along the line and fit best where it enters the hole."""
    curve, view = Curve(guide.colrow), gap.coarse
    near, longest_px = curve.is_near(view.window.colrow), _FURTHEST_SLIDE * max(gap.box.shape)

    def cost(copy: Copy) -> float:
        """Add the share of the line's hole that it leaves open to its error where the line enters."""
        layer = scene.read(copy, view.window)
        error, unrelated, weight = compare(layer, view)
        entry = weight * (near + 0.05)
        uncovered = (near & view.hole & ~layer.valid).sum() / max(int((near & view.hole).sum()), 1)
        return float(((entry * error).sum() + 1e-6) / ((entry * unrelated).sum() + 1e-6) + uncovered)

    copies = []
    for direction in (1, -1):
        slides_px = direction * np.linspace(gap.rim_px / 2, longest_px, _SLIDES_TRIED).astype(int)
        maps = (tabulate(partial(curve.slide, by_px=slide), gap) for slide in slides_px)
        tried = [Copy("follow guide", source_of, imposed=curve.is_near) for source_of in maps]
        copies += sorted(tried, key=cost)[:_SLIDES_KEPT]
    return copies


def _everywhere(colrow: Array) -> Array:
    return np.ones(colrow.shape[:-1], bool)


def tabulate(exact: PointMap, gap: HoleFrame) -> PointMap:
    """Return a quick map, which interpolates the exact one between rough cells of the gap."""
    step = 2 << gap.level
    window = Window(pad(gap.box, 2 * step), gap.level + 1)
    table = (exact(window.colrow) - window.colrow).astype(np.float32)
    corner = window.colrow[0, 0]
    return lambda colrow: (
        colrow
        + cv2.remap(table, (colrow - corner) / step, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    )
