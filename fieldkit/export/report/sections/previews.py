"""This section shows the repairs that matter most from close by, before and after."""

from dataclasses import dataclass

import numpy as np
import shapely

from fieldkit.core.raster import Grid
from fieldkit.export.register import Register
from fieldkit.export.report.document import Card, ReportPicture, Section, Tag, Text
from fieldkit.export.report.drafter import read_orthophoto
from fieldkit.export.report.pictures import close_up, encode_jpeg, picture, stamp_text
from fieldkit.export.wording import plural, surface_title
from fieldkit.restore.fills import TREATMENT_TITLES, FillRecord
from fieldkit.restore.outputs import read_fills
from fieldkit.restore.previews import FILLS_FILE, defects_to_fill, select_defects
from fieldkit.survey.defect import Defect
from fieldkit.survey.surface import SurveySurface

_MAX_PAIRS = 6
_MIN_PIXELS = 400  # A smaller repair is shown only if there is no other.
_LINE_REACH_PX = 200  # of a long crack or joint, each way: more would be too fine to see
_CONTEXT = 0.2  # of a repair's size, on each side, in which to see the pattern that it continues


@dataclass(frozen=True)
class _Repair:
    defect: Defect
    surface: SurveySurface
    fill: FillRecord | None  # A preview from release 0.2.0 has no record of its fills.


def previews_section(register: Register) -> Section | None:
    repairs = [one for surface in register.survey.surfaces.values() for one in _repairs_on(register, surface)]
    if not repairs:
        return None
    caution = Text(
        "The right of each pair is synthetic. Its repairs are computer-generated, to suggest how the "
        "surface might look. It is not evidence of the original fabric, and nothing was measured on it.",
        "caution",
    )
    shown = _choose(register, repairs)
    notes = [
        f"This shows {len(shown)} of {plural(len(repairs), 'repair')}. Each surface's whole preview is its "
        "restored.tif."
    ] * (len(shown) < len(repairs))
    cards = [_card(register, repair) for repair in shown]
    return Section("Restoration previews", [caution, *map(Text, notes), *cards], new_page=True, appendix=True)


def _repairs_on(register: Register, surface: SurveySurface) -> list[_Repair]:
    entry, restored = register.survey.record.previews.get(surface.id), surface.raster("restored")
    if not restored or (entry and not entry.invented_px):
        return []
    fills = {fill.defect_id: fill for fill in read_fills(restored.with_name(FILLS_FILE))}
    defects = select_defects(defects_to_fill(register.survey, surface.id), entry.classes if entry else ())
    filled = [defect for defect in defects if defect.defect_id in fills]
    return [_Repair(defect, surface, fills.get(defect.defect_id)) for defect in filled or defects]


def _choose(register: Register, repairs: list[_Repair]) -> list[_Repair]:
    """Return the most serious repairs, with the worst of each treatment among them."""
    visible = [one for one in repairs if not one.fill or one.fill.pixels >= _MIN_PIXELS] or repairs
    ranked = sorted(visible, key=lambda one: register.rank(one.defect))
    treatments = [one.fill and one.fill.treatment for one in ranked]
    firsts = {treatments.index(treatment) for treatment in set(treatments)}
    chosen = sorted(range(len(ranked)), key=lambda index: index not in firsts)[:_MAX_PAIRS]
    return [ranked[index] for index in sorted(chosen)]


def _frame(repair: _Repair) -> Grid:
    shape, grid = repair.defect.geometry_layer, repair.surface.grid
    assert shape
    if repair.defect.is_line:
        middle = shapely.centroid(shape).coords[0]
        on_line = shapely.shortest_line(shape, shapely.Point(middle)).coords[0]
        shape = shape.intersection(shapely.Point(on_line).buffer(_LINE_REACH_PX * grid.pixel))
    left, bottom, right, top = shape.bounds
    margin = _CONTEXT * float(np.sqrt((right - left) * (top - bottom)))
    return close_up(shape.envelope.buffer(margin + grid.pixel), grid.pixel)


def _card(register: Register, repair: _Repair) -> Card:
    defect, surface, fill, grid = repair.defect, repair.surface, repair.fill, _frame(repair)
    after = stamp_text(read_orthophoto(surface, grid, "restored"), "SYNTHETIC")
    pictures = [
        picture(read_orthophoto(surface, grid), grid, "Before: as surveyed", register.scaled),
        ReportPicture(encode_jpeg(after), "After: a synthetic preview, not a photograph"),
    ]
    facts = [("Surface", surface_title(surface))]
    facts += [("Repair", f"{defect.repair}: {register.repair_title(defect.repair)}")] * bool(defect.repair)
    if fill:
        facts += [("Shown as", TREATMENT_TITLES[fill.treatment]), ("Made from", fill.describe_means())]
    title = f"No. {register.number(defect)}: {register.class_title(defect)}"
    return Card(title, [Tag("Synthetic", "#9a5b00")], pictures, facts, _note(register, repair), slider=True)


def _note(register: Register, repair: _Repair) -> str:
    if not (entry := register.survey.record.previews.get(repair.surface.id)):
        return ""
    middles = repair.surface.grid.to_xy(
        np.reshape([(h["column"], h["row"]) for h in entry.too_large], (-1, 2))
    )
    notes = {
        "The defects or guides have been changed since this preview was made.": entry.stale,
        f"Only these classes are filled: {', '.join(entry.classes)}.": bool(entry.classes),
        "This loss is too large to fill reliably, and no pattern runs through it: the fill says nothing of "
        "what was there.": shapely.intersects_xy(repair.defect.geometry_layer, *middles.T).any(),
    }
    return " ".join(note for note, applies in notes.items() if applies)
