"""This module proposes areas again over a whole survey, with a head that is fitted to its review."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import cv2

from fieldkit.core.classes import Label
from fieldkit.core.messages import inform, warn
from fieldkit.detect.area_head import NO_DECAY, AreaHead
from fieldkit.detect.area_map import AreaMap
from fieldkit.detect.area_scores import AreaScores
from fieldkit.detect.areas import AreaOutline, outline_classes
from fieldkit.detect.score_map import ScoreMap
from fieldkit.detect.settings import NOT_ON_PLAN, DetectSettings
from fieldkit.features.encoder import Encoder
from fieldkit.pipeline.fitting import NoExamplesError, ReviewFit, fit_to_review, head_class
from fieldkit.pipeline.job import Job
from fieldkit.pipeline.patches import PatchedSurface
from fieldkit.pipeline.record import now_utc
from fieldkit.review.renewal import AreaSearch, Renewal, renew_proposals
from fieldkit.store.entries import Review
from fieldkit.store.marks import apply_marks
from fieldkit.survey.record import LearningRecord
from fieldkit.survey.survey import Survey

_SMALLEST_PATCHES = 2  # The head alone finds no smaller defect, so the segmenter's smaller ones stay.


@dataclass(frozen=True)
class Learning:
    """This is a survey and its review after learning, with how they came to be so."""

    survey: Survey
    review: Review
    fit: ReviewFit
    sound_surfaces: list[str]  # marked as reviewed, so they gave sound wall and got no proposals
    renewal: Renewal | None  # None if there was no surface, or no class, to propose


def learn_from_review(
    survey: Survey,
    review: Review,
    before: LearningRecord | None,
    head: AreaHead,
    encoder: Encoder,
    workers: int | None,
) -> Learning:
    """Fit ``head``, and renew the proposals of the classes that have examples or were learned ``before``."""
    survey = apply_marks(survey, review.marks)
    surfaces = _searched_surfaces(survey)
    fit = fit_to_review(review, survey, surfaces, head, encoder, workers)
    reviewed = [name for name, surface in surfaces.items() if surface.on.reviewed]
    earlier = before.classes if before else []
    classes = _learned_classes(survey, fit, earlier)
    if len(reviewed) == len(surfaces) or not (classes or earlier):
        survey = replace(survey, record=survey.record.replace(learned=before))
        return Learning(survey, review, fit, reviewed, None)
    searches = {}
    for name, surface in surfaces.items():
        if name not in reviewed:
            found = _search(surface, fit, classes, survey, encoder, workers)
            found |= {old: [] for old in earlier if old not in found}  # so that its proposals go
            searches[name] = AreaSearch(found, _SMALLEST_PATCHES * surface.patch_area)
    review, renewal = renew_proposals(review, survey, searches)
    learned = LearningRecord(
        finished=now_utc(),
        model=fit.head.sha256,
        classes=classes,
        surfaces=[name for name in surfaces if name in searches or (before and name in before.surfaces)],
        examples=dict(fit.positives),
        counterexamples=dict(fit.negatives),
    )
    survey = replace(survey, record=survey.record.replace(learned=learned))
    return Learning(survey, review, fit, reviewed, renewal)


def learn_again(survey: Survey, review: Review, before: LearningRecord, job: Job) -> tuple[Survey, Review]:
    """Return a new run into a folder that has learned, with proposals that are learned from its review."""
    lost = "What was learned is not applied to this run"
    if not (job.models.encoder and job.models.head):
        warn(f"{lost}, which did not use the encoder. Run 'fieldkit learn' again.")
        return survey, review
    try:
        done = learn_from_review(
            survey, review, before, job.models.head, job.models.encoder, job.options.workers
        )
    except NoExamplesError:
        warn(
            f"{lost}, since no example lies on what this run inspected. Mark some, and run 'fieldkit learn'."
        )
        return survey, review
    if done.renewal:
        inform("The folder has learned from its review, so this run did so again.")
    return done.survey, done.review


def _searched_surfaces(survey: Survey) -> dict[str, PatchedSurface]:
    drawn = [surface for surface in survey.surfaces.values() if surface.record.ortho]
    if not drawn:
        raise NoExamplesError(f"{survey.out} has no orthophoto to learn on. Run inspect to the end first.")
    patched = (PatchedSurface(on, on.record.pixel_size_m) for on in drawn)
    if not (searched := {one.on.id: one for one in patched if one.inspected.any()}):
        cause = drawn[0].record.note or "not searched"
        raise NoExamplesError(
            f"{survey.out} has no inspected surface to learn on. {drawn[0].id} was {cause}."
        )
    return searched


def _learned_classes(survey: Survey, fit: ReviewFit, earlier: Collection[str]) -> list[str]:
    """Return the classes to propose. Saying what a class is not starts no search for it."""
    usual = replace(survey, record=survey.record.replace(learned=None)).searched_classes
    wanted = {*fit.positives, *({*fit.negatives, *earlier} & {*usual})}
    if Label.MISSING_TILE.key in wanted and survey.record.settings.tables.get("tiles", {}).get("enabled"):
        inform("Missing tiles are left as they are, since the lattice outlines them one by one.")
        wanted.remove(Label.MISSING_TILE.key)
    return [name for name in survey.catalogue.classes if name in wanted]


def _search(
    surface: PatchedSurface,
    fit: ReviewFit,
    classes: list[str],
    survey: Survey,
    encoder: Encoder,
    workers: int | None,
) -> dict[str, list[AreaOutline]]:
    """Return the outlines of each class.

    One that has only counterexamples is outlined as ``inspect`` does it, by the probability of any decay.
    One that has examples goes by its own, or it would spread over whatever other decay lies beside it.
    """
    settings, found = survey.record.settings.load("detect", DetectSettings), []
    # Moss on a wall does not teach how to tell it from lawn.
    unfit = {*NOT_ON_PLAN} - fit.shown_on_plan if surface.on.sheet == "plan" else set()
    shown = [head_class(name) for name in classes if name in fit.positives and name not in unfit]
    others = [head_class(name) for name in classes if name not in fit.positives and name not in unfit]
    with surface.open() as raster:
        area_map = AreaMap.predict(surface.grid, surface.encode(raster, encoder, workers), fit.head)
        for names, source in ((shown, _sharpen(area_map, shown)), (others, area_map)):
            # A hollow is brick damage unless the head names another class, so the map must have that one.
            hollows = surface.hollows if Label.BRICK_DAMAGE.key in source.planes else None
            scores = AreaScores(ScoreMap(()), source, settings.area_evidence_px, hollows)
            found += outline_classes(raster, scores, names, settings, surface.gsd_m, workers)
    return {name: [one for one in found if one.class_name == head_class(name)] for name in classes}


def _sharpen(area_map: AreaMap, names: list[str]) -> AreaMap:
    """Return a map of no decay but these classes, twice as fine and with the odds of any of them squared.

    A fit to a few examples is seldom sure, and outlining smooths the map. A band one patch wide, such as the
    moss on a ledge, would be lost to the two together.
    """
    rows, columns = (2 * side for side in area_map.grid.shape)
    planes = {
        name: cv2.resize(area_map.planes[name], (columns, rows), interpolation=cv2.INTER_CUBIC).clip(0, 1)
        for name in (*names, *NO_DECAY)
    }
    total = sum(planes[name] for name in names)
    gain = total / (total**2 + (1 - total) ** 2)
    grid = replace(area_map.grid, shape=(rows, columns))
    return AreaMap(grid, planes | {name: gain * planes[name] for name in names})
