"""These classes hold a report's content, from which the PDF, the Word file and the HTML page are set.

Every string is plain text, and no writer ever reads one as markup.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from fieldkit.export.report.sheet import DrawingSheet, ScreenDrawing

Facts: TypeAlias = list[tuple[str, str]]  # names and values

MAX_TABLE_ROWS = 400


@dataclass(frozen=True)
class Text:
    text: str
    tone: Literal["body", "lead", "heading", "small", "caution"] = "body"  # A lead stays with what follows.


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]
    start: int | None = None  # the number of the first item, if they are numbered


@dataclass(frozen=True)
class Headlines:
    figures: Facts  # each a caption, and the figure to set large


@dataclass(frozen=True)
class Particulars:
    facts: Facts


@dataclass(frozen=True)
class Tag:
    """A tag is a word on a coloured ground."""

    text: str
    colour: str


@dataclass(frozen=True)
class ReportTable:
    head: list[str]
    columns: str  # a letter for each: "l" aligned left, "r" right, "w" left and taking the spare width
    rows: Sequence[Sequence[str | Tag]]
    caption: str = ""  # The writers number it.
    totals: Collection[int] = ()  # the indices of the rows that are set in bold
    numbers: Sequence[int | None] = ()  # for each row, the defect whose card it opens on a screen

    def under(self, caption: str, *notes: str) -> "list[ReportBlock]":
        """Return the table under a caption and above its notes, or nothing if it has no rows."""
        return [replace(self, caption=caption), *(Text(note, "small") for note in notes)] if self.rows else []


@dataclass(frozen=True)
class ReportPicture:
    jpeg: bytes
    caption: str = ""


@dataclass(frozen=True)
class Card:
    title: str
    tags: list[Tag]
    pictures: list[ReportPicture]
    facts: Facts = field(default_factory=list)
    note: str = ""
    number: int | None = None  # of its mark on the drawings
    slider: bool = False  # on a screen, its two pictures lie one over the other; on paper they are large


@dataclass(frozen=True)
class Signature:
    """The writers leave a line on which to sign, and one for the date."""

    role: str
    lines: list[str]  # the name, and what stands under it


@dataclass(frozen=True)
class ModelView:
    """Only a screen can show a 3D model."""

    glb: bytes


ReportBlock: TypeAlias = (
    Text | Bullets | Headlines | Particulars | ReportTable | Card | Signature | DrawingSheet | ModelView
)


@dataclass(frozen=True)
class Section:
    """A section that holds drawings holds nothing else."""

    title: str
    blocks: Sequence[ReportBlock]
    new_page: bool = False
    landscape: bool = False
    appendix: bool = False
    screen_only: bool = False  # Only the HTML page has it, and does not print it.
    label: str = ""  # its number or letter, which ``build_document`` gives

    @property
    def sheets(self) -> list[DrawingSheet]:
        return [block for block in self.blocks if isinstance(block, DrawingSheet)]


@dataclass(frozen=True)
class ViewerEntry:
    """The HTML viewer shows this when a mark is clicked, and filters the marks by its facets."""

    title: str
    facets: dict[str, str]
    facts: Facts
    pictures: Sequence[ReportPicture] = ()  # With none, the viewer shows the place on its drawing.


@dataclass(frozen=True)
class ScreenPicture:
    """The HTML viewer shows this in the place of a drawing sheet."""

    title: str
    caution: str
    jpeg: bytes
    screen: ScreenDrawing


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    particulars: Facts
    logo_png: bytes | None
    cover_jpeg: bytes | None
    sections: list[Section]
    entries: dict[int, ViewerEntry]  # by the number of the mark
    footer: str = ""
    screen_pictures: Sequence[ScreenPicture] = ()

    @property
    def printed_sections(self) -> list[Section]:
        return [section for section in self.sections if not section.screen_only]

    @property
    def printed(self) -> "Document":
        """Return the document without what only a screen shows."""
        return replace(self, sections=self.printed_sections, entries={}, screen_pictures=())

    @property
    def model_glb(self) -> bytes | None:
        blocks = (block for section in self.sections for block in section.blocks)
        return next((block.glb for block in blocks if isinstance(block, ModelView)), None)
