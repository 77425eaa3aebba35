"""This module writes what the client gets: the report, the workbooks, the DXF drawings and the 3D model."""

import gc
from functools import partial
from pathlib import Path

from fieldkit.core.progress import step
from fieldkit.core.tasks import raise_if_cancelled, release_memory, run_together
from fieldkit.export.dxf import write_dxf
from fieldkit.export.model3d.building import MODEL_FILE
from fieldkit.export.register import Register
from fieldkit.export.report.build import LOGO_FILE, survey_document
from fieldkit.export.report.document import Document
from fieldkit.export.report.html import write_html
from fieldkit.export.report.pdf import write_pdf
from fieldkit.export.report.word import write_docx
from fieldkit.export.settings import inform_of_displaced_text
from fieldkit.export.workbook import write_tender, write_workbook
from fieldkit.survey.survey import Survey

DOCUMENTS = (
    "report.pdf",
    "report.html",
    "report.docx",
    "defects.xlsx",
    "tender.xlsx",
    "plan.dxf",
    "elevations.dxf",
    MODEL_FILE,
)


def write_reports(survey: Survey, into: Path) -> list[Path]:
    """Write the reports in the folder ``into``, and return their paths."""
    with step("Writing the report"):
        inform_of_displaced_text(survey)
        register = Register(survey)
        if not register.close_ups:
            _ = register.drawings  # Both jobs need the layout, and only one should make it.
        document, schedules = run_together(
            partial(survey_document, register), partial(_write_schedules, register, into)
        )
        pdf, html, docx = (into / f"report.{suffix}" for suffix in ("pdf", "html", "docx"))
        written = [pdf, html, docx, *schedules]
        for name, content in ((MODEL_FILE, document.model_glb), (LOGO_FILE, document.logo_png)):
            if content:
                written.append(into / name)
                written[-1].write_bytes(content)
        write_html(document, html)
        # Typst takes the most memory, so it starts when all that paper does not need has gone.
        document = document.printed
        del register
        gc.collect()
        release_memory()
        write_pdf(document, pdf)
        write_docx(document, pdf, docx)
    return written


def _write_schedules(register: Register, into: Path) -> list[Path]:
    """Write the workbooks and the DXF drawings, and return their paths."""
    written = [into / "defects.xlsx"]
    write_workbook(register, written[-1])
    raise_if_cancelled()
    if register.defects:
        written.append(into / "tender.xlsx")
        write_tender(register, written[-1])
    for sheet, name in (("plan", "plan.dxf"), ("elevation", "elevations.dxf")):
        surfaces = [one for one in register.survey.surfaces.values() if one.sheet == sheet]
        raise_if_cancelled()
        if surfaces and not register.close_ups:
            written.append(into / name)
            write_dxf(register, surfaces, written[-1])
    return written


def write_document(document: Document, into: Path) -> list[Path]:
    pdf, html = into / "report.pdf", into / "report.html"
    write_html(document, html)
    write_pdf(document, pdf)
    return [pdf, html]
