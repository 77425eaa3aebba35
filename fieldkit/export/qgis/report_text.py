"""This module defines the form in which a surveyor writes the report's text in QGIS."""

from xml.etree.ElementTree import Element

from fieldkit.export.qgis.xml import node, options
from fieldkit.survey.authored import LABELS, PROSE_FIELDS


def report_text_layer() -> Element:
    """Return the table's layer for a project, without its source."""
    widgets = {name: ("TextEdit", {"IsMultiline": name in PROSE_FIELDS}) for name in LABELS}
    widgets["fid"] = "Hidden", {}
    fields = (
        node("field", node("editWidget", node("config", options(settings)), type=widget), name=name)
        for name, (widget, settings) in widgets.items()
    )
    return node(
        "maplayer",
        node("fieldConfiguration", *fields),
        node("aliases", *(node("alias", field=name, name=label) for name, label in LABELS.items())),
        node("editorlayout", "generatedlayout"),
        node("previewExpression", "'Report text'"),
        type="vector",
        geometry="No geometry",
    )
