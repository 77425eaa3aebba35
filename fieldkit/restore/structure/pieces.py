"""This module finds a wall's wide and guided holes, and makes a piece of what repeats explain in each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
from scipy import ndimage

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box, block_grid
from fieldkit.core.masks import open_disk, seeded_components
from fieldkit.core.tasks import raise_if_cancelled, run_tasks
from fieldkit.restore.boxes import bounding_box, hole_depth, intersect, pad, paste, translate
from fieldkit.restore.fills import Origin, Piece, TreatmentMap
from fieldkit.restore.guides import PixelGuide
from fieldkit.restore.masks import mask_from_outlines
from fieldkit.restore.quilting import select_wide_holes
from fieldkit.restore.structure.composite import Composite, compose
from fieldkit.restore.structure.gap import HoleFrame, frame_gap
from fieldkit.restore.structure.guided import copy_as_drawn, follow_line
from fieldkit.restore.structure.scene import Copy, SoundWall
from fieldkit.restore.structure.search import FOR_ORNAMENT, FOR_RENDER, Search, find_copies, search_box

_WHOLE_PX = 768  # A longer hole is filled in parts.
_PART_PX, _OVERLAP_PX = 512, 128
_MIN_MIRRORED_PX = 8  # the radius of a hole that a mirror applies to, if it reaches any so large
_REPEATED = ("reconstruction", "tratteggio", "matching_render")
_GUIDED_ONLY = ("cleaning",)  # A guide gives it the colour that it should have, and none of its detail.
_GUIDE_SLACK_PX = 64  # by which a guided copy may snap to the pattern


@dataclass(frozen=True)
class _Part:
    """A part is a hole, or some of a long one. Its ``mask`` reaches past its ``own`` box, for context."""

    box: Box
    mask: Array
    own: Box
    guides: Sequence[PixelGuide]
    search: Search | None


def find_pieces(
    plan: TreatmentMap, wider_px: int, variants: Sequence[int | None], workers: int
) -> list[list[Piece]]:
    """Return the pieces of each variant: a number of best copies to pass over, or None for guides alone."""
    if all(variant is None for variant in variants) and not plan.wall.guides:
        return [[] for _ in variants]
    task = partial(_block_pieces, plan, wider_px, variants)
    found = list(run_tasks(task, list(plan.damage.packed), "Following the pattern", workers))
    return [[piece for block in found for piece in block[index]] for index in range(len(variants))]


def _block_pieces(
    plan: TreatmentMap, wider_px: int, variants: Sequence[int | None], block: Box
) -> list[list[Piece]]:
    pieces: list[list[Piece]] = [[] for _ in variants]
    parts = list(_find_parts(plan, wider_px, block))
    if all(variant is None for variant in variants):
        parts = [replace(part, search=None) for part in parts if part.guides]
    if not parts:
        return pieces
    scene = _read_scene(plan, np.vstack([_corners(_reach(part)) for part in parts]))
    for part in parts:
        raise_if_cancelled()
        gap = _read_gap(plan, part)
        guided = [copy for guide in part.guides for copy in _guided_copies(plan, scene, gap, guide)]
        found = find_copies(scene, gap, part.search) if part.search and gap.coarse.rim.any() else []
        for variant, made in zip(variants, pieces, strict=True):
            composite = compose(scene, gap, guided if variant is None else guided + found, variant)
            if composite and (piece := _cut_out(composite, gap, part.own)):
                made.append(piece)
    return pieces


def _guided_copies(plan: TreatmentMap, scene: SoundWall, gap: HoleFrame, guide: PixelGuide) -> list[Copy]:
    """A copy or a mirror may be taken from the far end of the wall, so its source is read by itself."""
    if guide.kind == "follow":
        return follow_line(scene, gap, guide)
    return [copy_as_drawn(_read_scene(plan, guide.move(_corners(pad(gap.box, _GUIDE_SLACK_PX)))), guide)]


def _find_parts(plan: TreatmentMap, wider_px: int, block: Box) -> Iterator[_Part]:
    """Yield the holes whose middle lies in the block, and the block's parts of longer ones."""
    shape = plan.damage.shape
    outer = block.expand(_WHOLE_PX, shape)
    guides = [one for one in plan.wall.guides if min(intersect(bounding_box(one.reach, shape), outer).shape)]
    if not (guides or (plan.may_hold(outer, *_REPEATED) and plan.damage.may_hold_hole(outer, wider_px))):
        return
    fills = plan.read(outer)
    for group in (_REPEATED, _GUIDED_ONLY) if guides else (_REPEATED,):
        if not (holes := plan.select(fills, *group)).any():
            continue
        reached = [(guide, _reached_holes(guide, holes, outer)) for guide in guides]
        wide = select_wide_holes(holes, wider_px) if group is _REPEATED else np.zeros_like(holes)
        labels = cv2.connectedComponents(
            np.logical_or.reduce([wide, *(mask for _, mask in reached)]).view(np.uint8)
        )[1]
        for label, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
            bounds = translate(Box(rows.start, columns.start, rows.stop, columns.stop), outer.top, outer.left)
            for own, context in _split(bounds, block):
                at = context.within(outer).slices
                if (mask := labels[at] == label)[own.within(context).slices].any():
                    tight = Box.around(mask)
                    own_guides = [guide for guide, area in reached if area[at][mask].any()]
                    is_render = plan.select(fills[at][mask], "matching_render").mean() > 0.5
                    search = (FOR_RENDER if is_render else FOR_ORNAMENT) if group is _REPEATED else None
                    box = translate(tight, context.top, context.left)
                    yield _Part(box, mask[tight.slices], own, own_guides, search)


