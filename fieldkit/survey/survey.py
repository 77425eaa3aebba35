"""A survey is what one output folder holds. Reports, comparisons and training all read it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from pyproj import CRS

from fieldkit.core.classes import DEFECTS, ENCODER_DEFECTS, Label
from fieldkit.core.crs import SiteFrame
from fieldkit.detect.settings import DetectSettings
from fieldkit.survey.catalogue import Catalogue
from fieldkit.survey.defect import DEFECT_COLUMNS, Defect
from fieldkit.survey.photo import SurveyPhoto
from fieldkit.survey.record import RunRecord
from fieldkit.survey.surface import SurveySurface

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_DTYPES = {"REAL": "float64", "MEDIUMINT": "Int64", "TEXT": "object"}


@dataclass(frozen=True, repr=False)
class Survey:
    folder: Path
    frame: SiteFrame  # Its origin is zero, so everything here is in site coordinates.
    surfaces: dict[str, SurveySurface]  # by id, in order of importance
    defects: list[Defect]  # the rejected ones too
    catalogue: Catalogue
    record: RunRecord
    photos: Sequence[SurveyPhoto] = ()
    destination: Path | None = None  # the output folder, while ``folder`` is still its draft
    last_number: int = 0  # the highest that a defect has ever had, in a survey that was read with its defects
    authored: Mapping[str, str] = field(default_factory=dict)  # the report's text in the GeoPackage

    @classmethod
    def from_record(
        cls, folder: Path, record: RunRecord, photos: Sequence[SurveyPhoto], destination: Path | None = None
    ) -> Self:
        """Return the survey that a record describes, with no defects yet."""
        crs = CRS.from_wkt(record.crs_wkt) if record.crs_wkt else None
        frame = SiteFrame(crs, np.zeros(3), record.units == "metres")
        surfaces = {one.id: SurveySurface.from_record(folder, one) for one in record.surfaces}
        return cls(folder, frame, surfaces, [], record.catalogue, record, photos, destination)

    def __repr__(self) -> str:
        return f"<Survey in {self.out}: {len(self.surfaces)} surfaces, {len(self.defects)} defects>"

    @property
    def out(self) -> Path:
        return self.destination or self.folder

    @property
    def searched_classes(self) -> list[str]:
        """Return the classes that the run looked for, and those that were learned since.

        The classic method finds only cracks, and some classes are found only with the encoder.
        """
        tables = self.record.settings.tables
        labels = [Label.CRACK] if tables["detect"].get("method") == "classic" else DEFECTS
        classes = [
            label.key
            for label in labels
            if label.key in tables["detect"]["classes"] and self.catalogue.has_shipped_shape(label)
            if label not in ENCODER_DEFECTS or "encoder" in self.record.models
        ]
        tiles = [Label.MISSING_TILE.key] * bool(tables.get("tiles", {}).get("enabled"))
        learned = self.record.learned.classes if self.record.learned else []
        return list(dict.fromkeys([*classes, *tiles, *learned]))

    def searched_on(self, surface: SurveySurface) -> list[str]:
        """Return the searched classes, but for those that this surface is too coarse or unfit to show."""
        settings = self.record.settings.load("detect", DetectSettings)
        gsd_m, has_head = surface.record.pixel_size_m, "encoder" in self.record.models
        shown = settings.classes_on(gsd_m, is_plan=surface.sheet == "plan", has_head=has_head)
        return [name for name in self.searched_classes if name in shown or name not in settings.classes]

    def crop_file(self, defect: Defect) -> Path | None:
        """Return the picture of a defect, if it names one that is there."""
        path = (self.out if "crop" in defect.by_hand else self.folder) / (defect.crop or "")
        return path if path.is_file() else None

    def to_geodataframe(self, *, outlines: bool = False) -> "GeoDataFrame":
        """Return every defect as a row, with a 3D point on it, or its 3D outline, in site coordinates.

        The columns are those of the layer ``defects``, and ``counted``, which is false for a defect that
        the quantities leave out.
        """
        from geopandas import GeoDataFrame, GeoSeries

        own = [name for defect in self.defects for name in defect.own]
        rows = [defect.own | defect.cells() | {"counted": defect.counted} for defect in self.defects]
        columns = [name for name in dict.fromkeys([*DEFECT_COLUMNS, "counted", *own]) if name != "geometry"]
        shapes = [defect.outline_site if outlines else defect.point_site for defect in self.defects]
        table = GeoDataFrame(rows, columns=columns, geometry=GeoSeries(shapes, crs=self.frame.wkt))
        dtypes = {name: _DTYPES[kind] for name, kind in DEFECT_COLUMNS.items()}
        return table.astype(dtypes | {"counted": bool})
