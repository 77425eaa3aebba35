"""This module sets a document as a PDF with Typst. Text reaches the template as JSON, so it is never code."""

import hashlib
import json
from importlib.resources import files
from pathlib import Path
from typing import Any

import typst

from fieldkit.core.files import scratch_beside
from fieldkit.core.messages import warn
from fieldkit.export.report.document import Document


def write_pdf(document: Document, path: Path) -> None:
    with scratch_beside(path) as scratch:

        def to_json(value: Any) -> Any:
            if not isinstance(value, bytes):
                return vars(value) | {"kind": type(value).__name__, "screen": None}
            name = hashlib.sha256(value).hexdigest()
            (scratch / name).write_bytes(value)
            return name

        text = json.dumps(document, default=to_json, ensure_ascii=False)
        (scratch / "document.json").write_text(text, encoding="utf-8", errors="replace")
        for template in files(__package__).iterdir():
            if template.name.endswith(".typ"):
                (scratch / template.name).write_bytes(template.read_bytes())
        compiler = typst.Compiler(scratch / "report.typ")
        try:
            # The archival standard is also the only way to learn that a letter has no font.
            compiler.compile(output=path, pdf_standards=["a-2b"], pdf_tags=False)
        except typst.TypstError as error:
            compiler.compile(output=path, pdf_tags=False, sys_inputs={"lacks-font": ""})
            warn(
                f"{path.name} may show boxes in place of some letters "
                f"({error.message.split(', PDF/')[0].removeprefix('PDF/A-2b error: ')}). Install a font for "
                "that script, and run 'fieldkit report' again. The HTML page and the spreadsheet are not "
                "affected."
            )
