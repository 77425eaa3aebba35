"""This module sets a document as a Word file, with styles and fields so that a person can go on editing."""

from datetime import UTC, datetime
from importlib.resources import files
from itertools import count
from pathlib import Path

import docx
from docx.enum.section import WD_ORIENT
from docx.image.image import Image
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.oxml import parse_xml
from docx.oxml.ns import qn
from docx.oxml.shape import CT_Inline
from docx.parts.image import ImagePart
from docx.shared import Mm

from fieldkit.export.report.columns import column_widths_mm, text_width_mm
from fieldkit.export.report.document import (
    Bullets,
    Card,
    Document,
    Facts,
    Headlines,
    Particulars,
    ReportBlock,
    ReportTable,
    Section,
    Signature,
    Text,
)
from fieldkit.export.report.sheet_pictures import section_pages, sheet_jpegs
from fieldkit.export.report.word_markup import (
    FIELD_END,
    data_table,
    field,
    field_start,
    numbering,
    page_anchor,
    paragraph,
    parse,
    row,
    run,
    table,
)

_A4_MM = (210.0, 297.0)
_MARGIN_MM = 18
_CARD_PICTURE_MM = {1: 114, 2: 47}  # beside the facts, by how many there are
_MAX_BAYS = 40  # As pictures, more would make the file too large to send.
_TONES = {
    "body": "BodyText",
    "lead": "Lead",
    "heading": "Heading2",
    "small": "SmallPrint",
    "caution": "Caution",
}
_SIGNING_LINE = '<w:tcPr><w:tcBorders><w:bottom w:val="single" w:sz="4"/></w:tcBorders></w:tcPr>'


def write_docx(document: Document, pdf: Path, path: Path) -> None:
    """The drawings are taken from ``pdf``, which is the same document."""
    writer = _WordWriter(document, pdf)
    writer.add_cover()
    writer.add_contents()
    for index, section in enumerate(document.printed_sections):
        writer.add_section(section, index)
    writer.file.save(str(path))


