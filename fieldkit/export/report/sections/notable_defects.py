"""This section shows each of the most serious defects on a card, with two pictures."""

from PIL import ImageOps

from fieldkit.export.register import Register
from fieldkit.export.report.defects import defect_facts, defect_title, status_tag, urgency_tag
from fieldkit.export.report.document import Card, ReportPicture, Section, Tag, Text
from fieldkit.export.report.drafter import read_orthophoto
from fieldkit.export.report.photos import encode_photo, read_photo
from fieldkit.export.report.pictures import close_up, draw_outline, encode_jpeg, picture
from fieldkit.export.wording import shorten
from fieldkit.survey.defect import Defect

# A card stays on one page. The schedule has every word.
_MAX_FACTS, _MAX_CHARACTERS = 24, 500


def notable_defects_section(register: Register) -> Section | None:
    defects = [defect for defect in register.defects if defect.outstanding]
    if not (notable := register.worst_first(defects)[: register.settings.cards]):
        return None
    which = (
        "Every defect is"
        if len(notable) == len(defects)
        else f"Of {len(defects):,} defects, {len(notable)} are"
    )
    order = "the surveyor's urgency, and then of " * any(defect.urgency for defect in defects)
    lead = Text(f"{which} shown here, in order of {order}severity.", "lead")
    return Section("Notable defects", [lead, *(_card(register, defect) for defect in notable)])


def _card(register: Register, defect: Defect) -> Card:
    survey, geometry = register.survey, defect.geometry_layer
    surface = survey.surfaces[str(defect.surface)]
    grid = close_up(geometry, surface.grid.pixel)
    rgb = read_orthophoto(surface, grid)
    marked = draw_outline(rgb, grid, geometry, register.class_colour(defect))
    if image := read_photo(survey, defect, 900):
        width = max(image.width, image.height * grid.shape[1] // grid.shape[0])
        frame = width, width * grid.shape[0] // grid.shape[1]
        photo = encode_photo(ImageOps.pad(image, frame, color="#e6eaee"), defect)
    else:
        photo = ReportPicture(encode_jpeg(rgb), "Orthophoto")
    tags = [urgency_tag(defect.urgency)] if defect.urgency else []
    tags += [status_tag(defect.work or defect.status), *[Tag("On ornament", "#7a3e9d")] * defect.on_ornament]
    facts = defect_facts(register, defect)[:_MAX_FACTS]
    return Card(
        defect_title(register, defect),
        tags,
        [photo, picture(marked, grid, "Marked on the orthophoto", register.scaled)],
        [(name, shorten(value, _MAX_CHARACTERS)) for name, value in facts],
        number=register.number(defect),
    )
