"""This module formats figures and names, so that every export writes them alike."""

import math
import re
from collections.abc import Sequence
from datetime import date
from functools import lru_cache
from pathlib import PureWindowsPath

import shapely

from fieldkit.align.alignment import Residual
from fieldkit.survey.defect import Defect
from fieldkit.survey.record import SubjectRecord
from fieldkit.survey.surface import SurveySurface
from fieldkit.survey.survey import Survey

NONE = "\N{EN DASH}"
UNITS = {"m": "m", "m2": "m²", "m3": "m³", "each": "each"}
# No font shows these, and XML cannot hold them.
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_MODELS = {
    "segmenter": "defect detection",
    "crack_classifier": "crack classifier",
    "crack_head": "crack head",
}


def figure(value: float | None, decimals: int = 2) -> str:
    """Format a number, with more decimals where a small one would otherwise read as zero."""
    if value is None:
        return NONE
    if value:
        decimals = min(max(decimals, 1 - math.floor(math.log10(abs(value)))), 6)
    return f"{value:,.{decimals}f}"


def percent(share: float) -> str:
    """Format a share, but never as 100% with something left, nor as 0% with something there."""
    return f"{min(max(round(100 * share), int(share > 0)), 99 + (share >= 1))}%"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def join_names(names: Sequence[str], limit: int = 6) -> str:
    if len(names) > limit:
        names = [*names[: limit - 1], f"{len(names) - limit + 1:,} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


@lru_cache(4096)  # The same few titles come up for every defect.
def one_line(text: str | None) -> str:
    return " ".join(UNPRINTABLE.sub(" ", text or "").split())


def join_lines(address: str) -> str:
    return ", ".join(filter(None, (line.strip(" ,") for line in address.splitlines())))


def shorten(text: str | None, limit: int) -> str:
    """Cut text to one line of at most ``limit`` characters."""
    line = one_line(text)
    return line if len(line) <= limit else line[: limit - 1] + "…"


def format_date(text: str) -> str:
    """Spell out a date that is written as in ISO 8601. Any other spelling is a person's, and stays."""
    if not re.fullmatch(r"\d{4}-\d\d-\d\d([T ][\d:.+Z-]+)?", text):
        return text
    try:
        when = date.fromisoformat(text[:10])
    except ValueError:
        return text
    return f"{when.day} {when:%B %Y}"


def size(defect: Defect) -> str:
    if defect.shape == "point":
        return f"{shapely.get_num_coordinates(defect.geometry_layer)} each"
    if defect.length_m is not None:
        return f"{figure(defect.length_m)} m"
    return NONE if defect.area_m2 is None else f"{figure(defect.area_m2)} m²"


def width(defect: Defect) -> str:
    if defect.width_mm is not None:
        uncertainty = f" ± {defect.width_uncertainty_mm:.1f}" if defect.width_uncertainty_mm else ""
        return f"{defect.width_mm:.1f}{uncertainty} mm"
    if defect.max_width_mm is not None:
        return f"{defect.max_width_mm:.1f} mm at its widest"
    if defect.width_bound_mm is not None:
        return f"at most {math.ceil(round(10 * defect.width_bound_mm, 6)) / 10:g} mm"
    return "not measured" if defect.length_m is not None and not defect.is_open_joint else NONE


def subject_coverage(subject: SubjectRecord) -> str:
    """Say how much of the fabric in the photos or the scan lies on a surface."""
    words = f"The orthophotos cover {percent(subject.share_on_surfaces)} of the recorded fabric."
    if not (unplaced := subject.unplaced):
        return words
    kinds: dict[str, list[float]] = {}
    for fabric in unplaced:
        kinds.setdefault(fabric.description.partition(",")[0], []).append(fabric.area_m2 or 0)
    named = [
        f"{shorten(kind, 80)} ({plural(len(areas), 'part')}"
        + (f", about {figure(sum(areas), 0)} m²)" if any(areas) else ")")
        for kind, areas in kinds.items()
    ]
    return f"{words} The largest parts left out, and so not inspected: {'; '.join(named)}."


def surface_title(surface: SurveySurface) -> str:
    """Return the title with the id, since two surfaces may have one title."""
    title = shorten(surface.title, 100)
    return title if surface.sheet == "plan" else f"{title} ({surface.id})"


def search_caution(surface: SurveySurface, inspected_share: float) -> str:
    """Say what a surface was not searched for, and why. Return nothing if it was searched in full."""
    if not inspected_share:
        return f"Not searched for defects: {why_unsearched(surface)}."
    return f"{note[0].upper()}{note[1:]}." if (note := surface.record.note) else ""


def why_unsearched(surface: SurveySurface) -> str:
    return str(surface.record.note or "none of it could be seen").removeprefix("not searched: ")


def source_name(survey: Survey) -> str:
    """Return the input's name, without its folders, whichever slash separates them."""
    return shorten(PureWindowsPath(survey.record.inputs.get("source", "")).name, 120)


def coordinates(survey: Survey) -> str:
    if (crs := survey.frame.crs) is None:
        return "Local, in metres" if survey.frame.scaled else "Local, in arbitrary units"
    return f"{crs.name} ({':'.join(code)})" if (code := crs.to_authority()) else crs.name


def accuracy_facts(survey: Survey) -> list[tuple[str, str]]:
    record, accuracy = survey.record, survey.record.accuracy
    within = [
        f"{figure(metres, 0)} m {way}"
        for metres, way in ((accuracy.horizontal_m, "in plan"), (accuracy.vertical_m, "in height"))
        if metres
    ]
    scale = f"± {figure(share, 0)}% (one standard deviation)" if (share := accuracy.scale_percent) else ""
    models = ", ".join(f"{_MODELS.get(name, name)}: {sha[:12]}" for name, sha in record.models.items())
    facts = {
        "Coordinate system": coordinates(survey),
        "Georeferencing": accuracy.placed_by,
        "Transformation": accuracy.transformation,
        "Height datum": accuracy.height_reference,
        "Positional accuracy": f"± {join_names(within)} (one standard deviation)" if within else "Not known",
        "Scale accuracy": (scale or "Not known") if survey.frame.scaled else "No scale",
        "Reprojection error": (error := accuracy.reprojection_px) and f"{error:.2f} pixels",
        "Software": f"fieldkit {record.fieldkit}",
        "Model checksums": models,
    }
    return [(name, shorten(value, 400)) for name, value in facts.items() if value]


def residuals_mm(point: Residual) -> list[str]:
    return ["" if m is None else f"{round(1000 * m):+d}" for m in (point.east_m, point.north_m, point.up_m)]