class _WordWriter:
    def __init__(self, document: Document, pdf: Path) -> None:
        self.document, self.file, self._pdf = document, _blank_file(document), pdf
        self._tables, self._pictures, self._parts, self._lists = count(1), count(1), count(1), count(100)
        self._headings = [self._new_list(kind, "%1") for kind in ("decimal", "upperLetter")]
        # A heading that a person adds is numbered too.
        self.file.styles["Heading 1"].element.pPr.keepNext.addnext(parse(self._headings[0]))
        self._page: tuple[tuple[float, float], bool] | None = None  # its size, and whether it has a footer
        self._end = self.file.element.body.sectPr

    def add_cover(self) -> None:
        document = self.document
        self._use_page(_A4_MM, has_footer=False)
        if document.logo_png:
            logo = self._inline(document.logo_png, "Logo", (60, 18))
            self._add(paragraph("Normal", logo, '<w:jc w:val="right"/>'))
        self._add(paragraph("Title", run(document.title)), paragraph("Subtitle", run(document.subtitle)))
        if document.cover_jpeg:
            cover = self._inline(document.cover_jpeg, "The building", (174, 80))
            self._add(paragraph("Normal", cover, '<w:spacing w:after="400"/><w:jc w:val="center"/>'))
        self._add(*_facts(document.particulars, "Fact"))

    def add_contents(self) -> None:
        """The page numbers are the PDF's, until Word brings them up to date as it opens the file."""
        sections = zip(self.document.printed_sections, section_pages(self._pdf), strict=True)
        lines = [
            f'<w:hyperlink w:anchor="_Toc{index}">'
            + run(f"{one.label}\t{one.title}\t")
            + field(f"PAGEREF _Toc{index} \\h", str(page))
            + "</w:hyperlink>"
            for index, (one, page) in enumerate(sections)
        ]
        lines[0] = field_start('TOC \\o "1-1" \\h') + lines[0]
        lines[-1] += FIELD_END
        self._add(paragraph("TOCHeading", run("Contents")), *(paragraph("TOC1", line) for line in lines))

    def add_section(self, section: Section, index: int) -> None:
        title = f'<w:bookmarkStart w:id="{index}" w:name="_Toc{index}"/>{run(section.title)}'
        title += f'<w:bookmarkEnd w:id="{index}"/>'
        number = self._headings[section.appendix]
        if section.sheets:
            self._add_sheets(section, title, number)
            return
        has_turned = self._use_page(_A4_MM[::-1] if section.landscape else _A4_MM)
        page_break = "<w:pageBreakBefore/>" * (section.new_page and not has_turned)
        self._add(paragraph("Heading1", title, page_break + number))
        for block in section.blocks:
            self._add(*self._markup(block, text_width_mm(section)))

    def _add_sheets(self, section: Section, title: str, number: str) -> None:
        """Each sheet covers its page at its true size. The heading lies under the first, for the contents."""
        sheets = section.sheets
        if (bays := sum(sheet.is_bay for sheet in sheets)) > _MAX_BAYS:
            sheets = [sheet for sheet in sheets if not sheet.is_bay]
            self._add(paragraph("Caution", run(f"The {bays} drawings of bays are in {self._pdf.name}.")))
        for index, (sheet, jpeg) in enumerate(zip(sheets, sheet_jpegs(sheets, self._pdf), strict=True)):
            has_turned = self._use_page(sheet.page_mm, has_footer=False)
            graphic = self._picture(jpeg, sheet.page_mm).graphic.xml
            anchor = page_anchor(graphic, next(self._pictures), sheet.title, sheet.page_mm)
            page_break = "<w:pageBreakBefore/>" * (not has_turned)
            if index == 0:
                self._add(paragraph("Heading1", title, page_break + number))
            self._add(paragraph("Normal", anchor, page_break * (index > 0)))

    def _markup(self, block: ReportBlock, width_mm: float) -> list[str]:
        match block:
            case Text():
                return [paragraph(_TONES[block.tone], run(block.text))]
            case Bullets(start=None):
                return [paragraph("ListBullet", run(item)) for item in block.items]
            case Bullets(start=int(start)):
                number = self._new_list("decimal", "%1.", start)
                return [paragraph("ListNumber", run(item), number) for item in block.items]
            case Particulars():
                return _facts(block.facts, "Fact")
            case Headlines():
                return [_headlines(block, width_mm), paragraph("Anchor")]
            case ReportTable():
                rows = data_table(block, column_widths_mm(block, width_mm))
                return [*self._caption(block.caption), rows, paragraph("Anchor")]
            case Card():
                return self._card(block, width_mm)
            case Signature():
                return [_signature(block, width_mm), paragraph("Anchor", "", "<w:keepNext/>")]
        raise TypeError(f"a Word file cannot hold a {type(block).__name__}")

    def _caption(self, words: str) -> list[str]:
        if not words:
            return []
        number = field("SEQ Table \\* ARABIC", str(next(self._tables)))
        return [paragraph("Caption", run("Table ") + number + run(f". {words}"))]

    def _card(self, card: Card, width_mm: float) -> list[str]:
        beside, below = ([], card.facts) if card.slider else (card.facts, [])
        each_mm = _CARD_PICTURE_MM[len(card.pictures)] if beside else width_mm / len(card.pictures)
        cells = [
            paragraph("Normal", self._inline(one.jpeg, one.caption, (each_mm - 2, 150)))
            + paragraph("PictureCaption", run(one.caption))
            for one in card.pictures
        ]
        widths = [each_mm] * len(cells)
        if beside:
            cells.append("".join(_facts(beside, "CardFact")))
            widths.append(width_mm - sum(widths))
        title = run(card.title) + "".join(run("  ") + run(tag) for tag in card.tags)
        note = [paragraph("TableText", run(card.note))] * bool(card.note)
        return [
            paragraph("Heading2", title),
            table("TableNormal", widths, [row(cells)]),
            *_facts(below, "CardFact"),
            *note,
        ]

    def _inline(self, picture: bytes, description: str, room_mm: tuple[float, float]) -> str:
        inline = self._picture(picture, room_mm)
        inline.docPr.set("id", str(next(self._pictures)))
        inline.docPr.set("descr", description)
        inline.attrib.update({f"dist{side}": "0" for side in "TBLR"})  # or LibreOffice adds a margin
        return f"<w:r><w:drawing>{inline.xml}</w:drawing></w:r>"

    def _picture(self, picture: bytes, room_mm: tuple[float, float]) -> CT_Inline:
        """Store a picture, and return it at the largest size that fits."""
        # python-docx's own method hashes all earlier pictures again for each new one.
        image = Image.from_blob(picture)
        part = ImagePart.from_image(image, PackURI(f"/word/media/image{next(self._parts)}.{image.ext}"))
        relation = self.file.part.relate_to(part, RELATIONSHIP_TYPE.IMAGE)
        scale = min(room_mm[0] / image.px_width, room_mm[1] / image.px_height)
        size = Mm(scale * image.px_width), Mm(scale * image.px_height)
        return CT_Inline.new_pic_inline(0, relation, image.filename, *size)

    def _new_list(self, kind: str, pattern: str, start: int = 1) -> str:
        """Return the property that puts a paragraph in a new list."""
        definitions, identifier = self.file.part.numbering_part.element, next(self._lists)
        definitions.insert(0, parse(numbering(identifier, kind, pattern, start)))
        instance = definitions.add_num(identifier).numId
        return f'<w:numPr><w:ilvl w:val="0"/><w:numId w:val="{instance}"/></w:numPr>'

    def _use_page(self, size_mm: tuple[float, float], *, has_footer: bool = True) -> bool:
        """Start one of Word's sections, and return True, unless the page is already of this kind."""
        if self._page == (size_mm, has_footer):
            return False
        section = self.file.add_section() if self._page else self.file.sections[0]
        if self._page:  # The paragraph that ends a section must not spill on to a page of its own.
            self._end.getprevious().style = "Anchor"
        self._page = size_mm, has_footer
        section.page_width, section.page_height = map(Mm, size_mm)
        section.orientation = WD_ORIENT.LANDSCAPE if size_mm[0] > size_mm[1] else WD_ORIENT.PORTRAIT
        section.left_margin = section.right_margin = Mm(_MARGIN_MM)
        section.top_margin, section.bottom_margin, section.footer_distance = Mm(20), Mm(22), Mm(10)
        section.footer.is_linked_to_previous = False
        blank = section.footer.paragraphs[0]._element
        footer = _footer(self.document.footer, size_mm[0] - 2 * _MARGIN_MM)
        blank.getparent().replace(blank, parse(footer if has_footer else paragraph("Anchor")))
        return True

    def _add(self, *elements: str) -> None:
        for xml in elements:
            self._end.addprevious(parse(xml))


