"""This section gives the priced schedule of works: its totals, its rates and every item."""

from collections.abc import Sequence
from decimal import Decimal

from fieldkit.export.pricing import (
    NOT_INCLUDED,
    QUANTITY_DECIMALS,
    RULES,
    UNPRICED,
    Addition,
    PricedWorks,
    WorkGroup,
    WorkItem,
    price_works,
    round_half_up,
)
from fieldkit.export.register import Register
from fieldkit.export.report.document import ReportBlock, ReportTable, Section, Text
from fieldkit.export.wording import NONE, UNITS, shorten

_MAX_ITEMS = 1000


def works_section(register: Register) -> Section | None:
    works = price_works(register)
    if not (works.has_rates and register.defects):
        return None
    blocks: list[ReportBlock] = [Text(words, "caution") for words in works.caveats]
    if works.measured.items:
        blocks += [_summary(works), Text(RULES, "small")]
        for name, groups in works.breakdowns.items():
            blocks.append(_breakdown(works, name, groups))
    else:
        blocks.append(Text("No accepted defect awaits repair, so there is no total."))
    if works.needed_repairs:
        blocks.append(_rates(works))
    if (count := len(works.measured.items)) > _MAX_ITEMS:
        blocks.append(Text(f"The sheet Works of defects.xlsx prices each of the {count:,} items."))
    else:
        blocks += [_items(register, works, group) for group in works.breakdowns["urgency"]]
    return Section("Priced schedule of works", blocks)


def _summary(works: PricedWorks) -> ReportTable:
    def row(addition: Addition) -> list[str]:
        percent = f" at {_plain(addition.figure)}%" * (addition.is_percent and addition.figure is not None)
        return [
            addition.title + percent,
            NOT_INCLUDED if addition.amount is None else works.figure(addition.amount),
        ]

    *before_tax, tax = works.additions
    # Preliminaries are a percentage, a sum or both, so the way that was not chosen is no omission.
    unused = "preliminaries_sum" if works.settings.preliminaries_sum is None else "preliminaries_percent"
    rows = [
        [works.measured.name, works.figure(works.measured.amount)],
        *(row(one) for one in before_tax if one.key != unused or one.figure is not None),
        ["Total before tax", works.figure(before_tax[-1].running_total)],
        row(tax),
        ["Total of the priced items" if works.measured.unpriced else "Total", works.money(works.total)],
    ]
    return ReportTable(
        ["Item", works.heading("Amount")],
        "wr",
        rows,
        "Summary of the estimate",
        (len(rows) - 3, len(rows) - 1),
    )


def _breakdown(works: PricedWorks, name: str, groups: Sequence[WorkGroup]) -> ReportTable:
    rows = [
        [
            one.name,
            f"{len(one.items):,}",
            f"{one.unpriced:,}" if one.unpriced else NONE,
            works.figure(one.amount),
        ]
        for one in (*groups, works.measured)
    ]
    head = [name.capitalize(), "Items", UNPRICED, works.heading("Amount")]
    return ReportTable(head, "wrrr", rows, f"Measured works by {name}", [len(groups)])


def _rates(works: PricedWorks) -> ReportTable:
    rows = [
        [
            shorten(code, 30),
            shorten(repair.title, 400),
            shorten(repair.trade, 40) or NONE,
            f"{_plain(repair.allowance_percent)}%" if repair.allowance_percent else NONE,
            _plain(repair.minimum_quantity),
            UNITS[repair.unit],
            "No rate" if repair.rate is None else works.figure(repair.rate),
        ]
        for code, repair in works.needed_repairs.items()
    ]
    head = ["Code", "Repair", "Trade", "Cutting back", "Minimum", "Unit", works.heading("Rate")]
    return ReportTable(head, "lwlrrlr", rows, "Rates")


def _items(register: Register, works: PricedWorks, group: WorkGroup) -> ReportTable:
    def row(item: WorkItem) -> list[str]:
        work = " ".join(filter(None, (shorten(item.defect.repair, 30), item.work)))
        surface = shorten(register.survey.surfaces[str(item.defect.surface)].title, 30)
        sizes = [_quantity(item.net), _quantity(item.quantity), item.unit]
        rate = NONE if item.rate is None else works.figure(item.rate)
        lack = f"\n{UNPRICED}: {item.lack or 'no rate'}." * (item.amount is None)
        words = f"{work}\n{item.description}{lack}"
        return [
            str(item.number),
            f"{surface}\n{register.locate(item.defect)}",
            words,
            *sizes,
            rate,
            works.figure(item.amount),
        ]

    head = [
        "No.",
        f"Surface\n{register.locator}",
        "Work",
        "Net size",
        "Quantity",
        "Unit",
        *map(works.heading, ("Rate", "Amount")),
    ]
    rows = [*map(row, group.items), ["", "", "Subtotal", "", "", "", "", works.figure(group.amount)]]
    numbers = [*(item.number for item in group.items), None]
    return ReportTable(head, "rlwrrlrr", rows, f"Works: {group.name.lower()}", [len(group.items)], numbers)


def _quantity(value: Decimal | None) -> str:
    return NONE if value is None else f"{round_half_up(value, QUANTITY_DECIMALS) or value.normalize():,f}"


def _plain(value: Decimal | None) -> str:
    return NONE if value is None else f"{value.normalize():f}"
