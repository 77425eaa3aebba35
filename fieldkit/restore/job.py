"""This module restores one wall: it maps the damage, fills and ranks candidates, and writes the best."""

import hashlib
import shutil
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from threadpoolctl import threadpool_limits

from fieldkit.core.boxes import Box
from fieldkit.core.errors import InputError
from fieldkit.core.files import scratch_beside
from fieldkit.core.messages import warn
from fieldkit.core.overwrite import OutputGuard
from fieldkit.core.tasks import worker_count
from fieldkit.read.native_image import NativeImage
from fieldkit.restore.candidate import Candidate
from fieldkit.restore.damage import Hole, map_damage
from fieldkit.restore.filling import fill_candidate
from fieldkit.restore.fills import TreatmentMap
from fieldkit.restore.guide_checks import check_guide
from fieldkit.restore.guide_files import read_image_guides
from fieldkit.restore.inpainter import Inpainter
from fieldkit.restore.masks import mask_from_image
from fieldkit.restore.method import DamagedWall, Method, Request, empty_mask
from fieldkit.restore.outputs import (
    SHEET_COMMENT_PREFIX,
    Outputs,
    read_sheet_comment,
    write_fills,
    write_sources,
)
from fieldkit.restore.ranking import Score, rank_candidates, select_crops, write_contact_sheet
from fieldkit.restore.settings import RENDERS
from fieldkit.restore.structure.pieces import find_pieces
from fieldkit.restore.writing import check_format, write_invented, write_restored
from fieldkit.write.pictures import require_picture_name

_MAX_THREADS = 4  # Each thread holds the arrays of one block.
_SEARCHES_PER_MEGAPIXEL = 10  # of the budget. To seek the repeats of one hole takes about a second.


@dataclass(frozen=True)
class Restoration:
    """A restoration records what was filled on one wall. Its fields are keys of ``run.json``."""

    method: str
    model: str  # the inpainter's SHA-256
    candidate: int
    invented_px: int
    too_large: list[Hole]  # their fill is only a plausible texture
    scores: list[Score]  # the best first; none unless there were several candidates
    no_data_px: int = 0  # marked, but not filled
    tiles: int = 0  # tiles that were inlaid whole

    def describe_large_holes(self) -> str | None:
        if not self.too_large:
            return None
        widest, count = self.too_large[0], len(self.too_large)
        return (
            f"{'A hole is' if count == 1 else f'{count} holes are'} too large to fill reliably: the fill "
            "says nothing of what was there, and may repeat figures from nearby. The widest is about "
            f"{widest.across_px} px across, at column {widest.column}, row {widest.row}."
        )


def restore_wall(
    outputs: Outputs, wall: DamagedWall, request: Request, inpainter: Inpainter, earlier_sheet: Path
) -> Restoration:
    """Restore the wall and write ``outputs``, which must be draft files because they appear one by one.

    The ``earlier_sheet`` is copied among them if its candidates are still those that ``pick`` would make.
    """
    method, workers = request.method, min(worker_count(request.workers), _MAX_THREADS)
    numbers = list(range(1, request.candidates + 1)) if request.candidates > 1 else [request.pick or 1]
    inlays = {number: method.inlay(wall, number) if method.inlay else () for number in numbers}
    damage = map_damage(wall, inlays[numbers[0]], workers)
    plan = TreatmentMap(wall, damage, request.settings.choose_treatment())
    variants = [method.copies_to_skip(number) for number in numbers]
    settings, find_holes = request.settings, cache(damage.find_holes)
    searches = round(_SEARCHES_PER_MEGAPIXEL * settings.budget_megapixels)
    unaffordable = find_holes(settings.grain_from_px)[searches:]
    wider_px = unaffordable[0].across_px if unaffordable else settings.grain_from_px
    with threadpool_limits(1, "blas"):  # Its threads would only wait for each other on such small matrices.
        pieces = find_pieces(plan, wider_px, variants, workers)
    with scratch_beside(outputs.restored) as scratch:
        candidates = {
            number: Candidate(wall, damage, inlays[number], own, number, scratch)
            for number, own in zip(numbers, pieces, strict=True)
        }
        fills = {n: fill_candidate(one, plan, request, inpainter, workers) for n, one in candidates.items()}
        scores, comment = [], SHEET_COMMENT_PREFIX + _fill_digest(plan, request, inpainter)
        if len(numbers) > 1 and damage.pixels:
            boxes = select_crops(damage)
            scores = rank_candidates(list(candidates.values()), boxes)
            write_contact_sheet(outputs.sheet, list(candidates.values()), scores, boxes, comment)
        elif read_sheet_comment(earlier_sheet) == comment:
            shutil.copyfile(earlier_sheet, outputs.sheet)
        chosen = candidates[request.pick or (scores[0].candidate if scores else 1)]
        write_restored(outputs.restored, chosen, workers)
        write_invented(outputs.invented, chosen)
    if wall.guides and not chosen.pieces:
        warn(
            f"No guide changed the preview of {wall.image.path}. Plain infill, render and pointing take none."
        )
    if chosen.inlays:
        write_sources(outputs.sources, chosen.inlays)
    write_fills(outputs.fills, fills[chosen.number])
    too_large = [hole for hole in find_holes(settings.honest_px) if _is_guesswork(hole, chosen, plan)]
    return Restoration(
        method.name, inpainter.sha256, chosen.number, damage.pixels, too_large, scores, damage.no_data_px,
        len(chosen.inlays),
    )  # fmt: skip


