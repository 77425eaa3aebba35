"""This module turns what a person typed into paragraphs, lists and subheadings."""

import re

from fieldkit.export.report.document import Bullets, ReportBlock, Text
from fieldkit.export.wording import one_line

_MARKER = re.compile(r"(?:(?P<heading>#{1,3})|[-*•\N{EN DASH}]|(?P<number>[0-9]{1,2})[.)]) ")
_ENDS_SENTENCE = re.compile(r"""[.:!?。]["')\u2019\u201d]*$""")
_LEAST_WRAPPED = 50  # characters: a shorter line was ended on purpose


def parse_prose(text: str | None) -> list[ReportBlock]:
    """Read ``- `` as a bullet, ``1. `` as a numbered item and ``# `` as a subheading. Nothing is dropped."""
    blocks: list[ReportBlock] = []
    for paragraph in _unwrap(text or ""):
        marker = _MARKER.match(paragraph)
        words = paragraph[marker.end() :] if marker else paragraph
        if not marker or marker["heading"]:
            blocks.append(Text(words, "heading" if marker else "body"))
            continue
        number, last = int(marker["number"]) if marker["number"] else None, blocks[-1] if blocks else None
        if isinstance(last, Bullets) and number == _next_number(last):
            blocks[-1] = Bullets([*last.items, words], last.start)
        else:
            blocks.append(Bullets([words], number))
    return blocks


def _next_number(items: Bullets) -> int | None:
    return None if items.start is None else items.start + len(items.items)


def _unwrap(text: str) -> list[str]:
    """Return the paragraphs. Each line is one, unless it was broken in the middle of a sentence."""
    paragraphs: list[str] = []
    is_open = False
    for line in map(one_line, text.splitlines()):
        if line and is_open and not _MARKER.match(line):
            paragraphs[-1] += f" {line}"
        elif line:
            paragraphs.append(line)
        is_open = len(line) >= _LEAST_WRAPPED and not (_ENDS_SENTENCE.search(line) or line.startswith("#"))
    return paragraphs
