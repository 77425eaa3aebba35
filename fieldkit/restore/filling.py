"""This module fills each damaged block of a candidate, with the treatment of each of its fills."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.masks import dilate_disk, distance_to
from fieldkit.core.pixels import copy_where, pick, put
from fieldkit.core.tasks import run_tasks
from fieldkit.restore import render, treatments
from fieldkit.restore.boxes import group_pixels, intersect, paste, translate
from fieldkit.restore.candidate import FADE_PX, Candidate
from fieldkit.restore.damage import inlay_mask
from fieldkit.restore.fills import (
    MEANS,
    FillRecord,
    FillTally,
    Origin,
    TreatmentMap,
    summarise_fills,
    tally_block,
)
from fieldkit.restore.hybrid import MAX_DEPTH_PX, fill_window
from fieldkit.restore.inpainter import Inpainter
from fieldkit.restore.method import Request
from fieldkit.restore.palette import Palette
from fieldkit.restore.prefill import membrane_fill
from fieldkit.restore.quilting import PATCH_PX, add_grain, select_wide_holes
from fieldkit.restore.settings import RENDERS
from fieldkit.restore.tones import Tones

_CONTEXT_PX = 160  # of wall that is read round a fill
_CLEANING_CONTEXT_PX = 64
_MIN_DONOR_PX = 16 * PATCH_PX**2


@dataclass(frozen=True)
class _Effort:
    """This is as much of the network's work as the budget allows."""

    views: range
    multi_scale: bool


class _Canvas:
    """A canvas is a window of the wall while it is filled. ``made`` indexes the ``legend`` for each pixel."""

    def __init__(self, candidate: Candidate, plan: TreatmentMap, box: Box) -> None:
        rgb, valid = candidate.wall.image.read(box)
        self.box, self.fills, self.candidate, self.plan = box, plan.read(box), candidate, plan
        self.original = rgb * np.float32(1 / 255)
        self.rgb, self.known = self.original.copy(), valid & (self.fills < 0)
        self.sound = self.known & ~candidate.wall.spared(box)  # Nothing else may be copied.
        self.legend: list[str | Origin] = list(MEANS)
        self.made = np.full(box.shape, self.legend.index("network"), np.int32)
        self.inlaid = inlay_mask(candidate.inlays, box)
        self.note(self.inlaid, "tile")

    def select(self, *names: str) -> Array:
        return self.plan.select(self.fills, *names) & ~self.inlaid

    def drop_substrate(self) -> None:
        """Treat what looks like the wall beneath lost render as neither sound nor known."""
        if (rendered := self.select(*RENDERS)).any():
            substrate = render.find_substrate(self.original, rendered, self.sound)
            self.sound, self.known = self.sound & ~substrate, self.known & ~substrate

    def note(self, where: Array, means: str) -> None:
        self.made[where] = self.legend.index(means)

    def paint(self, where: Array, rgb: Array, means: str) -> None:
        copy_where(self.rgb, rgb, where)
        self.note(where, means)

    def prefill(self) -> None:
        """Stretch a membrane over all that is not known. Deep in a vast hole it follows the overview."""
        if (far := distance_to(self.known) > MAX_DEPTH_PX).any():
            copy_where(self.rgb, self.plan.damage.upsample(self.plan.damage.colour, self.box), far)
        self.rgb = membrane_fill(self.rgb, self.known | far)


def fill_candidate(
    candidate: Candidate, plan: TreatmentMap, request: Request, inpainter: Inpainter, workers: int
) -> list[FillRecord]:
    """Fill each damaged block, with as many views as the budget allows. Each candidate has its own views."""
    damage, settings = candidate.damage, request.settings
    affordable = int(settings.budget_megapixels * 1e6 / max(damage.damaged_area_px(128), 1))
    count = min(max(affordable, 1), settings.views)
    views = range((candidate.number - 1) * count, candidate.number * count)
    effort = _Effort(views, settings.multi_scale and affordable > 0)
    task = partial(_fill_block, candidate, plan, request, inpainter, effort)
    blocks = run_tasks(
        task, list(damage.packed), "Filling the damage", 1 if request.method.repaint else workers
    )
    return summarise_fills(plan, (tally for tallies in blocks for tally in tallies))


