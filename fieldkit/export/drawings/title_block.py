"""This module draws what every sheet has: its border, notes, legend, scale bar and title block."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

import numpy as np
import shapely
from shapely import Geometry

from fieldkit.export.drawings.figures import ACCENT, INK, MUTED, Bounds, Element, Figure, Lettering, fit_text
from fieldkit.export.drawings.paper import Page, length_label, pad, round_length, sides
from fieldkit.export.register import Register, review_state
from fieldkit.export.wording import NONE, join_lines, shorten

LegendEntry: TypeAlias = tuple[str, Callable[[Bounds], Sequence[Element]]]  # text, and how to draw a sample

_CAUTION_COLOUR = "#7a4500"
_SAMPLE_MM = (11, 3.6)
_LOCATOR_MM, _SCALE_MM = 30, 58  # the widths of two columns of the title block
_BAR_MM = 50


@dataclass(frozen=True)
class SheetHeading:
    number: str
    title: str
    scale: float
    notes: str
    caution: str
    legend: Sequence[LegendEntry]
    here: Geometry | None = None  # where this sheet lies among the ``others``, for the key plan
    others: Sequence[Geometry] = ()
    is_nominal: bool = False  # the scale is that of a photo which was not squared up


def draw_border(register: Register, page: Page, heading: SheetHeading) -> list[Element]:
    left, top, right, bottom = page.notes
    caution_width = 0.4 * (right - left) * bool(heading.caution)
    return [
        Figure(shapely.box(*page.border), 0.5),
        Figure(shapely.linestrings([[(left, y), (right, y)] for y in (top, page.title_block[1])]), 0.35),
        *fit_text(
            heading.caution,
            (left + 2, top + 0.5, left + 2 + caution_width, bottom),
            2.7,
            True,
            _CAUTION_COLOUR,
        ),
        *fit_text(heading.notes, (left + 2 + 1.02 * caution_width, top + 0.5, right - 2, bottom), 2.5),
        *draw_legend(heading.legend, pad(page.legend, -0.5), page.legend_columns, page.legend_rows),
        *_title_block(register, page, heading),
    ]


def draw_legend(entries: Sequence[LegendEntry], box: Bounds, columns: int, rows: int) -> Iterator[Element]:
    width, height = (sides(box) / (columns, rows)).tolist()
    for index, (text, draw_sample) in enumerate(entries):
        left, top = box[0] + 1.5 + width * (index % columns), box[1] + height * (index // columns)
        right, margin = left + min(_SAMPLE_MM[0], width / 3), (height - _SAMPLE_MM[1]) / 2
        yield from draw_sample((left, top + margin, right, top + height - margin))
        yield from fit_text(text, (right + 1.5, top, left + width - 1.5, top + height), 2.4)


def _title_block(register: Register, page: Page, heading: SheetHeading) -> Iterator[Element]:
    settings, (left, top, right, bottom) = register.settings, page.title_block
    scale_x, locator_x = right - _SCALE_MM, right - _SCALE_MM - _LOCATOR_MM * (heading.here is not None)
    middle_x, date_x = (left + locator_x) / 2, left + 0.84 * (locator_x - left)
    first, second, third = pairwise(np.linspace(top, bottom, 4).tolist())
    cells = [
        ("Job", settings.title, left, middle_x, first, 3.0, True),
        ("Address", join_lines(settings.address), left, middle_x, second, 2.7, False),
        ("Client", settings.client, left, middle_x, third, 2.7, False),
        ("Drawing title", heading.title, middle_x, locator_x, first, 3.6, True),
        ("Status", review_state(register), middle_x, locator_x, second, 2.7, False),
        (
            "Surveyor",
            ", ".join(filter(None, (settings.surveyor, settings.firm))),
            middle_x,
            date_x,
            third,
            2.7,
            False,
        ),
        ("Date", register.issued, date_x, locator_x, third, 2.7, False),
        ("Job number", settings.job_number, scale_x, right - 34, third, 2.7, False),
        ("Revision", settings.revision, right - 34, right - 20, third, 2.7, False),
        ("Drawing number", heading.number, right - 20, right, third, 4.0, True),
    ]
    boxes = [(locator_x, top, scale_x, bottom), (scale_x, top, right, second[1])]
    for name, value, start, end, (above, below), size_mm, bold in cells:
        boxes.append((start, above, end, below))
        yield Lettering(name, start + 1.2, above + 1.5, 1.8, colour=MUTED)
        yield from fit_text(
            shorten(value, 400) or NONE, (start + 1.2, above + 2.6, end - 1, below - 0.3), size_mm, bold
        )
    yield Figure(shapely.box(*np.transpose(boxes)))
    yield from _key_plan(heading, pad(boxes[0], -2))
    yield from _scale(register, page.paper, heading, pad(boxes[1], -1.5))


def _key_plan(heading: SheetHeading, box: Bounds) -> list[Element]:
    if heading.here is None:
        return []
    bounds = tuple(shapely.total_bounds([heading.here, *heading.others]))
    zoom = (sides(box) / sides(bounds)).min() * np.array([1, -1])
    centre, centre_mm = (np.reshape(one, (2, 2)).mean(axis=0) for one in (bounds, box))
    here, *others = shapely.transform(
        [heading.here, *heading.others], lambda xy: (xy - centre) * zoom + centre_mm
    )
    return [Figure(others, 0.13, MUTED), Figure(here, 0.6, ACCENT, fill=ACCENT)]


def _scale(register: Register, paper: str, heading: SheetHeading, box: Bounds) -> Iterator[Element]:
    left, top, right, _ = box
    scale = heading.scale
    words = f"{'Nominal scale' if heading.is_nominal else 'Scale'} 1:{scale:.0f} on {paper}"
    yield from fit_text(
        words if register.scaled else f"Not to scale, on {paper}", (left, top, right, top + 4), 3.3, True
    )
    if not register.scaled:
        return
    yield Lettering('Print at 100%, not "fit to page".', left, top + 5.5, 2.1, colour=MUTED)
    length_m = round_length(_BAR_MM * scale / 1000)
    edges = np.linspace(0, 1000 * length_m / scale, 5 if f"{length_m:e}"[0] == "2" else 6) + left + 1
    blocks = shapely.box(edges[:-1], top + 8, edges[1:], top + 9.6)
    yield from (Figure(blocks[::2], 0, fill=INK), Figure(blocks, 0.13))
    yield Lettering("0", edges[0], top + 11.7, 2.3, "middle")
    yield Lettering(length_label(length_m), edges[-1] + 2, top + 11.7, 2.3, "end")
