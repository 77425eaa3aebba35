"""This module opens a finished output folder for reading."""

from dataclasses import replace
from pathlib import Path

from fieldkit.measure.defects import measure_defects
from fieldkit.review.edits import read_review
from fieldkit.store.entries import Review
from fieldkit.store.geopackage import open_geopackage
from fieldkit.store.manifest import read_survey
from fieldkit.store.marks import apply_marks
from fieldkit.store.schema import GEOPACKAGE
from fieldkit.store.transaction import require_finished
from fieldkit.survey.survey import Survey


def read_results(out: str | Path) -> Survey:
    """Return the survey in an output folder as it stands, with every edit measured. Nothing is written."""
    survey, review = open_review(Path(out))
    defects = [entry.defect for entry in measure_defects(review.entries, survey)]
    return replace(survey, defects=defects, last_number=review.last_number)


def open_review(out: Path) -> tuple[Survey, Review]:
    require_finished(out)
    with open_geopackage(out / GEOPACKAGE, write=False) as database:
        survey, _ = read_survey(database, out)
        review = read_review(database, survey)
    return apply_marks(survey, review.marks), review.without_withdrawn()
