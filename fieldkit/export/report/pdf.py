"""This module sets a document as a PDF with Typst. Text reaches the template as JSON, so it is never code."""

import hashlib
import json
from importlib.resources import files
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import typst

from fieldkit.core.files import scratch_beside
from fieldkit.core.messages import warn
from fieldkit.core.tasks import release_memory
from fieldkit.export.report.columns import column_widths_mm, is_long, merge_rows, text_width_mm
from fieldkit.export.report.document import Document, ReportTable, Section
from fieldkit.export.report.sheet import DrawingSheet

# Typst holds about 10 kB for each cell. In a report with more rows than this, long tables are set as a
# ledger, with several rows to a cell and a rule between those bands.
_MAX_RULED_ROWS = 2500
_LEAST_LEDGER_ROWS = 50
_REMEMBERED_COMPILATIONS = 10  # Typst's cache has no other way to be emptied than to outlast it.


def write_pdf(document: Document, path: Path) -> None:
    with scratch_beside(path) as scratch:
        _write_sources(document, scratch)
        release_memory()
        compiler = typst.Compiler(scratch / "report.typ")
        try:
            # The archival standard is also the only way to learn that a letter has no font.
            compiler.compile(output=path, pdf_standards=["a-2b"], pdf_tags=False)
        except typst.TypstError as error:
            compiler.compile(output=path, pdf_tags=False, sys_inputs={"lacks-font": ""})
            warn(
                f"{path.name} may show boxes in place of some letters "
                f"({error.message.split(', PDF/')[0].removeprefix('PDF/A-2b error: ')}). Install a font for "
                "that script, and run 'fieldkit report' again. The other documents are not affected."
            )
        for _ in range(_REMEMBERED_COMPILATIONS):
            compiler.compile(input=b"")
    release_memory()


def _write_sources(document: Document, folder: Path) -> None:
    sections = document.printed_sections
    rows = sum(
        len(one.rows) for section in sections for one in section.blocks if isinstance(one, ReportTable)
    )

    def to_json(value: Any) -> Any:
        if isinstance(value, bytes):
            name = hashlib.sha256(value).hexdigest()
            (folder / name).write_bytes(value)
            return name
        fields = vars(value) | {"kind": type(value).__name__, "screen": None}
        if isinstance(value, Section):
            fields["blocks"] = [
                _lay_out(one, text_width_mm(value), rows > _MAX_RULED_ROWS)
                if isinstance(one, ReportTable)
                else one
                for one in value.blocks
            ]
        if isinstance(value, DrawingSheet):
            # A file takes less memory than a string, and lines that share a style less than separate ones.
            fields["linework"] = value.linework.encode()
            runs = groupby(value.lettering, attrgetter("size_mm", "colour", "bold", "align"))
            fields["lettering"] = [(style, [(one.text, one.x, one.y) for one in run]) for style, run in runs]
        return fields

    text = json.dumps(document.printed, default=to_json, ensure_ascii=False)
    (folder / "document.json").write_text(text, encoding="utf-8", errors="replace")
    for template in files(__package__).iterdir():
        if template.name.endswith(".typ"):
            (folder / template.name).write_bytes(template.read_bytes())


def _lay_out(table: ReportTable, width_mm: float, is_crowded: bool) -> dict[str, Any]:
    """Return the table with the widths of its columns, and with each row as a style and its cells."""
    widths = column_widths_mm(table, width_mm)
    usual = "ledger" if is_crowded and len(table.rows) >= _LEAST_LEDGER_ROWS else "plain"

    def style_of(index: int) -> str:
        return "total" if index in table.totals else "long" if is_long(table.rows[index]) else usual

    rows: list[tuple[str, Any]] = []
    for style, indices in groupby(range(len(table.rows)), style_of):
        run = [table.rows[index] for index in indices]
        rows += [(style, row) for row in (merge_rows(run, widths) if style == "ledger" else run)]
    shown = {"head": table.head, "columns": table.columns, "caption": table.caption}
    return shown | {"kind": "ReportTable", "widths_mm": widths, "rows": rows}
