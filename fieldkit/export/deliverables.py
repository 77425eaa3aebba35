"""This module writes what the client gets: the report, the workbooks, the DXF drawings and the 3D model."""

from pathlib import Path

from fieldkit.core.progress import step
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
        written = [into / "defects.xlsx"]
        write_workbook(register, written[-1])
        if register.defects:
            written.append(into / "tender.xlsx")
            write_tender(register, written[-1])
        for sheet, name in (("plan", "plan.dxf"), ("elevation", "elevations.dxf")):
            surfaces = [one for one in survey.surfaces.values() if one.sheet == sheet]
            if surfaces and not register.close_ups:
                written.append(into / name)
                write_dxf(register, surfaces, written[-1])
        # Typst keeps its memory, so the PDF comes as late as it can.
        document = survey_document(register)
        pdf, html = write_document(document, into)
        write_docx(document, pdf, docx := into / "report.docx")
        written = [pdf, html, docx, *written]
        for name, content in ((MODEL_FILE, document.model_glb), (LOGO_FILE, document.logo_png)):
            if content:
                written.append(into / name)
                written[-1].write_bytes(content)
    return written


def write_document(document: Document, into: Path) -> list[Path]:
    pdf, html = into / "report.pdf", into / "report.html"
    write_html(document, html)
    write_pdf(document, pdf)
    return [pdf, html]
