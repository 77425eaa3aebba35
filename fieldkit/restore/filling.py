"""This module fills each damaged block of a candidate, with the treatment of each of its fills."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box
from fieldkit.core.tasks import run_tasks
from fieldkit.restore import treatments
from fieldkit.restore.boxes import distance_to, paste, ramp
from fieldkit.restore.candidate import FADE_PX, Candidate, context_window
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
from fieldkit.restore.prefill import membrane_fill
from fieldkit.restore.quilting import PATCH_PX, add_grain, select_wide_holes
from fieldkit.restore.tones import Tones

_MIN_DONOR_PX = 16 * PATCH_PX**2
_FEATHER_PX = 12  # over which new render is worked into the old


class _Canvas:
    """A canvas is a window of the wall while it is filled. ``made`` indexes the ``legend`` for each pixel."""

    def __init__(self, candidate: Candidate, plan: TreatmentMap, box: Box) -> None:
        rgb, valid = candidate.wall.image.read(box)
        self.box, self.fills, self._plan = box, plan.read(box), plan
        self.original = rgb * np.float32(1 / 255)
        self.rgb, self.known = self.original.copy(), valid & (self.fills < 0)
        self.sound = self.known & ~candidate.wall.spared(box)  # Nothing else may be copied.
        self.legend: list[str | Origin] = list(MEANS)
        self.made = np.full(box.shape, self.legend.index("network"))
        self.inlaid = inlay_mask(candidate.inlays, box)
        self.note(self.inlaid, "tile")

    def select(self, *names: str) -> Array:
        return self._plan.select(self.fills, *names) & ~self.inlaid

    def note(self, where: Array, means: str) -> None:
        self.made[where] = self.legend.index(means)

    def paint(self, where: Array, rgb: Array, means: str) -> None:
        self.rgb[where] = rgb[where]
        self.note(where, means)

    def prefill(self) -> None:
        """Stretch a membrane over all that is not known. Deep in a vast hole it follows the overview."""
        if (far := distance_to(self.known) > MAX_DEPTH_PX).any():
            self.rgb[far] = self._plan.damage.upsample(self._plan.damage.colour, self.box)[far]
        self.rgb = membrane_fill(self.rgb, self.known | far)


def fill_candidate(
    candidate: Candidate, plan: TreatmentMap, request: Request, inpainter: Inpainter, workers: int
) -> list[FillRecord]:
    """Fill each damaged block, with as many views as the budget allows. Each candidate has its own views."""
    damage, settings = candidate.damage, request.settings
    affordable = int(settings.budget_megapixels * 1e6 / max(damage.damaged_area_px(128), 1))
    count = min(max(affordable, 1), settings.views)
    views = range((candidate.number - 1) * count, candidate.number * count)
    task = partial(_fill_block, candidate, plan, request, inpainter, views)
    blocks = run_tasks(
        task, list(damage.packed), "Filling the damage", 1 if request.method.repaint else workers
    )
    return summarise_fills(plan, (tally for tallies in blocks for tally in tallies))


def _fill_block(
    candidate: Candidate, plan: TreatmentMap, request: Request, inpainter: Inpainter, views: range, block: Box
) -> Sequence[FillTally]:
    """Lay the repeats, clean, reconstruct what is left, paint the other treatments, and save the result."""
    shape, settings = candidate.damage.shape, request.settings
    reach = block.expand(FADE_PX, shape)
    to_fill = candidate.pixels_to_fill(reach)
    canvas = _Canvas(candidate, plan, context_window(candidate.damage.read_mask(reach), reach, shape))
    wanted = np.zeros(canvas.box.shape, bool)
    paste(wanted, canvas.box, to_fill, reach, to_fill)
    random = np.random.default_rng([candidate.number, block.top, block.left])

    if (rendered := canvas.select("render", "matching_render")).any():
        substrate = treatments.find_substrate(canvas.original, rendered, canvas.sound)
        canvas.sound, canvas.known = canvas.sound & ~substrate, canvas.known & ~substrate
    _lay_pieces(candidate, canvas)
    if (dirty := canvas.select("cleaning")).any():
        if not canvas.known.any():  # Deep in a vast stain, only the overview has the clean wall's colour.
            canvas.prefill()
        cleaned = treatments.clean(canvas.original, dirty, canvas.rgb, canvas.known)
        canvas.paint(dirty, cleaned, "own detail")
        canvas.known |= dirty

    redrawn = canvas.select("reconstruction", "tratteggio")
    wide = select_wide_holes(redrawn | (matched := canvas.select("matching_render")), settings.grain_from_px)
    unknown = wanted & ~canvas.known
    canvas.prefill()
    inpainted = unknown & (redrawn | matched & ~wide)
    canvas.rgb = fill_window(inpainter, canvas.rgb, canvas.known, inpainted, views, settings.multi_scale)
    if (quilted := unknown & redrawn & wide).any():
        _quilt(candidate, plan, canvas, quilted, random)
    if (coated := unknown & matched).any():
        _match_render(canvas, plan.tones, coated, wide)
    if request.method.repaint and (repainted := wanted & (redrawn | matched)).any():
        seed = int(random.integers(2**31))
        canvas.paint(repainted, request.method.repaint(canvas.rgb.clip(0, 1), repainted, seed), "diffusion")
    _paint_finishes(canvas, plan.tones)

    candidate.save_block(block, canvas.rgb[wanted])
    own = np.full(block.shape, -1), np.zeros(block.shape, int)
    for target, values in zip(own, (canvas.fills, canvas.made), strict=True):
        paste(target, block, values, canvas.box, canvas.fills >= 0)
    return tally_block(block, *own, canvas.legend)


def _lay_pieces(candidate: Candidate, canvas: _Canvas) -> None:
    for piece in candidate.pieces_in(canvas.box):
        laid = piece.labels >= 0
        paste(canvas.rgb, canvas.box, piece.rgb * np.float32(1 / 255), piece.box, laid)
        paste(canvas.known, canvas.box, laid, piece.box, laid)
        paste(canvas.made, canvas.box, piece.labels.astype(int) + len(canvas.legend), piece.box, laid)
        canvas.legend += piece.origins
    canvas.note(canvas.inlaid, "tile")


def _quilt(
    candidate: Candidate, plan: TreatmentMap, canvas: _Canvas, where: Array, random: np.random.Generator
) -> None:
    """Add the grain of the sound wall: that of the window, or else the nearest that there is enough of."""
    donor = canvas
    if np.count_nonzero(canvas.sound) < min(_MIN_DONOR_PX, canvas.sound.size // 8):
        (donor := _Canvas(candidate, plan, candidate.damage.find_donor(canvas.box))).prefill()
    if donor.sound.any():
        # No patch is wholly sound on a derelict wall, so the damage that stays is painted out of them.
        clean = membrane_fill(donor.rgb, donor.sound | ~donor.known)
        canvas.paint(where, add_grain(canvas.rgb, canvas.known, where, clean, donor.sound, random), "texture")


def _match_render(canvas: _Canvas, tones: Tones, where: Array, wide: Array) -> None:
    """Coat a loss in the colour of the render round it. A narrow one keeps what the network continued."""
    share = (wide * ramp(distance_to(canvas.known), 0, _FEATHER_PX))[..., None]
    tone = canvas.rgb + share * (tones.read_prevailing(canvas.box) - canvas.rgb)
    canvas.rgb[where] = treatments.paint_render(tone, canvas.original, canvas.sound, canvas.box)[where]
    canvas.note(where & wide, "tone")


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
        tone = tones.read_even(box)
        canvas.paint(coat, treatments.paint_render(tone, canvas.original, canvas.sound, box), "tone")
