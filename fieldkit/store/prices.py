"""The table ``report_prices`` holds the figures typed for this job, in place of the profile's.

A row's ``key`` is the path of the setting in a profile, such as ``repairs.R1.rate`` or ``prices.access``.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from fieldkit.core.errors import InputError
from fieldkit.core.messages import warn
from fieldkit.core.settings import describe_faults
from fieldkit.store.derived import set_aside
from fieldkit.store.geopackage import Database, Row
from fieldkit.survey.catalogue import Catalogue
from fieldkit.survey.prices import REPAIR_PRICE_FIELDS, PriceSettings
from fieldkit.survey.survey import Survey

PRICES = "report_prices"
_COLUMNS = {"key": "TEXT", "value": "TEXT", "unit": "TEXT"}  # the unit that a repair had when it was priced


def list_prices(catalogue: Catalogue) -> dict[str, Any]:
    """Return every setting that can be typed, by its key."""
    job = {f"prices.{name}": getattr(catalogue.prices, name) for name in PriceSettings.model_fields}
    return job | {
        f"repairs.{code}.{name}": getattr(repair, name)
        for code, repair in catalogue.repairs.items()
        for name in REPAIR_PRICE_FIELDS
    }


def apply_prices(database: Database, survey: Survey) -> Survey:
    """Return the survey with the typed figures in its catalogue."""
    if not _rows(database):
        return survey
    profile = survey.record.catalogue
    fault = f"{database.path}: correct its table {PRICES}"
    return replace(survey, catalogue=_overlay(profile, _read_typed(database, profile), fault))


def write_prices(database: Database, survey: Survey, changes: Mapping[str, Any]) -> Survey:
    """Store the figures that are named, or none if one is bad. An empty one falls back on the profile's."""
    profile, fault = survey.record.catalogue, "The prices were not saved"
    if unknown := changes.keys() - list_prices(profile).keys():
        raise InputError(f"{fault}. There is no such setting: {', '.join(sorted(unknown))}.")
    typed = _read_typed(database, profile) | {key: _as_text(value) for key, value in changes.items()}
    catalogue = _overlay(profile, {key: text for key, text in typed.items() if text}, fault)
    table = database.ensure(PRICES, _COLUMNS)
    for row in table.rows():
        if row.cells["key"] in changes:
            table.delete(row.fid)
    for key in filter(typed.get, changes):
        table.insert({"key": key, "value": typed[key], "unit": _unit_of(key, profile)})
    return replace(survey, catalogue=catalogue)


def warn_of_conflicts(database: Database, survey: Survey) -> None:
    """Say which typed figures are not used, and which are used though the profile gives another."""
    profile = survey.record.catalogue
    given, used, unset = list_prices(profile), list_prices(survey.catalogue), list_prices(Catalogue())
    if hidden := [key for key, value in given.items() if value not in (used[key], unset.get(key), None)]:
        warn(f"Typed in the review, and used in place of the profile's: {', '.join(hidden)}.")
    if lapsed := {key for key, _, _ in _filled(database)} - _read_typed(database, profile).keys():
        names = ", ".join(sorted(lapsed))
        warn(f"Typed in the review, but not used, since the repair has gone or has another unit: {names}.")


def set_prices_aside(database: Database) -> bool:
    """Empty the table for another site, and keep a copy of it. Return whether it held any figure."""
    if rows := _rows(database):
        set_aside(database, PRICES, rows)
        database.ensure(PRICES, _COLUMNS).clear()
    return bool(rows)


def _rows(database: Database) -> list[Row]:
    return table.rows() if (table := database.table(PRICES)) else []


def _filled(database: Database) -> Iterator[tuple[str, str, str | None]]:
    for row in _rows(database):
        if (key := _as_text(row.cells.get("key"))) and (text := _as_text(row.cells.get("value"))):
            yield key, text, row.cells.get("unit")


def _read_typed(database: Database, profile: Catalogue) -> dict[str, str]:
    """Return the typed figures that apply. A rate for a square metre is no rate for one tile."""
    known = list_prices(profile)
    return {
        key: text
        for key, text, unit in _filled(database)
        if key in known and unit in (None, _unit_of(key, profile))
    }


def _overlay(profile: Catalogue, typed: Mapping[str, str], fault: str) -> Catalogue:
    tables = profile.model_dump(include={"prices", "repairs"})
    for key, text in typed.items():
        code = _code_of(key)
        (tables["repairs"][code] if code else tables["prices"])[key.rpartition(".")[2]] = text
    try:
        priced = Catalogue.model_validate(tables | {"classes": profile.classes})
    except ValidationError as error:
        raise InputError(f"{fault}. {describe_faults(error)}.") from error
    return profile.model_copy(update={"prices": priced.prices, "repairs": priced.repairs})


def _code_of(key: str) -> str:
    """Return the repair code in a key, which may have full stops of its own."""
    return key.partition(".")[2].rpartition(".")[0]


def _unit_of(key: str, profile: Catalogue) -> str | None:
    return profile.repairs[code].unit if (code := _code_of(key)) else None


def _as_text(value: Any) -> str:
    return "" if value is None else str(value).strip()
