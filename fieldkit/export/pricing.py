"""This module prices the repairs, once and in decimals, for every document.

Each step rounds half up, and the next step uses the rounded figure, so a reader can check every line.
``workbook/priced.py`` repeats these rules as formulas.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from functools import cached_property

from fieldkit.export.register import Register, group_by
from fieldkit.export.wording import NONE, UNITS, join_names, plural, shorten
from fieldkit.store.schema import URGENCIES
from fieldkit.survey.catalogue import Catalogue
from fieldkit.survey.defect import Defect
from fieldkit.survey.prices import MAX_DECIMALS, PriceSettings, Repair

UNPRICED = "Unpriced"
NOT_INCLUDED = "Not included"
NET_DECIMALS, QUANTITY_DECIMALS = 6, 3
LEAST_QUANTITY = Decimal(1).scaleb(-QUANTITY_DECIMALS)
RULES = (
    "The quantity of each item is its net size with the allowance for cutting back, to three decimals, and "
    "at least the minimum of its repair. Each amount is rounded before it is added. Additions are made in "
    "the order shown, and each percentage applies to the sum of all that is above it."
)
_MAX_NET = 1e6  # A greater quantity is a slip of the keyboard.
_URGENCIES = [*(name.capitalize() for name in URGENCIES), "No urgency given"]


@dataclass(frozen=True)
class WorkItem:
    """An item is the repair of one defect. A figure that is not known is None, and never zero."""

    defect: Defect
    number: int
    urgency: str
    surface: str
    trade: str
    work: str  # the title of the repair
    description: str  # of the defect, with the surveyor's element and action
    repair: Repair | None
    net: Decimal | None
    quantity: Decimal | None
    amount: Decimal | None
    lack: str  # what it lacks, other than a rate

    @property
    def rate(self) -> Decimal | None:
        return self.repair.rate if self.repair else None

    @property
    def unit(self) -> str:
        return UNITS[self.repair.unit] if self.repair else NONE


@dataclass(frozen=True)
class WorkGroup:
    name: str
    items: Sequence[WorkItem]

    @property
    def amount(self) -> Decimal | None:
        """Return the sum of the priced items, or None if there is none."""
        amounts = [item.amount for item in self.items if item.amount is not None]
        return sum(amounts, Decimal(0)) if amounts else None

    @property
    def unpriced(self) -> int:
        return sum(item.amount is None for item in self.items)


@dataclass(frozen=True)
class Addition:
    """An addition is a sum, or a percentage of all that comes before it."""

    key: str  # in the table ``[prices]``
    title: str
    figure: Decimal | None  # as it was given
    amount: Decimal | None
    running_total: Decimal | None  # None if no item is priced

    @property
    def is_percent(self) -> bool:
        return self.key.endswith("_percent")


@dataclass(frozen=True)
class PricedWorks:
    settings: PriceSettings
    repairs: dict[str, Repair]
    measured: WorkGroup  # the accepted defects, the most urgent first
    proposals: WorkGroup  # These are in no total.
    repaired: int  # how many defects were left out because they have been repaired

    @property
    def has_rates(self) -> bool:
        return any(repair.rate is not None for repair in self.repairs.values())

    @property
    def needed_repairs(self) -> dict[str, Repair]:
        """Return the repairs that any item or proposal needs, by code."""
        needed = {item.defect.repair for item in (*self.measured.items, *self.proposals.items)}
        return {code: repair for code, repair in self.repairs.items() if code in needed}

    @cached_property
    def additions(self) -> list[Addition]:
        """Return the additions in the order in which they are made. The tax is last."""
        titles = {
            "access": "Access",
            "preliminaries_percent": "Preliminaries",
            "preliminaries_sum": "Fixed preliminaries",
            "contingency_percent": "Contingency",
            "tax_percent": shorten(self.settings.tax_name, 40) or "Tax",
        }
        additions, total = [], self.measured.amount
        for key, title in titles.items():
            amount = figure = getattr(self.settings, key)
            if figure is not None and key.endswith("_percent"):
                amount = None if total is None else total * figure / 100
            if amount is not None:
                amount = round_half_up(amount, self.settings.decimals)
                total = None if total is None else total + amount
            additions.append(Addition(key, title, figure, amount, total))
        return additions

    @property
    def total(self) -> Decimal | None:
        """Return the priced items with every addition, or None if no item is priced."""
        return self.additions[-1].running_total

    @cached_property
    def breakdowns(self) -> dict[str, list[WorkGroup]]:
        """Return the measured works by ``urgency``, by ``surface`` and by ``trade``."""
        items = self.measured.items
        return {
            "urgency": group_items(items, lambda item: item.urgency),
            "surface": group_items(sorted(items, key=lambda item: item.number), lambda item: item.surface),
            "trade": group_items(sorted(items, key=lambda item: item.trade), lambda item: item.trade),
        }

    @property
    def headline(self) -> tuple[str, str] | None:
        """Return a caption and the total, for the first page."""
        if self.total is None:
            return None
        tax = self.additions[-1]
        what = "Priced items only" if self.measured.unpriced else "Estimate"
        return f"{what}, {'before' if tax.figure is None else 'with'} tax", self.money(self.total)

    @property
    def caveats(self) -> list[str]:
        """Return a sentence for each kind of defect that the total leaves out."""
        return [*self._describe_unpriced(), *self._describe_proposals(), *self._describe_repaired()]

    def figure(self, amount: Decimal | None) -> str:
        """Format an amount or a rate, which may have more decimals than the currency."""
        return UNPRICED if amount is None else f"{amount:,.{self.decimals_of(amount)}f}"

    def money(self, amount: Decimal | None) -> str:
        """Format an amount with its currency. A symbol touches the figure, and a code does not."""
        currency = shorten(self.settings.currency, 40) if amount is not None else ""
        return f"{currency}{' ' * currency[-1:].isalpha()}{self.figure(amount)}"

    def decimals_of(self, amount: Decimal) -> int:
        return next(n for n in range(self.settings.decimals, MAX_DECIMALS + 1) if round(amount, n) == amount)

    def heading(self, name: str) -> str:
        """Return the heading of a column of money."""
        return f"{name} ({shorten(self.settings.currency, 40)})" if self.settings.currency else name

    def _describe_unpriced(self) -> Iterator[str]:
        unpriced = [item for item in self.measured.items if item.amount is None]
        lacks = group_items(unpriced, lambda item: item.lack or f"no rate for {item.defect.repair}")
        if reasons := [f"{len(group.items):,} with {shorten(group.name, 60)}" for group in lacks]:
            items = plural(len(unpriced), "item")
            yield f"Unpriced, and so not in the total: {items} ({join_names(reasons)})."

    def _describe_proposals(self) -> Iterator[str]:
        if not (count := len(self.proposals.items)):
            return
        words = f"Not yet reviewed, and so not in the total: {plural(count, 'proposed finding')}."
        if (amount := self.proposals.amount) is not None:
            least = "at least " * bool(self.proposals.unpriced)
            words += f" If accepted, that would add {least}{self.money(amount)} before additions."
        yield words

    def _describe_repaired(self) -> Iterator[str]:
        if self.repaired:
            yield f"Already repaired, and so left out: {plural(self.repaired, 'defect')}."


def price_works(register: Register, catalogue: Catalogue | None = None) -> PricedWorks:
    """Price the defects from the survey's own catalogue, or from another with the same repairs."""
    catalogue = catalogue or register.survey.catalogue
    items = [_price_item(register, catalogue, defect) for defect in register.defects if defect.outstanding]
    items.sort(key=lambda item: (_URGENCIES.index(item.urgency), item.number))
    measured, proposals = (
        WorkGroup(name, [item for item in items if item.defect.status == status])
        for name, status in (("Measured works", "accepted"), ("Unreviewed proposals", "proposed"))
    )
    repaired = len(register.defects) - len(items)
    return PricedWorks(catalogue.prices, catalogue.repairs, measured, proposals, repaired)


