"""These classes hold a report's content, from which both the PDF and the HTML page are set.

Every string is plain text, and neither template ever reads one as markup.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from fieldkit.export.report.sheet import DrawingSheet

Facts: TypeAlias = list[tuple[str, str]]  # names and values

MAX_TABLE_ROWS = 400


@dataclass(frozen=True)
class Text:
    text: str
    tone: Literal["body", "heading", "small", "caution"] = "body"


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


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

    def under(self, heading: str, *paragraphs: str) -> "list[ReportBlock]":
        """Return the table under a heading and an explanation, or nothing if it has no rows."""
        return [Text(heading, "heading"), *map(Text, paragraphs), self] if self.rows else []


@dataclass(frozen=True)
class ReportPicture:
    jpeg: bytes
    caption: str = ""
    bar: tuple[float, str] | None = None  # a share of the picture's width, and the length that it stands for


@dataclass(frozen=True)
class Card:
    title: str
    tags: list[Tag]
    pictures: list[ReportPicture]
    facts: Facts = field(default_factory=list)
    note: str = ""
    number: int | None = None  # of its mark on the drawings
    slider: bool = False  # on a screen, its two pictures lie one over the other


ReportBlock: TypeAlias = Text | Bullets | Headlines | Particulars | ReportTable | Card | DrawingSheet


@dataclass(frozen=True)
class Section:
    """A section that holds drawings holds nothing else."""

    title: str
    blocks: Sequence[ReportBlock]
    new_page: bool = False


@dataclass(frozen=True)
class ViewerEntry:
    """The HTML viewer shows this when a mark is clicked, and filters the marks by its facets."""

    title: str
    facets: dict[str, str]
    facts: Facts


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    particulars: Facts
    logo_png: bytes | None
    cover_jpeg: bytes | None
    sections: list[Section]
    entries: dict[int, ViewerEntry]  # by the number of the mark