def _is_guesswork(hole: Hole, candidate: Candidate, plan: TreatmentMap) -> bool:
    """Return whether the middle of a hole is shown as reconstructed, though nothing says what was there."""
    middle = Box(hole.row, hole.column, hole.row + 1, hole.column + 1)
    is_redrawn = plan.select(plan.read(middle), "reconstruction", "tratteggio")
    return bool((is_redrawn & ~candidate.repeated_mask(middle)).any())


def _fill_digest(plan: TreatmentMap, request: Request, inpainter: Inpainter) -> str:
    """Return a digest of the wall, its mask and the settings, which together determine the candidates."""
    recipe = request.settings, request.method.name, dict(request.method.details), inpainter.sha256
    damage, guides = plan.damage, [(guide.kind, guide.points) for guide in plan.wall.guides]
    digest = hashlib.sha256(repr((recipe, list(damage.packed), plan.treatments.tolist(), guides)).encode())
    for values in (damage.colour, *damage.packed.values()):
        digest.update(values.tobytes())
    return digest.hexdigest()


def restore_image(
    image: Path,
    mask: Path | None,
    output: Path,
    request: Request | None = None,
    *,
    guides: Path | None = None,
    grow: bool = False,
    overwrite: bool = False,
) -> Restoration:
    """Inpaint ``image`` where ``mask`` is not zero. Write ``output`` and the files of ``Outputs.beside``."""
    request, outputs = request or Request(), Outputs.beside(output)
    if not (mask or request.method.inlay):
        raise InputError(f"Say what to fill in {image} with --mask: a picture of its size, white on black.")
    if output.suffix.lower() in (".jpg", ".jpeg"):
        raise InputError(f"{output}: JPEG would change the sound pixels too. Write a .png or a .tif.")
    require_picture_name(output)
    planned = [output, outputs.invented, outputs.fills]
    planned += [outputs.sheet] * (request.candidates > 1) + [outputs.sources] * bool(request.method.inlay)
    guard = OutputGuard("restore", planned, inputs=filter(None, [image, mask, guides]), overwrite=overwrite)
    inpainter = Inpainter(request.method.model)
    with ExitStack() as stack:
        original = stack.enter_context(NativeImage(image))
        check_format(original, output)
        damage = mask_from_image(stack.enter_context(NativeImage(mask)), original) if mask else empty_mask
        original.estimate_white_level(damage)
        drawn = read_image_guides(guides, original) if guides else []
        rendered = damage if request.settings.choose_treatment() in RENDERS else empty_mask
        wall = DamagedWall(original, damage, grow=grow, rendered=rendered, exact=bool(mask), guides=drawn)
        for guide in drawn:
            check_guide(guide, wall)
        obsolete = outputs.paths()  # They describe the copy that is being replaced.
        drafts = Outputs.beside(stack.enter_context(guard.drafts(obsolete))[output])
        restoration = restore_wall(drafts, wall, request, inpainter, outputs.sheet)
        if outputs.sheet not in planned and drafts.sheet.exists():
            obsolete.remove(outputs.sheet)  # Its candidates are still the same.
    _warn_about_result(restoration, request.method, image, mask, output)
    return restoration


def _warn_about_result(
    restoration: Restoration, method: Method, image: Path, mask: Path | None, output: Path
) -> None:
    if restoration.no_data_px:
        warn(
            f"{restoration.no_data_px:,} px that {mask} marks are transparent or have no data in "
            f"{image}, and were not filled. To fill them, make them opaque, in any colour."
        )
    elif not restoration.invented_px and mask:
        warn(f"Nothing is marked in {mask}, so the copy is unchanged.")
    elif not restoration.invented_px:
        warn(f"No lost tile was found in {image}, so the copy is unchanged. Mark any gaps with --mask.")
    elif method.inlay and not restoration.tiles:
        warn(f"{mask} marks no whole tile of {image}, so the hybrid model filled it instead.")
    if caution := restoration.describe_large_holes():
        warn(f"{output}: {caution}")