def round_half_up(value: Decimal, decimals: int) -> Decimal:
    return value.quantize(Decimal(1).scaleb(-decimals), ROUND_HALF_UP)


def charged_quantity(net: Decimal, repair: Repair) -> Decimal:
    """Return the quantity to pay for. A defect that is wholly counted with another takes no minimum."""
    if not net:
        return Decimal(0)
    gross = round_half_up(net * (100 + (repair.allowance_percent or 0)) / 100, QUANTITY_DECIMALS)
    return max(gross, repair.minimum_quantity or LEAST_QUANTITY)


def group_items(items: Iterable[WorkItem], key: Callable[[WorkItem], str]) -> list[WorkGroup]:
    return [WorkGroup(name, group) for name, group in group_by(items, key).items()]


def _price_item(register: Register, catalogue: Catalogue, defect: Defect) -> WorkItem:
    repair, net, quantity, amount, lack = catalogue.repairs.get(defect.repair or ""), None, None, None, ""
    if not repair:
        lack = "a repair that is not in the profile" if defect.repair else "no repair code"
    elif defect.quantity is None or not 0 <= defect.quantity <= _MAX_NET:
        lack = "no quantity" if register.scaled else "no scale"
    else:
        net = round_half_up(Decimal(str(defect.quantity)), NET_DECIMALS)
        quantity = charged_quantity(net, repair)
        if repair.rate is not None:
            amount = round_half_up(quantity * repair.rate, catalogue.prices.decimals)
    what = ": ".join(filter(None, (register.class_title(defect), shorten(defect.element, 200))))
    sentences = (what, shorten(defect.action, 2000), "Instructed" * (defect.work == "instructed"))
    return WorkItem(
        defect=defect,
        number=register.number(defect),
        urgency=defect.urgency.capitalize() if defect.urgency else _URGENCIES[-1],
        surface=register.surface_title(defect.surface),
        trade=shorten(repair.trade if repair else None, 40) or "No trade given",
        work=shorten(register.repair_title(defect.repair), 400),
        description=" ".join(f"{one.rstrip('.')}." for one in sentences if one),
        repair=repair,
        net=net,
        quantity=quantity,
        amount=amount,
        lack=lack,
    )
