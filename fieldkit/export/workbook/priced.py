"""These sheets repeat the rules of ``pricing`` as formulas, which take every rate from the sheet Rates."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from fieldkit.export.pricing import (
    LEAST_QUANTITY,
    NET_DECIMALS,
    NOT_INCLUDED,
    QUANTITY_DECIMALS,
    RULES,
    UNPRICED,
    Addition,
    PricedWorks,
    WorkGroup,
    WorkItem,
)
from fieldkit.export.register import Register, review_state
from fieldkit.export.wording import UNITS, shorten
from fieldkit.export.workbook.sheets import (
    BOLD,
    HEADING,
    INPUT,
    PERCENT,
    PLAIN,
    RIGHT,
    TITLE,
    TOTAL,
    WRAPPED,
    Book,
    Formula,
    SheetWriter,
    number_style,
    style,
)
from fieldkit.survey.prices import MAX_DECIMALS

_ITEM_WIDTHS = (6, 12, 11, 18, 11, 7, 22, 38, 6, 10, 11, 11, 14, 12)
# These are columns of a sheet of items.
_GROUPED_BY = {"urgency": "C", "surface": "D", "trade": "E"}
_NET, _QUANTITY, _RATE, _AMOUNT = "JKLM"
_PARTIAL = "of priced items only"
_NUMBERS_ONLY = {"validate": "decimal", "criteria": ">=", "value": 0, "error_message": "Type a number."}


@dataclass(frozen=True)
class _RateCells:
    allowance: str
    minimum: str
    rate: str


class PricedSheets:
    """These are the sheets Summary, Works and Rates, and Proposals if there are any."""

    def __init__(self, book: Book, register: Register, works: PricedWorks, title: str) -> None:
        self._register, self._works, self._title = register, works, title
        self._decimals = works.settings.decimals
        self._money = number_style(self._decimals)
        rates = [one.rate for one in works.repairs.values() if one.rate is not None]
        self._rate_style = number_style(max(map(works.decimals_of, rates), default=self._decimals))
        self._summary = SheetWriter(book, "Summary", (40, 21, 11, 18), landscape=False)
        self._measured = SheetWriter(book, "Works", _ITEM_WIDTHS)
        self._rates = SheetWriter(book, "Rates", (8, 40, 16, 7, 12, 12, 16), landscape=False)
        self._proposals = SheetWriter(book, "Proposals", _ITEM_WIDTHS) if works.proposals.items else None

    def fill(self) -> None:
        rate_cells, addition_cells = self._fill_rates(), self._fill_addition_figures()
        self._fill_items(self._measured, self._works.measured.items, rate_cells)
        if self._proposals:
            self._fill_items(self._proposals, self._works.proposals.items, rate_cells)
        self._fill_summary(addition_cells)
        if self._works.has_rates:
            self._summary.cells.activate()

    def _fill_rates(self) -> dict[str, _RateCells]:
        """List the repairs that the items need, and return the addresses of their figures by code."""
        sheet, works, cells = self._rates, self._works, {}
        sheet.add_row(["Rates"], TITLE)
        sheet.add_paragraph(
            "Type in the shaded cells, and the other sheets follow. A blank rate is unpriced."
        )
        head = [
            "Code",
            "Repair",
            "Trade",
            "Unit",
            "Cutting back",
            "Minimum quantity",
            works.heading("Rate"),
        ]
        sheet.add_row(head, [*[HEADING] * 4, *[HEADING | RIGHT] * 3])
        for code, one in works.needed_repairs.items():
            cells[code] = _RateCells(*map(sheet.address, (4, 5, 6)))
            sheet.cells.data_validation(sheet.row, 4, sheet.row, 6, _NUMBERS_ONLY)
            figures = (_as_share(one.allowance_percent), one.minimum_quantity, one.rate)
            sheet.add_row(
                [code, one.title, one.trade, UNITS[one.unit], *figures],
                [PLAIN, WRAPPED, WRAPPED, PLAIN, INPUT | PERCENT, INPUT, INPUT | self._rate_style],
            )
        return cells

    def _fill_addition_figures(self) -> list[str]:
        sheet, cells = self._rates, []
        sheet.add_row()
        sheet.add_row(
            [None, "Additions", None, "Unit", None, None, "Figure"], [*[HEADING] * 6, HEADING | RIGHT]
        )
        for one in self._works.additions:
            cells.append(sheet.address(6))
            sheet.cells.data_validation(sheet.row, 6, sheet.row, 6, _NUMBERS_ONLY)
            unit, look = ("%", PERCENT) if one.is_percent else ("sum", self._money)
            figure = _as_share(one.figure) if one.is_percent else one.figure
            sheet.add_row([None, one.title, None, unit, None, None, figure], [*[PLAIN] * 6, INPUT | look])
        return cells

    def _fill_items(
        self, sheet: SheetWriter, items: Sequence[WorkItem], rate_cells: dict[str, _RateCells]
    ) -> None:
        head = [
            "No.",
            self._register.locator,
            "Urgency",
            "Surface",
            "Trade",
            "Code",
            "Repair",
            "Defect and action",
        ]
        head += ["Unit", "Net size", "Quantity", *map(self._works.heading, ("Rate", "Amount")), "Remark"]
        sizes = number_style(QUANTITY_DECIMALS)
        styles = [style(align="left"), *[WRAPPED] * 8, sizes, sizes, self._rate_style, self._money]
        styles.append(WRAPPED | style(indent=1))
        sheet.add_header(head, styles, len(items))
        for item in items:
            place = [item.number, self._register.locate(item.defect), item.urgency, item.surface]
            work = [item.trade, item.defect.repair, item.work, item.description, item.unit]
            figures: Sequence[Formula | str | None] = (None, None, UNPRICED)
            if cells := rate_cells.get(item.defect.repair or ""):
                figures = self._item_formulas(item, cells, sheet.row + 1)
            sheet.add_row([*place, *work, item.net, *figures, item.lack.capitalize()], styles)

    def _item_formulas(self, item: WorkItem, cells: _RateCells, row: int) -> list[Formula]:
        net, quantity, rate = (f"{column}{row}" for column in (_NET, _QUANTITY, _RATE))
        gross = _round(f"{net}*(1+{cells.allowance})", QUANTITY_DECIMALS, NET_DECIMALS + MAX_DECIMALS + 2)
        charged = f"IF({net}>0,MAX({gross},{cells.minimum},{LEAST_QUANTITY}),0)"
        amount = _round(f"{quantity}*{rate}", self._decimals, QUANTITY_DECIMALS + MAX_DECIMALS)
        return [
            _if_numbers([net], charged, item.quantity, ""),
            _if_numbers([cells.rate], cells.rate, item.rate, ""),
            _if_numbers([quantity, rate], amount, item.amount, UNPRICED),
        ]

    def _fill_summary(self, addition_cells: Sequence[str]) -> None:
        sheet, works, settings = self._summary, self._works, self._register.settings
        sheet.add_row([self._title], TITLE)
        sheet.add_paragraph(shorten(settings.title, 160), BOLD)
        if settings.client:
            sheet.add_paragraph(f"Client: {shorten(settings.client, 160)}")
        sheet.add_paragraph(f"{review_state(self._register)}. Rates are typed on the sheet Rates.")
        self._add_heading("Summary")
        first_row = sheet.row + 1
        self._add_group(works.measured, self._measured)
        *before_tax, tax = zip(works.additions, addition_cells, strict=True)
        for addition, cell in before_tax:
            self._add_addition(addition, cell, first_row)
        total_row = sheet.row + 1
        self._add_total("Total before tax", works.additions[-2].running_total, first_row)
        self._add_addition(*tax, total_row)
        is_partial = works.total is not None and works.measured.unpriced
        remark = f'=IF(AND(C{first_row}>0,ISNUMBER(D{first_row})),"{_PARTIAL}","")'
        self._add_total("Total", works.total, total_row, Formula(remark, _PARTIAL if is_partial else ""))
        for name, groups in works.breakdowns.items():
            self._add_heading(f"Measured works by {name}")
            for group in groups:
                self._add_group(group, self._measured, _GROUPED_BY[name])
        if self._proposals:
            self._add_heading("Not in the total")
            self._add_group(works.proposals, self._proposals)
        sheet.add_row()
        sheet.add_paragraph(f"Unpriced items are in no total, and repaired defects are left out. {RULES}")

    def _add_heading(self, title: str) -> None:
        self._summary.add_row()
        head = [title, "Items", UNPRICED, self._works.heading("Amount")]
        self._summary.add_row(head, [HEADING, *[HEADING | RIGHT] * 3])

    def _add_group(self, group: WorkGroup, source: SheetWriter, column: str | None = None) -> None:
        """Sum the items of a sheet, or only those that have the group's name in ``column``."""
        row, last = self._summary.row + 1, max(source.row, 2)
        amounts = f"'{source.name}'!${_AMOUNT}$2:${_AMOUNT}${last}"
        priced, total = f"COUNT({amounts})", f"SUM({amounts})"
        if column:
            # SUMIF would read a name as a pattern or a comparison.
            chosen = f"--EXACT('{source.name}'!${column}$2:${column}${last},A{row})"
            priced, total = f"SUMPRODUCT({chosen},--ISNUMBER({amounts}))", f"SUMPRODUCT({chosen},{amounts})"
        unpriced = Formula(f"=B{row}-{priced}", group.unpriced)
        amount = Formula(
            f'=IF(C{row}<B{row},ROUND({total},{self._decimals}),"{UNPRICED}")',
            UNPRICED if group.amount is None else group.amount,
        )
        self._summary.add_row(
            [group.name, len(group.items), unpriced, amount], [WRAPPED, RIGHT, RIGHT, self._money]
        )

    def _add_addition(self, addition: Addition, cell: str, first_row: int) -> None:
        """Add a sum, or a percentage of the rows from ``first_row`` down, if that row is priced."""
        above, figure, needed = f"SUM(D{first_row}:D{self._summary.row})", None, [cell]
        amount = _round(cell, self._decimals, MAX_DECIMALS + 1)
        if addition.is_percent:
            amount = _round(f"{above}*{cell}", self._decimals, self._decimals + MAX_DECIMALS + 2)
            figure, needed = (
                _if_numbers([cell], cell, _as_share(addition.figure), ""),
                [cell, f"D{first_row}"],
            )
        self._summary.add_row(
            [addition.title, figure, None, _if_numbers(needed, amount, addition.amount, NOT_INCLUDED)],
            [WRAPPED, PERCENT, PLAIN, self._money],
        )

    def _add_total(
        self, title: str, value: Decimal | None, first_row: int, remark: Formula | None = None
    ) -> None:
        total = f"ROUND(SUM(D{first_row}:D{self._summary.row}),{self._decimals})"
        formula = _if_numbers([f"D{first_row}"], total, value, UNPRICED)
        self._summary.add_row(
            [title, remark, None, formula], [TOTAL, TOTAL | RIGHT, TOTAL, TOTAL | self._money]
        )


def _as_share(percent: Decimal | None) -> Decimal | None:
    """A spreadsheet holds 10% as 0.1."""
    return None if percent is None else percent / 100


def _round(expression: str, decimals: int, exact_decimals: int) -> str:
    """Return a formula that rounds half up, given how many decimals the exact result can have.

    In binary, 1.005 is a little less than that. The inner rounding makes it exactly 100.5 pence.
    """
    return f"ROUND(ROUND({expression}*{10**decimals},{exact_decimals - decimals}),0)/{10**decimals}"


def _if_numbers(cells: Sequence[str], expression: str, value: Decimal | None, otherwise: str) -> Formula:
    """Return a formula that gives the text ``otherwise`` unless all the cells hold numbers."""
    text = f'=IF(COUNT({",".join(cells)})={len(cells)},{expression},"{otherwise}")'
    return Formula(text, otherwise if value is None else value)
