"""This section shows the building in 3D, on a screen."""

from fieldkit.export.model3d.building import MODEL_FILE, build_model
from fieldkit.export.register import Register
from fieldkit.export.report.document import ModelView, Section, Text
from fieldkit.export.wording import coordinates


def model_section(register: Register) -> Section | None:
    if not (model := build_model(register)):
        return None
    east, north, height = model.origin_site
    words = (
        "Only what the orthophotos show is modelled, so reveals and other hidden faces are open. "
        f"{MODEL_FILE} is the same model, {'in metres' if register.scaled else 'not to scale'}, with Y up. "
        f"Its origin is at E {east:.0f}, N {north:.0f}, height {height:.0f} ({coordinates(register.survey)})."
    )
    return Section("The building in 3D", [ModelView(model.glb), Text(words, "small")], screen_only=True)
