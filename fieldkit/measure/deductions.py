"""Deductions count each piece of damage once, and only as far as the inspection reaches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import shapely
from shapely import Geometry

from fieldkit.measure.grading import derive_quantity
from fieldkit.store.entries import Entry, area_or_length
from fieldkit.survey.defect import Defect
from fieldkit.survey.survey import Survey

SAME_LINE_PX = 5  # two tracings of one crack lie this close
_CROSSING = 6  # Lines that meet or cross run together for fewer than this many such distances.
_SLIVER = 0.02  # of a defect: less than this is the roughness of an outline
_DECIMALS = {"length_m": 3, "area_m2": 5, "volume_m3": 6}


@dataclass(frozen=True)
class Deduction:
    """A deduction says which share of a defect is counted, and why."""

    share: float
    flags: tuple[str, ...]
    is_out_of_scope: bool = False

    def apply(self, defect: Defect) -> Defect:
        """Return the graded defect with only the counted share of its sizes and quantity."""
        if self.is_out_of_scope:
            return replace(defect, surface=None)
        sizes = {
            name: round(value * self.share, decimals)
            for name, decimals in _DECIMALS.items()
            if (value := getattr(defect, name)) is not None and name not in defect.by_hand
        }
        count = self.share if defect.shape == "point" else float(self.share >= 0.5)
        return derive_quantity(replace(defect, **sizes), count)


def find_deductions(entries: Sequence[Entry], survey: Survey) -> dict[int, Deduction]:
    """Return one for each entry, by its index, that leaves the scope or overlaps another of its class.

    A shared part is counted with an accepted defect before a proposed one, and then with the larger.
    """
    counted = [index for index, entry in enumerate(entries) if entry.defect.counted and not entry.withdrawn]
    counted.sort(key=lambda index: _precedence(entries[index].defect))
    tree, found = shapely.STRtree([entries[index].defect.geometry_layer for index in counted]), {}
    for place, index in enumerate(counted):
        entry, defect = entries[index], entries[index].defect
        whole, on, flags = defect.geometry_layer, survey.surfaces[str(defect.surface)], []
        assert whole is not None
        rest = whole - on.out_of_scope if entry.reviewed and on.out_of_scope else whole
        if area_or_length(rest) <= _SLIVER * area_or_length(whole):
            found[index] = Deduction(0, ("it lies outside the area inspected, and is not counted",), True)
            continue
        if area_or_length(rest) < (1 - _SLIVER) * area_or_length(whole):
            flags.append("only its part within the area inspected is counted")
        reach = defect.is_line * SAME_LINE_PX * on.grid.pixel
        near = sorted(tree.query(whole, "dwithin", reach))
        for other in (entries[counted[earlier]] for earlier in near if earlier < place):
            if _may_repeat(entry, other) and (less := _subtract(rest, other.defect, reach)) is not None:
                rest = less
                flags.append(f"it overlaps {other.defect.defect_id}, where the shared part is counted")
        if flags:
            found[index] = Deduction(area_or_length(rest) / area_or_length(whole), tuple(flags))
    return found


def _precedence(defect: Defect) -> tuple[bool, float, str]:
    return defect.status != "accepted", -round(area_or_length(defect.geometry_layer), 6), defect.defect_id


def _may_repeat(entry: Entry, other: Entry) -> bool:
    """The proposals of one run never repeat each other, nor does damage repeat what has been repaired."""
    kinds = {(one.defect.layer, one.defect.class_name, one.defect.outstanding) for one in (entry, other)}
    return len(kinds) == 1 and (entry.reviewed or other.reviewed)


def _subtract(part: Geometry, other: Defect, reach: float) -> Geometry | None:
    """Return what ``other`` leaves of a part, or None if the two only touch or cross."""
    assert other.geometry_layer is not None
    cover = other.geometry_layer.buffer(reach, cap_style="flat") if reach else other.geometry_layer
    less = part - cover
    least = min(_CROSSING * reach, 0.8 * area_or_length(part)) if reach else _SLIVER * area_or_length(part)
    return less if area_or_length(part) - area_or_length(less) > least else None
