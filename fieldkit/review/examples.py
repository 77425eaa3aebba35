"""This module reads a review as examples of what each area class is, and of what it is not."""

from collections import defaultdict
from dataclasses import dataclass

import shapely
from shapely import Geometry

from fieldkit.store.entries import Review, make_measurable
from fieldkit.survey.defect import Defect
from fieldkit.survey.survey import Survey


@dataclass(frozen=True)
class ExampleArea:
    surface: str
    geometry_layer: Geometry
    class_name: str
    is_positive: bool  # If not, the area is anything but this class.


def is_confirmed(defect: Defect) -> bool:
    """Return whether a person accepted, edited or drew a defect. A note alone decides nothing."""
    return defect.status == "accepted" or (
        defect.status != "rejected" and defect.origin in ("edited", "drawn")
    )


def example_areas(review: Review, survey: Survey) -> list[ExampleArea]:
    """Return the confirmed areas, and the parts of rejected, deleted and trimmed ones that lie beside those.

    An outline whose place a new run did not recognise may lie beside its damage, so it is left out.
    """
    areas = [
        entry.defect
        for entry in review.entries
        if entry.defect.surface and entry.defect.shape == "area" and not entry.doubted
    ]
    positives = [
        ExampleArea(str(one.surface), one.geometry_layer, one.class_name, True)
        for one in areas
        if is_confirmed(one)
    ]
    refused = [(one.surface, one.geometry_layer, one.class_name) for one in areas if one.status == "rejected"]
    for one in review.dismissed:
        if (on := survey.surfaces.get(one.anchor.surface or "")) and one.anchor.shape == "area":
            refused.append((on.id, make_measurable(one.anchor.flat_on(on)), one.class_name))
    # A proposal that was reshaped, or refused as a duplicate, is still right where a person says so.
    confirmed = defaultdict(list)
    for example in positives:
        confirmed[example.surface, example.class_name].append(example.geometry_layer)
    covers = {key: shapely.union_all(outlines) for key, outlines in confirmed.items()}
    negatives = [
        ExampleArea(str(surface), rest, name, False)
        for surface, outline, name in refused
        if outline and (rest := outline - covers.get((str(surface), name), shapely.Polygon()))
    ]
    return positives + negatives


def counted_outlines(review: Review, surface: str) -> list[Geometry]:
    """Return the lines, areas and points that stand on a surface, whether or not a person has judged them."""
    defects = (entry.defect for entry in review.entries if not entry.withdrawn)
    return [defect.geometry_layer for defect in defects if defect.surface == surface and defect.counted]