def _reached_holes(guide: PixelGuide, holes: Array, box: Box) -> Array:
    reach = mask_from_outlines([guide.reach])(box)
    # An axis is drawn for a loss, and not for the cracks beside it.
    if guide.kind == "mirror" and ((losses := open_disk(holes, _MIN_MIRRORED_PX)) & reach).any():
        reach &= losses
    return seeded_components(holes, reach & holes)


def _split(bounds: Box, block: Box) -> list[tuple[Box, Box]]:
    """Return the box of each part that is this block's to fill, without and with its context."""
    if max(bounds.shape) <= _WHOLE_PX:
        row, column = (bounds.top + bounds.bottom) // 2, (bounds.left + bounds.right) // 2
        return [(bounds, bounds)] * (block.top <= row < block.bottom and block.left <= column < block.right)
    cells = (
        intersect(translate(cell, block.top, block.left), bounds)
        for cell in block_grid(block.shape, _PART_PX)
    )
    return [(cell, intersect(pad(cell, _OVERLAP_PX), bounds)) for cell in cells if min(cell.shape)]


def _reach(part: _Part) -> Box:
    """Return the box from which the part may be copied, by a repeat or along a line."""
    return search_box(frame_gap(part.box)[0], (part.search or FOR_RENDER).reach_sizes)


def _corners(box: Box) -> Array:
    return np.array([(x, y) for x in (box.left, box.right) for y in (box.top, box.bottom)])


def _read_scene(plan: TreatmentMap, corners: Array) -> SoundWall:
    """Read the box round these columns and rows, or else the nearest pixel of the picture."""
    corners = corners.clip(0, np.subtract(plan.damage.shape[::-1], 1))
    # The corner is a round number, so that every hole's cells are those of the scene's pyramid.
    (left, top), (right, bottom) = np.min(corners, axis=0) // 64 * 64, np.max(corners, axis=0) + 1
    box = Box(int(top), int(left), int(bottom), int(right))
    rgb, valid = plan.wall.image.read(box)
    return SoundWall(box, rgb, valid & ~plan.damage.read_mask(box) & ~plan.wall.spared(box))


def _read_gap(plan: TreatmentMap, part: _Part) -> HoleFrame:
    box, level, rim_px = frame_gap(part.box)
    shown = box.expand(0, plan.damage.shape)
    rgba, hole = np.zeros((*box.shape, 4), np.uint8), np.zeros(box.shape, bool)
    rgb, valid = plan.wall.image.read(shown)
    paste(rgba, box, cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA), shown, valid & ~plan.damage.read_mask(shown))
    paste(hole, box, part.mask, part.box, part.mask)
    return HoleFrame(box, level, rim_px, rgba, hole)


def _cut_out(composite: Composite, gap: HoleFrame, own: Box) -> Piece | None:
    box = intersect(own, gap.box)
    at = box.within(gap.box).slices
    if (labels := composite.labels[at]).max() < 0:
        return None
    origins, view = [], gap.coarse
    for index, (copy, match) in enumerate(zip(composite.copies, composite.matches, strict=True)):
        middle = hole_depth(view.window.reduce(composite.labels == index) >= 0.5).argmax()
        column, row = np.rint(copy.locate(view.window).reshape(-1, 2)[middle]).astype(int).tolist()
        origins.append(Origin(copy.kind, column, row, round(match, 2)))
    return Piece(box, np.rint(255 * composite.rgb[at]).astype(np.uint8), labels.astype(np.int8), origins)
