"""This module sets a document as one self-contained HTML file."""

import base64
from itertools import count
from pathlib import Path
from typing import Any

import jinja2

from fieldkit.export.report.document import Document
from fieldkit.export.report.explorer import explorer_data
from fieldkit.viewer import read_viewer_script


def write_html(document: Document, path: Path) -> None:
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader("fieldkit.export", one) for one in ("report", ".")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "kind": lambda block: type(block).__name__,
        "data_uri": _data_uri,
        "base64": _base64,
    }
    compact = {"default": _to_json, "ensure_ascii": False, "separators": (",", ":")}
    templates.policies["json.dumps_kwargs"] = compact
    sheets = [sheet for section in document.sections for sheet in section.sheets]
    page = templates.get_template("report.html").stream(
        document=document,
        page_sizes=list(dict.fromkeys(sheet.page_mm for sheet in sheets)),
        drawings=explorer_data([*document.screen_pictures, *sheets]),
        next_table=count(1).__next__,
        viewer_script=read_viewer_script(),
    )
    page.dump(str(path), "utf-8", "replace")


def _data_uri(picture: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{_base64(picture)}"


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _to_json(value: Any) -> Any:
    return _data_uri(value) if isinstance(value, bytes) else vars(value)