def _blank_file(document: Document) -> docx.document.Document:
    """Return python-docx's template with our styles, and without its own author, date and thumbnail."""
    file, now = docx.Document(), datetime.now(UTC)
    file.styles.element[:] = parse_xml(files(__package__).joinpath("word-styles.xml").read_bytes())
    for setting in file.settings.element.iter(qn("w:compatSetting")):
        if setting.get(qn("w:name")) == "compatibilityMode":
            setting.set(qn("w:val"), "15")
    file.settings.element.find(qn("w:compat")).addprevious(
        parse('<w:updateFields w:val="true"></w:updateFields>')
    )
    relations = file.part.package.rels
    for key in [key for key, one in relations.items() if one.reltype == RELATIONSHIP_TYPE.THUMBNAIL]:
        del relations[key]
    about = file.core_properties
    about.title, about.author, about.comments = (
        document.title,
        dict(document.particulars).get("Surveyor", ""),
        "",
    )
    about.created = about.modified = now
    return file


def _facts(facts: Facts, style: str) -> list[str]:
    return [paragraph(style, run(f"{name}\t", "Label") + run(value)) for name, value in facts]


def _headlines(block: Headlines, width_mm: float) -> str:
    cells = [
        paragraph("Headline", run(figure)) + paragraph("SmallPrint", run(caption))
        for caption, figure in block.figures
    ]
    return table("TableNormal", [width_mm / len(cells)] * len(cells), [row(cells)])


def _signature(block: Signature, width_mm: float) -> str:
    def keep(style: str, words: str, emphasis: str = "") -> str:
        return paragraph(style, run(words, emphasis), "<w:keepNext/>")

    lines = (keep("Normal", words, "Strong" * (not i)) for i, words in enumerate(block.lines))
    person = keep("Normal", "") + keep("SmallPrint", block.role) + "".join(lines) + keep("Normal", "")
    line, gap = _SIGNING_LINE + keep("Normal", "\n\n\n"), keep("Normal", "")
    labels = [keep("SmallPrint", words) for words in ("", "Signature", "", "Date")]
    return table("TableNormal", [width_mm - 100, 62, 6, 32], [row([person, line, gap, line]), row(labels)])


def _footer(words: str, width_mm: float) -> str:
    pages = run("\tPage ") + field("PAGE", "1") + run(" of ") + field("NUMPAGES", "1")
    tab = f'<w:tabs><w:tab w:val="right" w:pos="{Mm(width_mm).twips}"/></w:tabs>'
    return paragraph("Footer", run(words) + pages, tab)
