"""This module writes what the client gets: the report, the workbooks, the DXF drawings and the 3D model."""

import gc
from functools import partial
from pathlib import Path

from fieldkit.core.progress import reporting_to, step
from fieldkit.core.tasks import raise_if_cancelled, run_together
from fieldkit.export.dxf import write_dxf
from fieldkit.export.model3d.building import MODEL_FILE
from fieldkit.export.register import Register
from fieldkit.export.report.build import LOGO_FILE, printed_document, screen_document
from fieldkit.export.report.document import Document, Section
from fieldkit.export.report.html import write_html
from fieldkit.export.report.pdf import write_pdf
from fieldkit.export.report.sections.model import model_section
from fieldkit.export.report.word import write_docx
from fieldkit.export.settings import inform_of_displaced_text
from fieldkit.export.workbook import write_tender, write_workbook
from fieldkit.survey.orthophotos import open_orthophotos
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


def write_reports(survey: Survey, into: Path, workers: int | None = None) -> list[Path]:
    """Write the reports in the folder ``into``, and return their paths."""
    with step("Writing the report"), reporting_to(None):
        inform_of_displaced_text(survey)
        register = Register(survey, workers)
        with open_orthophotos():
            document, model = run_together(
                partial(printed_document, register), partial(model_section, register)
            )
        # Typst and PDFium do not hold the GIL, so the other writers, which do, lose nothing by them.
        # Typst takes the most memory, so the workbooks, which take the least, are written beside it.
        on_paper, others = run_together(
            partial(_write_for_paper, document, into),
            lambda: [*_write_schedules(register, into), *_write_for_screen(register, document, model, into)],
        )
    return [*on_paper, *others]


def _write_for_paper(document: Document, into: Path) -> list[Path]:
    pdf, docx = into / "report.pdf", into / "report.docx"
    write_pdf(document, pdf)
    write_docx(document, pdf, docx)
    return [pdf, docx]


def _write_for_screen(register: Register, printed: Document, model: Section | None, into: Path) -> list[Path]:
    gc.collect()  # A DXF drawing is all cycles.
    document, written = screen_document(register, printed, model), [into / "report.html"]
    raise_if_cancelled()
    write_html(document, written[0])
    for name, content in ((MODEL_FILE, document.model_glb), (LOGO_FILE, document.logo_png)):
        if content:
            written.append(into / name)
            written[-1].write_bytes(content)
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
