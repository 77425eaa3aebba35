"""This module merges a new run with the review of the last."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from fieldkit.core.errors import InputError
from fieldkit.core.findings import Finding
from fieldkit.core.messages import warn
from fieldkit.core.progress import track
from fieldkit.review.edits import read_review
from fieldkit.review.proposals import propose_defects
from fieldkit.review.rows import assign_free_ids, reuse_rows
from fieldkit.review.transfer import ReviewTransfer
from fieldkit.store.entries import Entry, Marks, Review, SurfaceMark
from fieldkit.store.geopackage import Database
from fieldkit.store.ownership import CROPS
from fieldkit.store.schema import LAYERS
from fieldkit.survey.orthophotos import Orthophotos
from fieldkit.survey.surface import Cover, SurveySurface
from fieldkit.survey.survey import Survey

Findings = Mapping[str, Sequence[Finding]]  # by surface id

_MOST_GROWTH = 1.5  # of a reviewed surface's inspected area; with more, much of it has not been reviewed


def first_review(now: Survey, findings: Findings) -> Review:
    """Return a run's findings as proposals. Nothing is measured."""
    return Review(_propose(now, findings, Review(), set()))


def merge_run(database: Database, transfer: ReviewTransfer, findings: Findings) -> Review:
    """Return all that people decided, on the new surfaces, and the findings that add to it, unmeasured."""
    before, now = transfer.before, transfer.now
    earlier = read_review(database, before)
    decided = _transfer_review(earlier, transfer)
    _warn_of_own_layers(database, before, now)
    untouched = [entry for entry in earlier.entries if not entry.reviewed]
    if held := _learned_and_reviewed(before, decided.marks):
        kept = [e for e in untouched if (e.defect.surface, e.defect.class_name) in held and not e.withdrawn]
        untouched = [
            e for e in untouched if (e.defect.surface, e.defect.class_name) not in held or e.withdrawn
        ]
        decided = replace(decided, entries=[*decided.entries, *map(transfer.move_entry, kept)])
        findings = {on: [f for f in found if (on, f.label.key) not in held] for on, found in findings.items()}
    standing = {entry.defect.defect_id for entry in untouched if not entry.withdrawn}
    proposed, withdrawn = reuse_rows(_propose(now, findings, decided, standing), untouched, now, transfer)
    entries = [*decided.entries, *proposed]
    return replace(
        decided, entries=[*entries, *assign_free_ids(withdrawn, replace(decided, entries=entries))]
    )


def replace_lost_rasters(before: Survey, now: Survey, orthos: Orthophotos) -> Survey:
    """People delete rasters to save space. A surface that lies where it did can stand in for its old self."""
    surfaces = dict(before.surfaces)
    for name, old in before.surfaces.items():
        if old.record.relief and not old.raster("relief"):
            new = now.surfaces.get(name)
            same = new and new.record.frame == old.record.frame
            surfaces[name] = replace(new, record=old.record) if new and same else old.without_relief()
        try:
            orthos.whole(surfaces[name], 16)
        except InputError:  # It is damaged, or an image editor has dropped its transparency.
            surfaces[name] = replace(surfaces[name], elsewhere={"ortho": None})
    return replace(before, surfaces=surfaces)


def _learned_and_reviewed(before: Survey, marks: Marks) -> set[tuple[str, str]]:
    """Return the surfaces and classes whose learned proposals stay, since nothing will learn them again."""
    if not (learned := before.record.learned):
        return set()
    reviewed = [name for name in learned.surfaces if marks.get(name, SurfaceMark()).reviewed]
    return set(product(reviewed, learned.classes))


def _propose(now: Survey, findings: Findings, decided: Review, standing: set[str]) -> list[Entry]:
    entries = [
        entry
        for surface in now.surfaces.values()
        for entry in propose_defects(findings[surface.id], surface, now, decided, standing)
    ]
    return assign_free_ids(entries, decided)


def _transfer_review(review: Review, transfer: ReviewTransfer) -> Review:
    before, now = transfer.before, transfer.now
    kept = [entry for entry in review.entries if entry.reviewed]
    entries = [transfer.move_entry(entry) for entry in track(kept, "Carrying over the review", len(kept))]
    dismissed = [transfer.dismissed(one) for one in review.dismissed]
    for defect in (entry.defect for entry in entries):  # a stranded defect cannot be cut out afresh
        crop = before.folder / CROPS / Path(defect.crop or "").name
        if "crop" not in defect.by_hand and crop.is_file():
            (now.folder / CROPS).mkdir(exist_ok=True)
            shutil.copy(crop, now.folder / CROPS)
    return replace(
        review, entries=entries, dismissed=dismissed, marks=_transfer_marks(review.marks, transfer)
    )


def _transfer_marks(marks: Marks, transfer: ReviewTransfer) -> Marks:
    """A surface stops being reviewed when it shows later imagery, or much more fabric, than was reviewed."""
    standing = dict(marks)
    for name in (name for name, mark in marks.items() if mark.reviewed):
        old, new = transfer.before.surfaces.get(name), transfer.now.surfaces.get(name)
        if transfer.shows_anew(name):
            cause = "it is now drawn from other imagery"
        elif old and new and _has_grown(old, new, transfer.motion.scale):
            cause = "much more of it is now inspected"
        else:
            continue
        warn(f"{name} is no longer marked as reviewed, because {cause}. Review it again.")
        standing[name] = replace(marks[name], reviewed=False)
    return standing


def _has_grown(old: SurveySurface, new: SurveySurface, scale: float) -> bool:
    if not old.raster("coverage"):
        return False
    old_area, new_area = (
        (cover == Cover.INSPECTED).sum() * grid.pixel**2 for grid, cover in (old.coverage, new.coverage)
    )
    return bool(new_area > _MOST_GROWTH * old_area * scale**2)


def _warn_of_own_layers(database: Database, before: Survey, now: Survey) -> None:
    own = [name for name in database.layer_names() if name not in LAYERS and not name.startswith("fieldkit_")]
    frames = [{name: s.record.frame for name, s in run.surfaces.items()} for run in (before, now)]
    if own and any(frames[1].get(name, frame) != frame for name, frame in frames[0].items()):
        warn(
            f"The surfaces may have moved, and your own layers ({', '.join(own)}) stay as they were. Check "
            "them."
        )