def _fill_block(
    candidate: Candidate,
    plan: TreatmentMap,
    request: Request,
    inpainter: Inpainter,
    effort: _Effort,
    block: Box,
) -> Sequence[FillTally]:
    """Fill the block's damage and save it. Damage that lies far apart is filled in separate windows."""
    shape = candidate.damage.shape
    reach, tallies = block.expand(FADE_PX, shape), []
    rgb = np.zeros((*reach.shape, 3), np.float32)
    random = np.random.default_rng([candidate.number, block.top, block.left])
    for box, marked in group_pixels(candidate.damage.read_mask(reach), _CONTEXT_PX):
        box = translate(box, reach.top, reach.left)
        canvas = _Canvas(candidate, plan, box.expand(_CONTEXT_PX, shape))
        own = np.zeros(canvas.box.shape, bool)
        own[box.within(canvas.box).slices] = marked
        _fill_canvas(canvas, own & ~canvas.inlaid, request, inpainter, effort, random)
        paste(rgb, reach, canvas.rgb, canvas.box, own)
        at = (counted := intersect(block, box)).within(canvas.box).slices
        if own[at].any():
            tallies += tally_block(
                counted, np.where(own[at], canvas.fills[at], -1), canvas.made[at], canvas.legend
            )
    candidate.save_block(block, pick(rgb, candidate.pixels_to_fill(reach)))
    return tallies


def _fill_canvas(
    canvas: _Canvas,
    wanted: Array,
    request: Request,
    inpainter: Inpainter,
    effort: _Effort,
    random: np.random.Generator,
) -> None:
    """Lay the repeats, clean, reconstruct what is left, and paint the other treatments."""
    canvas.drop_substrate()
    _lay_pieces(canvas)
    _clean(canvas)
    if (lost := wanted & canvas.select("reconstruction", "tratteggio", "matching_render")).any():
        _reconstruct(canvas, lost, request, inpainter, effort, random)
    _paint_finishes(canvas, canvas.plan.tones)


def _reconstruct(
    canvas: _Canvas,
    lost: Array,
    request: Request,
    inpainter: Inpainter,
    effort: _Effort,
    random: np.random.Generator,
) -> None:
    redrawn, matched = canvas.select("reconstruction", "tratteggio"), canvas.select("matching_render")
    wide = select_wide_holes(redrawn | matched, request.settings.grain_from_px)
    unknown = lost & ~canvas.known
    canvas.prefill()
    if (inpainted := unknown & (redrawn | ~wide)).any():
        at = Box.around(inpainted, _CONTEXT_PX).slices
        canvas.rgb[at] = fill_window(
            inpainter, canvas.rgb[at], canvas.known[at], inpainted[at], effort.views, effort.multi_scale
        )
    if (quilted := unknown & redrawn & wide).any():
        _quilt(canvas, quilted, random)
    if (coated := unknown & matched).any():
        _match_render(canvas, coated, wide, random)
    if request.method.repaint:
        seed = int(random.integers(2**31))
        canvas.paint(lost, request.method.repaint(canvas.rgb.clip(0, 1), lost, seed), "diffusion")


def _lay_pieces(canvas: _Canvas) -> None:
    for piece in canvas.candidate.pieces_in(canvas.box):
        laid = piece.labels >= 0
        paste(canvas.rgb, canvas.box, piece.rgb * np.float32(1 / 255), piece.box, laid)
        paste(canvas.known, canvas.box, laid, piece.box, laid)
        paste(canvas.made, canvas.box, piece.labels.astype(int) + len(canvas.legend), piece.box, laid)
        canvas.legend += piece.origins
    canvas.note(canvas.inlaid, "tile")


