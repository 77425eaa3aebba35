"""A survey keeps enough of each photo's camera to find a defect in that photo."""

from collections.abc import Iterable
from pathlib import Path
from typing import Self

import numpy as np

from fieldkit.core.arrays import Array
from fieldkit.core.camera import Camera, Lens
from fieldkit.survey.record import PhotoRecord


class SurveyPhoto(PhotoRecord):
    """A photo that was not aligned has no camera, and its centre is where its GPS put it, if anywhere."""

    centre: tuple[float, float, float] | None = None  # in site coordinates
    path: str | None = None
    rotation: list[tuple[float, float, float]] | None = None
    lens: Lens | None = None

    @classmethod
    def aligned(cls, camera: Camera, origin: Array, note: str | None = None) -> Self:
        """Return the photo of a camera whose centre is measured from ``origin``."""
        centre, rotation = (camera.centre + origin).tolist(), camera.rotation.tolist()
        pose = {"centre": centre, "path": str(camera.path.resolve()), "rotation": rotation}
        return cls(name=camera.name, used=True, note=note, lens=camera.lens, **pose)

    def camera(self, path: Path) -> Camera:
        """Return the camera of an aligned photo that now lies at ``path``."""
        assert self.lens
        return Camera(self.name, path, self.lens, np.array(self.rotation), np.array(self.centre))


def camera_centres(photos: Iterable[SurveyPhoto]) -> dict[str, Array]:
    return {photo.name: np.array(photo.centre) for photo in photos if photo.used and photo.centre}
