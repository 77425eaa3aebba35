"""This module sums the unrepaired defects into bills of quantities, for the report and the workbook."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fieldkit.export.register import STATUSES, Register, group_by
from fieldkit.export.wording import NONE, UNITS, shorten
from fieldkit.survey.defect import Defect

FIGURES = [f"{part}\n{what}" for part in ("Accepted", "Proposed", "Total") for what in ("number", "quantity")]


@dataclass(frozen=True)
class BillLine:
    names: tuple[str, ...]
    unit: str
    sums: list[tuple[int, float | None]]  # how many and how much: accepted, proposed, and both


@dataclass(frozen=True)
class Bill:
    title: str
    head: tuple[str, ...]  # of the lines' names
    lines: list[BillLine]


def build_bills(register: Register) -> list[Bill]:
    def repair(defect: Defect) -> tuple[str, ...]:
        return shorten(defect.repair, 30) or NONE, shorten(register.repair_title(defect.repair), 120)

    by_repair = _sum_lines(register.defects, repair, lambda defect: (defect.quantity, defect.unit))
    by_class = _sum_lines(register.defects, lambda defect: (register.class_title(defect),), _extent)
    by_surface = [
        line
        for here in register.on.values()
        for line in _sum_lines(
            here, lambda defect: (str(defect.surface), register.class_title(defect)), _extent
        )
    ]
    return [
        Bill("By repair code", ("Code", "Repair"), by_repair),
        Bill("By class", ("Class",), by_class),
        Bill("By surface", ("Surface", "Class"), by_surface),
    ]


def _extent(defect: Defect) -> tuple[float | None, str | None]:
    if defect.shape == "point":
        return 1, "each"
    size, unit = (defect.length_m, "m") if defect.is_line else (defect.area_m2, "m2")
    return size, None if size is None else unit


def _sum_lines(
    defects: Sequence[Defect],
    names: Callable[[Defect], tuple[str, ...]],
    amount: Callable[[Defect], tuple[float | None, str | None]],
) -> list[BillLine]:
    def total(some: list[Defect]) -> tuple[int, float | None]:
        known = [size for size, _ in map(amount, some) if size is not None]
        return len(some), round(sum(known), 6) if known else None

    def key(defect: Defect) -> tuple[tuple[str, ...], str]:
        size, unit = amount(defect)
        return names(defect), NONE if size is None or not unit else UNITS.get(unit, unit)

    return [
        BillLine(*name, [*(total([d for d in group if d.status == one]) for one in STATUSES), total(group)])
        for name, group in sorted(group_by((d for d in defects if d.outstanding), key).items())
    ]