def _clean(canvas: _Canvas) -> None:
    if not (dirty := canvas.select("cleaning")).any():
        return
    cleaned = np.empty_like(canvas.rgb)
    for box, own in group_pixels(dirty, _CLEANING_CONTEXT_PX):
        near = box.expand(_CLEANING_CONTEXT_PX, dirty.shape)
        if not canvas.known[near.slices].any():  # Deep in a vast stain, the clean colour comes from afar.
            canvas.prefill()
        stain = np.zeros(near.shape, bool)
        paste(stain, near, own, box, own)
        original, expected, known = (one[near.slices] for one in (canvas.original, canvas.rgb, canvas.known))
        put(cleaned[near.slices], stain, treatments.clean(original, stain, expected, known))
    canvas.paint(dirty, cleaned, "own detail")
    canvas.known |= dirty


def _find_donor(canvas: _Canvas) -> _Canvas:
    """Return the canvas, or else the nearest window that has enough sound wall to take grain from."""
    if np.count_nonzero(canvas.sound) >= min(_MIN_DONOR_PX, canvas.sound.size // 8):
        return canvas
    donor = _Canvas(canvas.candidate, canvas.plan, canvas.plan.damage.find_donor(canvas.box))
    donor.drop_substrate()
    donor.prefill()
    return donor


def _quilt(canvas: _Canvas, where: Array, random: np.random.Generator) -> None:
    """Add the grain of sound wall that has the colours of the rim, or else of any."""
    if not (sound := (donor := _find_donor(canvas)).sound).any():
        return
    if (rim := canvas.sound & dilate_disk(where, PATCH_PX)).any():
        alike = sound & ~Palette(canvas.rgb[rim]).find_foreign(donor.rgb, sound, speck_px=3)
        if alike.sum() >= min(_MIN_DONOR_PX, int(sound.sum()) // 2):
            sound = alike
    # No patch is wholly sound on a derelict wall, so the damage that stays is painted out of them.
    clean = membrane_fill(donor.rgb, sound | ~donor.known)
    at = Box.around(where, _CONTEXT_PX).slices
    grained = add_grain(canvas.rgb[at], canvas.known[at], where[at], clean, sound, random)
    copy_where(canvas.rgb[at], grained, where[at])
    canvas.note(where, "texture")


def _match_render(canvas: _Canvas, where: Array, wide: Array, random: np.random.Generator) -> None:
    """Coat a loss in the colour and finish of the render round it. A narrow one keeps the network's fill."""
    tones, donor, broad = canvas.plan.tones, _find_donor(canvas), where & wide
    tone, depth = tones.read_prevailing(canvas.box), distance_to(canvas.known)
    put(canvas.rgb, broad, render.feather_tone(pick(canvas.rgb, broad), pick(tone, broad), depth[broad]))
    canvas.note(broad, "tone")
    old = render.find_render(donor.original, tones.read_prevailing(donor.box), donor.sound)
    finish, share = render.scatter_finish(where, donor.original, old, random)
    floated = treatments.float_render(canvas.original, canvas.sound, canvas.box)
    grain = pick(finish, where) + np.sqrt(1 - share[where])[:, None] * pick(floated, where)
    put(canvas.rgb, where, pick(canvas.rgb, where) + grain)


def _paint_finishes(canvas: _Canvas, tones: Tones) -> None:
    """Paint the treatments that are meant to be told from the original."""
    box = canvas.box
    if (hatched := canvas.select("tratteggio")).any():
        canvas.rgb[hatched] = treatments.paint_tratteggio(canvas.rgb, box)[hatched]
    if (joints := canvas.select("repointing")).any():
        canvas.paint(joints, treatments.paint_mortar(canvas.original, joints, canvas.sound, box), "tone")
    if (infill := canvas.select("neutral")).any():
        canvas.paint(infill, treatments.paint_neutral(tones.read_even(box), infill, box), "tone")
    if (coat := canvas.select("render")).any():
        grain = treatments.float_render(canvas.original, canvas.sound, box)
        canvas.paint(coat, tones.read_even(box) + grain, "tone")
