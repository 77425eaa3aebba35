"""These requests fill in the report's text and rates, and fetch the documents."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from flask import Blueprint, Response, abort, send_file

from fieldkit.export.settings import profile_settings
from fieldkit.export.wording import join_names, plural
from fieldkit.server.describing import Json
from fieldkit.server.routes.common import FieldEdit, begin_edit, current_session, reply_saved
from fieldkit.store.authored import read_authored, write_authored
from fieldkit.store.geopackage import Database, open_geopackage
from fieldkit.store.prices import apply_prices, list_prices, write_prices
from fieldkit.store.schema import GEOPACKAGE
from fieldkit.survey.authored import LABELS, MAX_LINE, MAX_PROSE, PROSE_FIELDS
from fieldkit.survey.prices import REPAIR_PRICE_FIELDS, PriceSettings, Repair
from fieldkit.survey.survey import Survey

routes = Blueprint("report", __name__)

_DOCUMENT_SUFFIXES = (".html", ".pdf", ".docx", ".xlsx", ".dxf", ".glb")
_SHOWN_TYPES = {".html": "text/html", ".pdf": "application/pdf"}  # The others are downloaded.
# A document's scripts run apart from the page, and can fetch nothing.
_SANDBOX = "sandbox allow-scripts allow-downloads allow-modals allow-popups; connect-src data: blob:"
_WORDS = ("trade", "currency", "tax_name")  # among the prices


@routes.get("/report")
def describe_form() -> Json:
    from fieldkit.export.pricing import price_works
    from fieldkit.export.register import Register

    session = current_session()
    with open_geopackage(session.out / GEOPACKAGE, write=False) as database:
        survey = _with_prices(database, session.survey_with_defects())
        values = _read_values(database, survey)
    profile, works = profile_settings(survey), price_works(Register(survey))

    def describe_price(key: str, label: str | None) -> Json:
        kind = "line" if key.endswith(_WORDS) else "number"
        return {"key": key, "label": label, "value": values[key], "kind": kind}

    text = [
        {"key": name, "label": label, "value": values.get(name), "placeholder": getattr(profile, name)}
        | (
            {"kind": "prose", "most": MAX_PROSE}
            if name in PROSE_FIELDS
            else {"kind": "line", "most": MAX_LINE}
        )
        for name, label in LABELS.items()
    ]
    repairs = [
        {
            "title": f"{code} {repair.title}",
            "unit": repair.unit.replace("2", "²").replace("3", "³"),
            "fields": [
                describe_price(f"repairs.{code}.{name}", Repair.model_fields[name].title)
                for name in REPAIR_PRICE_FIELDS
            ],
        }
        for code, repair in survey.catalogue.repairs.items()
    ]
    return {
        "text": text,
        "prices": [
            describe_price(f"prices.{name}", one.title) for name, one in PriceSettings.model_fields.items()
        ],
        "repairs": repairs,
        "total": works.headline and ": ".join(works.headline),
        "outstanding": [*_list_outstanding(survey), *(works.caveats if works.has_rates else [])],
        "documents": _list_documents(),
    }


@routes.post("/report")
def fill_in() -> Json:
    body, session = FieldEdit.read(), begin_edit()
    value = None if body.value is None else str(body.value)
    with session.editor.writing() as database:
        survey = _with_prices(database, session.survey)
        body.require_unchanged(
            _read_values(database, survey).get(body.name), LABELS.get(body.name, body.name)
        )
        if body.name in LABELS:
            write_authored(database, {body.name: value})
        else:
            write_prices(database, survey, {body.name: value})
    return reply_saved()


@routes.get("/files/<name>")
def send_document(name: str) -> Response:
    if name not in _list_documents():
        abort(404, f"The survey has no document '{name}'. Build the report first.")
    kind = _SHOWN_TYPES.get(PurePosixPath(name).suffix)
    response = send_file(
        current_session().out / name, kind or "application/octet-stream", as_attachment=not kind
    )
    response.headers["Content-Security-Policy"] = (
        _SANDBOX if kind == "text/html" else "frame-ancestors 'none'"
    )
    return response


def _with_prices(database: Database, survey: Survey) -> Survey:
    """Return the survey with the figures as they now stand, of which the editor takes no notice."""
    return apply_prices(database, replace(survey, catalogue=survey.record.catalogue))


def _read_values(database: Database, survey: Survey) -> dict[str, Any]:
    prices = list_prices(survey.catalogue)
    return read_authored(database) | {key: None if one is None else str(one) for key, one in prices.items()}


def _list_documents() -> list[str]:
    session = current_session()
    names = (
        name for name in session.survey.record.files if name.endswith(_DOCUMENT_SUFFIXES) and "/" not in name
    )
    present = (name for name in names if session.own_file(session.out / name))
    return sorted(present, key=lambda name: _DOCUMENT_SUFFIXES.index(PurePosixPath(name).suffix))


def _list_outstanding(survey: Survey) -> Iterator[str]:
    """Say what the surveyor may want to do before signing."""
    counted = [defect for defect in survey.defects if defect.status != "rejected"]
    if proposals := sum(defect.status == "proposed" for defect in counted):
        yield f"{plural(proposals, 'proposal')} still to decide."
    if flagged := sum(bool(defect.flag) for defect in counted):
        yield f"{plural(flagged, 'flagged defect')} to check."
    if titles := [on.title for on in survey.surfaces.values() if not on.reviewed]:
        yield f"Not ticked as reviewed: {join_names(titles)}."
