"""Grades and quantities follow from a defect's sizes, or from those that a person typed in their place."""

import bisect
from dataclasses import replace
from typing import Any

import shapely

from fieldkit.measure.sizes import WIDTHS
from fieldkit.store.schema import SEVERITIES
from fieldkit.survey.catalogue import Catalogue
from fieldkit.survey.defect import Defect

_BAND_ENDS_MM = (0.1, 1, 5, 15, 25)  # BRE Digest 251


def apply_overrides(measured: Defect, typed: Defect) -> Defect:
    """Return ``measured`` with the sizes that a person typed or cleared in ``typed``."""
    theirs = {name: getattr(typed, name) for name in typed.by_hand}
    sizes: dict[str, Any] = {}
    greatest_mm = theirs.get("max_width_mm")
    # A gauge on the wall knows better than the pixels, whose figures go unless they fit within its own.
    if "width_mm" in theirs or (greatest_mm and not 0 < (measured.width_mm or 0) <= greatest_mm):
        sizes |= dict.fromkeys(WIDTHS)
    if "depth_mm" in theirs:
        depth_mm, area_m2 = theirs["depth_mm"], measured.area_m2
        sizes["volume_m3"] = round(area_m2 * depth_mm / 1000, 6) if depth_mm and area_m2 else None
    return replace(measured, **sizes | theirs)


def grade_defect(defect: Defect, catalogue: Catalogue) -> Defect:
    """Return the defect with the width band, severity and repair that follow from its class and sizes."""
    limits, band, severity = catalogue.severity, None, None
    if widest_mm := defect.widest_mm:
        band, severity = width_band(widest_mm), _grade(widest_mm, limits.crack_width_mm)
    elif defect.width_bound_mm:
        band = width_band(defect.width_bound_mm, is_bound=True)
        # A bound says only that the crack is no worse, so it grades nothing but the finest.
        severity = SEVERITIES[0] if defect.width_bound_mm < limits.crack_width_mm[0] else None
    elif defect.area_m2 is not None:
        severity = _grade(defect.area_m2, limits.area_m2)
    code = defect.repair if "repair" in defect.by_hand else catalogue.describe(defect.class_name).repair
    unit = catalogue.repairs[code].unit if code in catalogue.repairs else None
    unit = "each" if defect.shape == "point" and not code else unit
    severity = defect.severity if "severity" in defect.by_hand else severity
    return derive_quantity(replace(defect, width_band=band, severity=severity, repair=code, unit=unit))


def derive_quantity(defect: Defect, count: float = 1.0) -> Defect:
    """Return the defect with the quantity of its repair, unless a person has typed one."""
    count *= shapely.get_num_geometries(defect.geometry_layer) if defect.shape == "point" else 1
    amounts = {"m": defect.length_m, "m2": defect.area_m2, "m3": defect.volume_m3, "each": float(count)}
    quantity = defect.quantity if "quantity" in defect.by_hand else amounts.get(defect.unit or "")
    return replace(defect, quantity=quantity)


def width_band(width_mm: float, *, is_bound: bool = False) -> str:
    """A width between two bands belongs to the wider, as it does between two severities."""
    first, last = _BAND_ENDS_MM[0], _BAND_ENDS_MM[-1]
    if width_mm > last:
        return "unresolved" if is_bound else f"over {last} mm"
    if is_bound or width_mm <= first:
        return f"up to {_BAND_ENDS_MM[bisect.bisect_left(_BAND_ENDS_MM, width_mm)]} mm"
    place = bisect.bisect_right(_BAND_ENDS_MM[:-1], width_mm)
    return f"{_BAND_ENDS_MM[place - 1]} to {_BAND_ENDS_MM[place]} mm"


def _grade(size: float, thresholds: tuple[float, float]) -> str:
    return SEVERITIES[bisect.bisect_right(thresholds, size)]
