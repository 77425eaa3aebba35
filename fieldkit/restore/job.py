"""Restoring one wall, from its damage to its files."""

import json
import logging
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path

from fieldkit.core.errors import InputError
from fieldkit.core.files import scratch_beside
from fieldkit.core.tasks import worker_count
from fieldkit.read.image_outputs import check_picture_output
from fieldkit.read.original import Original
from fieldkit.restore.candidate import Candidate, fill
from fieldkit.restore.choosing import Score, places, ranked, write_sheet
from fieldkit.restore.damage import Hole, survey_damage
from fieldkit.restore.inpainter import Inpainter
from fieldkit.restore.marks import mask_marks
from fieldkit.restore.method import Method, Wall, unmarked
from fieldkit.restore.settings import RestoreSettings
from fieldkit.restore.writing import check_format, write_invented, write_restored

log = logging.getLogger(__name__)

MAX_CANDIDATES = 12
_MAX_THREADS = 4  # each holds a block's arrays


@dataclass(frozen=True)
class Request:
    """How to restore. Of ``candidates`` alternatives the best is written, unless one is the ``pick``."""

    settings: RestoreSettings = field(default_factory=RestoreSettings)
    method: Method = field(default_factory=Method)
    candidates: int = 1
    pick: int | None = None
    workers: int | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.candidates <= MAX_CANDIDATES:
            raise InputError(f"--candidates must be from 1 to {MAX_CANDIDATES}.")
        most = self.candidates if self.candidates > 1 else MAX_CANDIDATES
        if self.pick is not None and not 1 <= self.pick <= most:
            raise InputError(f"--pick must be the number of a candidate, from 1 to {most}.")


@dataclass(frozen=True)
class Outputs:
    restored: Path
    invented: Path  # the mask
    sheet: Path  # written where there are candidates to choose from
    sources: Path  # written where the method lays pieces

    @classmethod
    def beside(cls, restored: Path) -> "Outputs":
        endings = (f".invented{restored.suffix}", ".candidates.jpg", ".sources.json")
        return cls(restored, *(restored.with_name(restored.stem + ending) for ending in endings))

    def paths(self) -> list[Path]:
        return list(vars(self).values())


@dataclass(frozen=True)
class Restoration:
    method: str
    model: str  # the inpainter's SHA-256
    candidate: int
    invented_px: int
    too_large: list[Hole]  # their fill is only a plausible texture
    scores: list[Score]  # the best first; none unless there were several candidates

    def caution(self) -> str | None:
        if not self.too_large:
            return None
        widest, count = self.too_large[0], len(self.too_large)
        return (
            f"{'A hole is' if count == 1 else f'{count} holes are'} too large to fill honestly: the fill "
            "is a likely texture, and says nothing of what was there. The widest is about "
            f"{widest.across_px} px across, at column {widest.column}, row {widest.row}."
        )


def restore_wall(outputs: Outputs, wall: Wall, request: Request, inpainter: Inpainter) -> Restoration:
    """Write the ``outputs``, which must be a draft's: they do not appear all at once."""
    method, workers = request.method, min(worker_count(request.workers), _MAX_THREADS)
    numbers = list(range(1, request.candidates + 1)) if request.candidates > 1 else [request.pick or 1]
    inlays = {number: method.inlay(wall, number) if method.inlay else () for number in numbers}
    damage = survey_damage(wall, inlays[numbers[0]], workers)
    with scratch_beside(outputs.restored) as scratch:
        candidates = {number: Candidate(wall, damage, inlays[number], number, scratch) for number in numbers}
        for candidate in candidates.values():
            fill(candidate, method, inpainter, request.settings, workers)
        scores = []
        if len(numbers) > 1 and damage.pixels:
            boxes = places(damage)
            scores = ranked(list(candidates.values()), boxes)
            write_sheet(outputs.sheet, list(candidates.values()), scores, boxes)
        chosen = candidates[request.pick or (scores[0].candidate if scores else 1)]
        write_restored(outputs.restored, chosen, workers)
        write_invented(outputs.invented, chosen)
    if chosen.inlays:
        sources = [{"box": asdict(inlay.box), **inlay.source} for inlay in chosen.inlays]
        outputs.sources.write_text(json.dumps(sources, indent=1) + "\n", encoding="utf-8")
    too_large = damage.holes(wider_px=request.settings.honest_px)
    return Restoration(method.name, inpainter.sha256, chosen.number, damage.pixels, too_large, scores)


def restore_image(
    image: Path, mask: Path | None, output: Path, request: Request | None = None, *, grow: bool = False
) -> Restoration:
    """Write a copy of ``image`` with what is non-zero in ``mask`` filled, and ``Outputs.beside`` it."""
    request, outputs = request or Request(), Outputs.beside(output)
    if not (mask or request.method.inlay):
        raise InputError(f"Say what to fill in {image} with --mask: a picture of its size, white on black.")
    if output.suffix.lower() in (".jpg", ".jpeg"):
        raise InputError(f"{output}: JPEG would change the sound pixels too. Write a .png or a .tif.")
    inputs = [image, *filter(None, [mask])]
    check_picture_output(output, *inputs)
    check_picture_output(outputs.invented, *inputs)
    if clash := next((path for path in inputs if path.resolve() == outputs.sheet.resolve()), None):
        raise InputError(f"The contact sheet of {output} would overwrite {clash}. Choose another name.")
    inpainter = Inpainter(request.method.model)
    with ExitStack() as stack:
        original = stack.enter_context(Original(image))
        check_format(original, output)
        damage = mask_marks(stack.enter_context(Original(mask)), original) if mask else unmarked
        drafts = Outputs.beside(stack.enter_context(scratch_beside(output)) / output.name)
        wall = Wall(original, damage, grow=grow, exact=bool(mask))
        restoration = restore_wall(drafts, wall, request, inpainter)
        outputs.sources.unlink(missing_ok=True)  # it told of the copy that is being replaced
        for draft, path in zip(drafts.paths(), outputs.paths(), strict=True):
            if draft.exists():
                draft.replace(path)
    if not restoration.invented_px:
        log.warning(
            "Nothing is marked in %s where %s has data, so the copy is unchanged.", mask or "it", image
        )
    if caution := restoration.caution():
        log.warning("%s: %s", output, caution)
    return restoration
