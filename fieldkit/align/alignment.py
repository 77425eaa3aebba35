"""This module defines the result of the align stage: cameras, tie points and their accuracy."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.camera import Camera
from fieldkit.core.crs import SiteFrame
from fieldkit.core.similarity import Similarity
from fieldkit.read.control import Control

PLUMB_DEG = 0.15  # positions that fix the vertical this well need no help from the pictures


@dataclass(frozen=True)
class Accuracy:
    """This states the georeferencing accuracy. A figure is one standard deviation, or None if unknown."""

    placed_by: str
    height_reference: str
    reprojection_px: float | None = None
    position_rms_m: float | None = None  # of the solved cameras against their measured positions
    horizontal_m: float | None = None
    vertical_m: float | None = None
    scale_percent: float | None = None
    transformation: str | None = None  # between the positions' datum and the site's, if they differ
    surveyed_level: bool = False  # the vertical was measured, not taken from the pictures
    rigid: bool = False  # precise positions took part in the adjustment


@dataclass(frozen=True)
class Residual:
    """A residual is the triangulated position of a control or check point minus its surveyed one."""

    point: str
    role: Literal["control", "check"]
    photos: int
    east_m: float
    north_m: float
    up_m: float | None  # None for a point with no height


@dataclass(frozen=True)
class Rejection:
    point: str
    photo: str | None  # None when the whole point is left out
    reason: str


@dataclass(frozen=True)
class Alignment:
    frame: SiteFrame
    cameras: list[Camera]
    points_local: Array  # the tie points
    seen: list[Array]  # for each camera, indices into the tie points
    accuracy: Accuracy
    notes: dict[str, str] = field(default_factory=dict)  # by photo name: why it is unused, or what is odd
    gnss_local: dict[str, Array] = field(default_factory=dict)  # GNSS positions, by photo name
    residuals: list[Residual] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)
    check_points: Control | None = None  # these are evaluated once the cameras are final

    @property
    def centres(self) -> Array:
        return np.array([camera.centre for camera in self.cameras])

    def depths(self, index: int) -> Array:
        """Return the depths of the tie points that one camera observes."""
        return self.cameras[index].to_camera(self.points_local[self.seen[index]])[:, 2]

    @cached_property
    def median_depth(self) -> float:
        return float(np.median([np.median(self.depths(i)) for i in range(len(self.cameras))]))

    @cached_property
    def median_gsd(self) -> float:
        """Return the median ground sample distance, for a surface that faces the camera."""
        return float(np.median([np.median(self.depths(i)) / c.lens.fx for i, c in enumerate(self.cameras)]))

    def transform(self, by: Similarity) -> "Alignment":
        cameras = [
            replace(camera, rotation=camera.rotation @ by.rotation.T, centre=by.apply(camera.centre))
            for camera in self.cameras
        ]
        return replace(self, cameras=cameras, points_local=by.apply(self.points_local))

    def merge(self, other: "Alignment") -> "Alignment":
        """Add the cameras of another block in the same frame, except those that this one already has."""
        names = {camera.name for camera in self.cameras}
        new = [index for index, camera in enumerate(other.cameras) if camera.name not in names]
        return replace(
            self,
            cameras=self.cameras + [other.cameras[index] for index in new],
            points_local=np.vstack([self.points_local, other.points_local]),
            seen=self.seen + [other.seen[index] + len(self.points_local) for index in new],
            notes=other.notes | self.notes,
        )
