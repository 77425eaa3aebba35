"""This package writes ``defects.xlsx``, and ``tender.xlsx``, which is its priced sheets with no prices."""

from pathlib import Path

from fieldkit.export.pricing import price_works
from fieldkit.export.register import Register
from fieldkit.export.workbook.findings import add_defects, add_records
from fieldkit.export.workbook.priced import PricedSheets
from fieldkit.export.workbook.sheets import Book
from fieldkit.survey.prices import PriceSettings


def write_workbook(register: Register, path: Path) -> None:
    with Book(path, register.settings.title) as book:
        add_defects(book, register)
        if register.defects:
            PricedSheets(book, register, price_works(register), "Priced schedule of works").fill()
        add_records(book, register)


def write_tender(register: Register, path: Path) -> None:
    """Write the schedule for a contractor to price. The prices are removed first, so that none can leak."""
    catalogue, prices = register.survey.catalogue, register.survey.catalogue.prices
    repairs = {code: one.model_copy(update={"rate": None}) for code, one in catalogue.repairs.items()}
    blank = PriceSettings(currency=prices.currency, decimals=prices.decimals, tax_name=prices.tax_name)
    works = price_works(register, catalogue.model_copy(update={"repairs": repairs, "prices": blank}))
    with Book(path, register.settings.title) as book:
        PricedSheets(book, register, works, "Schedule of works, for tender").fill()
