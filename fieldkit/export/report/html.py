"""This module sets a document as one self-contained HTML file."""

import base64
from pathlib import Path

import jinja2

from fieldkit.export.report.document import Document
from fieldkit.export.report.sheet import DrawingSheet


def write_html(document: Document, path: Path) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("fieldkit.export.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"kind": lambda block: type(block).__name__, "data_uri": _data_uri}
    templates.policies["json.dumps_kwargs"] = {"default": vars, "ensure_ascii": False}
    drawings = [
        block for section in document.sections for block in section.blocks if isinstance(block, DrawingSheet)
    ]
    page = templates.get_template("report.html").render(document=document, drawings=drawings)
    path.write_text(page, encoding="utf-8", errors="replace")


def _data_uri(picture: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"
