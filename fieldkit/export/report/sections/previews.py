"""This section shows each restored surface, before and after."""

from fieldkit.core.raster import Grid
from fieldkit.export.register import Register
from fieldkit.export.report.document import Card, ReportPicture, Section, Tag, Text
from fieldkit.export.report.drafter import read_orthophoto
from fieldkit.export.report.pictures import close_up, encode_jpeg, picture, stamp_text
from fieldkit.export.wording import surface_title
from fieldkit.restore.previews import restoration_from_record
from fieldkit.survey.orthophotos import overview_grid
from fieldkit.survey.surface import SurveySurface

_PREVIEW_PX = 0.8e6
_MAX_ASPECT = 1.5  # times its width, so that a tower fits the page
_CLOSE_UP_REDUCTION = 3  # times reduced: repairs then need a close-up to be seen


def previews_section(register: Register) -> Section | None:
    restored = [surface for surface in register.survey.surfaces.values() if surface.raster("restored")]
    cards = [card for surface in restored for card in _cards(register, surface)]
    caution = Text(
        "The right of each pair is synthetic. Its repairs are computer-generated, to suggest how the "
        "surface might look. It is not evidence of the original fabric, and nothing was measured on it.",
        "caution",
    )
    return Section("Restoration previews", [caution, *cards], new_page=True, appendix=True) if cards else None


def _cards(register: Register, surface: SurveySurface) -> list[Card]:
    entry = register.survey.record.previews.get(surface.id)
    if entry and not entry.invented_px:
        return []
    classes = entry.classes if entry else []
    notes = [f"Only these classes are filled: {', '.join(classes)}."] * bool(classes)
    notes += ["The defects have been changed since this preview was made."] * bool(entry and entry.stale)
    notes += filter(None, [restoration_from_record(entry).describe_large_holes() if entry else None])
    left, bottom, right, top = surface.grid.bounds
    spare = max((top - bottom) / _MAX_ASPECT - (right - left), 0) / 2
    grid = overview_grid((left - spare, bottom, right + spare, top), surface.grid.pixel, _PREVIEW_PX)
    cards = [_card(register, surface, grid, surface_title(surface), " ".join(notes))]
    filled = [
        d for d in register.defects if d.surface == surface.id and (d.class_name in classes or not classes)
    ]
    if filled and grid.pixel > _CLOSE_UP_REDUCTION * surface.grid.pixel:
        worst = register.worst_first(filled)[0]
        title = f"{surface_title(surface)}: close-up of no. {register.number(worst)}"
        cards.append(_card(register, surface, close_up(worst.geometry_layer, surface.grid.pixel), title, ""))
    return cards


def _card(register: Register, surface: SurveySurface, grid: Grid, title: str, note: str) -> Card:
    after = stamp_text(read_orthophoto(surface, grid, "restored"), "SYNTHETIC")
    pictures = [
        picture(read_orthophoto(surface, grid), grid, "Before: as surveyed", register.scaled),
        ReportPicture(encode_jpeg(after), "After: a synthetic preview, not a photograph"),
    ]
    return Card(title, [Tag("Synthetic", "#9a5b00")], pictures, note=note, slider=True)
