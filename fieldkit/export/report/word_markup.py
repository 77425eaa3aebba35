"""This module writes the WordprocessingML for which python-docx has no call, or only a slow one."""

from collections.abc import Iterable, Sequence
from xml.sax.saxutils import escape

from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.oxml.xmlchemy import BaseOxmlElement
from docx.shared import Mm

from fieldkit.export.report.columns import is_long
from fieldkit.export.report.document import ReportTable, Tag
from fieldkit.export.wording import UNPRINTABLE

_TEXT = '<w:t xml:space="preserve">'
_BREAKS = {"\n": f"</w:t><w:br/>{_TEXT}", "\t": f"</w:t><w:tab/>{_TEXT}"}


def parse(xml: str) -> BaseOxmlElement:
    """Return one element that was written here, in which all text has been escaped."""
    return parse_xml(xml.replace(">", f" {nsdecls('w', 'r', 'wp')}>", 1))


def run(words: str | Tag, style: str = "") -> str:
    if isinstance(words, Tag):
        ground = f'<w:b/><w:shd w:val="clear" w:color="auto" w:fill="{words.colour.lstrip("#")}"/>'
        return _run(f"\xa0{words.text}\xa0", f'<w:rStyle w:val="Tag"/>{ground}')
    return _run(words, f'<w:rStyle w:val="{style}"/>' * bool(style)) if words else ""


def _run(words: str, properties: str) -> str:
    text = escape(UNPRINTABLE.sub(" ", words), _BREAKS)
    return f"<w:r>{f'<w:rPr>{properties}</w:rPr>' * bool(properties)}{_TEXT}{text}</w:t></w:r>"


def paragraph(style: str, runs: str = "", properties: str = "") -> str:
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/>{properties}</w:pPr>{runs}</w:p>'


def field_start(code: str) -> str:
    """Open a field, such as ``PAGE``. The runs up to ``FIELD_END`` are its last known value."""
    return (
        f'<w:r><w:fldChar w:fldCharType="begin"/></w:r><w:r><w:instrText xml:space="preserve"> {code} '
        '</w:instrText></w:r><w:r><w:fldChar w:fldCharType="separate"/></w:r>'
    )


FIELD_END = '<w:r><w:fldChar w:fldCharType="end"/></w:r>'


def field(code: str, value: str = "") -> str:
    return field_start(code) + run(value) + FIELD_END


def row(cells: Iterable[str], *, is_head: bool = False, may_break: bool = False) -> str:
    """Return a row, from the paragraphs of each cell. A head repeats on every page."""
    body = "".join(f"<w:tc>{cell}</w:tc>" for cell in cells)
    properties = "<w:cantSplit/>" * (not may_break) + "<w:tblHeader/>" * is_head
    return f"<w:tr><w:trPr>{properties}</w:trPr>{body}</w:tr>"


def table(style: str, widths_mm: Sequence[float], rows: Iterable[str]) -> str:
    widths = [Mm(width).twips for width in widths_mm]
    grid = "".join(f'<w:gridCol w:w="{width}"/>' for width in widths)
    return (
        f'<w:tbl><w:tblPr><w:tblStyle w:val="{style}"/><w:tblW w:w="{sum(widths)}" w:type="dxa"/>'
        '<w:tblLayout w:type="fixed"/><w:tblLook w:val="0620"/></w:tblPr>'
        f"<w:tblGrid>{grid}</w:tblGrid>{''.join(rows)}</w:tbl>"
    )


def data_table(data: ReportTable, widths_mm: Sequence[float]) -> str:
    styles = ["TableFigure" if letter == "r" else "TableText" for letter in data.columns]

    def cells(values: Sequence[str | Tag], emphasis: str = "") -> list[str]:
        return [paragraph(style, run(value, emphasis)) for style, value in zip(styles, values, strict=True)]

    body = (
        row(cells(values, "Strong" * (index in data.totals)), may_break=is_long(values))
        for index, values in enumerate(data.rows)
    )
    return table("ReportTable", widths_mm, [row(cells(data.head), is_head=True), *body])


def numbering(identifier: int, kind: str, pattern: str, start: int) -> str:
    """Define a list, whose ``kind`` is such as ``decimal`` and whose ``pattern`` is such as ``%1.``."""
    return (
        f'<w:abstractNum w:abstractNumId="{identifier}"><w:lvl w:ilvl="0"><w:start w:val="{start}"/>'
        f'<w:numFmt w:val="{kind}"/><w:lvlText w:val="{pattern}"/>'
        '<w:pPr><w:ind w:left="454" w:hanging="454"/></w:pPr></w:lvl></w:abstractNum>'
    )


def page_anchor(graphic: str, identifier: int, title: str, size_mm: tuple[float, float]) -> str:
    """Return a run that lays a picture over the whole page, whatever the margins and the text."""
    places = "".join(
        f'<wp:position{axis} relativeFrom="page"><wp:posOffset>0</wp:posOffset></wp:position{axis}>'
        for axis in "HV"
    )
    name = escape(UNPRINTABLE.sub(" ", title), {'"': "&quot;"})
    return (
        f'<w:r><w:drawing><wp:anchor simplePos="0" relativeHeight="{identifier}" behindDoc="0" locked="0" '
        f'layoutInCell="1" allowOverlap="1"><wp:simplePos x="0" y="0"/>{places}'
        f'<wp:extent cx="{Mm(size_mm[0])}" cy="{Mm(size_mm[1])}"/><wp:wrapNone/>'
        f'<wp:docPr id="{identifier}" name="{name}" descr="{name}"/>{graphic}</wp:anchor></w:drawing></w:r>'
    )
