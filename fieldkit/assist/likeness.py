"""This module orders and groups defects by how they look, so that a person can decide many at once."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from shapely import Geometry

from fieldkit.assist.appearance import SurfaceColours, SurfaceFeatures, sample_shapes
from fieldkit.assist.pixels import OrthoVersion
from fieldkit.core.arrays import Array
from fieldkit.core.cache import Cache, caching
from fieldkit.core.errors import InputError
from fieldkit.features.encoder import Encoder, weights_path
from fieldkit.survey.defect import Defect
from fieldkit.survey.surface import SurveySurface
from fieldkit.survey.survey import Survey

_MAX_RADIUS = 1.3  # the distance from the middle of a group to its farthest member
_MOST_IN_GROUP = 60  # about a screen of the gallery
_DIMENSIONS = 32


class Likeness:
    """Threads may share this. It goes by colour and form, and by the encoder's features once it has them."""

    def __init__(self) -> None:
        self._colours: dict[OrthoVersion, SurfaceColours] = {}
        self._features: dict[OrthoVersion, SurfaceFeatures] = {}
        self._vectors: dict[tuple[OrthoVersion, bool, str], tuple[Geometry | None, Array]] = {}
        self._lock, self._encoding = threading.Lock(), threading.Lock()

    def prepare(self, survey: Survey) -> None:
        """Load the features of each surface, and describe its defects. Other calls need not wait for this."""
        versions = {OrthoVersion.of(on): on for on in survey.surfaces.values() if on.raster("ortho")}
        with self._lock:  # A new run leaves the old ones of no use.
            self._colours = {key: one for key, one in self._colours.items() if key in versions}
            self._features = {key: one for key, one in self._features.items() if key in versions}
            self._vectors = {key: one for key, one in self._vectors.items() if key[0] in versions}
        if "encoder" in survey.record.models and weights_path().is_file():
            with self._encoding, caching(Cache(survey.out, survey.out)):
                encoder = Encoder()
                for ortho, on in versions.items():
                    if ortho not in self._features:
                        self._features[ortho] = SurfaceFeatures.encode(on, encoder)
        self._describe(survey, [defect.defect_id for defect in survey.defects])

    def order(self, survey: Survey, ids: Sequence[str]) -> list[str]:
        """Return the ids class by class, and within a class so that neighbours look alike."""
        return _complete([one for group in self._cluster(survey, ids) for one in group], ids)

    def groups(self, survey: Survey, ids: Sequence[str]) -> list[list[str]]:
        """Return groups of alike defects of one class: the largest first, each led by its most typical."""
        groups = sorted(self._cluster(survey, ids), key=len, reverse=True)
        grouped = {one for group in groups for one in group}
        return groups + [[one] for one in ids if one not in grouped]

    def like(self, survey: Survey, defect_id: str, ids: Sequence[str]) -> list[str]:
        """Return the other ids, of any class, from the one that looks most like this defect."""
        others = [one for one in ids if one != defect_id]
        defects, vectors = self._describe(survey, [defect_id, *others])
        if not defects or defects[0].defect_id != defect_id:
            raise InputError(f"{defect_id} lies on no orthophoto, so nothing can be compared with it.")
        nearest = np.argsort(np.linalg.norm(vectors[1:] - vectors[0], axis=1), kind="stable") + 1
        return _complete([defects[index].defect_id for index in nearest], others)

    def _cluster(self, survey: Survey, ids: Sequence[str]) -> Iterator[list[str]]:
        defects, vectors = self._describe(survey, ids)
        classes = np.array([defect.class_name for defect in defects])
        for name in np.unique(classes):
            members = np.flatnonzero(classes == name)
            for group in _bisect(_reduce(vectors[members])):
                yield [defects[index].defect_id for index in members[group]]

    def _describe(self, survey: Survey, ids: Sequence[str]) -> tuple[list[Defect], Array]:
        """Return those of the defects that lie on an orthophoto, in the same order, and a row for each."""
        versions = {name: OrthoVersion.of(on) for name, on in survey.surfaces.items() if on.raster("ortho")}
        by_id = {defect.defect_id: defect for defect in survey.defects if defect.surface in versions}
        defects = [by_id[one] for one in ids if one in by_id]
        with self._lock:
            is_encoded = all(ortho in self._features for ortho in versions.values())
            keys = [(versions[str(one.surface)], is_encoded, one.defect_id) for one in defects]
            changed = defaultdict(list)
            for key, defect in zip(keys, defects, strict=True):
                known = self._vectors.get(key, (None,))[0]
                if known is not defect.geometry_layer and known != defect.geometry_layer:
                    changed[str(defect.surface)].append(defect)
            for name, some in changed.items():
                self._describe_on(survey.surfaces[name], versions[name], some, is_encoded)
            return defects, np.array([self._vectors[key][1] for key in keys])

    def _describe_on(
        self, on: SurveySurface, ortho: OrthoVersion, defects: Sequence[Defect], is_encoded: bool
    ) -> None:
        if ortho not in self._colours:
            self._colours[ortho] = SurfaceColours.read(ortho)
        xy_samples = sample_shapes(shapes := [defect.geometry_layer for defect in defects])
        parts = [self._colours[ortho].describe(shapes, xy_samples)]
        if is_encoded:
            parts.append(self._features[ortho].describe(xy_samples))
        for defect, vector in zip(defects, np.hstack(parts, dtype=np.float32), strict=True):
            self._vectors[ortho, is_encoded, defect.defect_id] = defect.geometry_layer, vector


def _complete(ranked: list[str], ids: Sequence[str]) -> list[str]:
    """Add the ids that could not be described, at the end."""
    return list(dict.fromkeys([*ranked, *ids]))


def _reduce(vectors: Array) -> Array:
    """Return the leading principal components, the largest first."""
    centred = vectors - vectors.mean(axis=0)
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :_DIMENSIONS]


def _bisect(vectors: Array) -> Iterator[Array]:
    """Split by bisecting k-means until each group is tight and small. Yield each beside its nearest."""
    waiting, last = [np.arange(len(vectors))], vectors[0]
    while waiting:
        members = waiting.pop()
        distances = np.linalg.norm(offsets := vectors[members] - vectors[members].mean(axis=0), axis=1)
        if distances.max() <= _MAX_RADIUS and len(members) <= _MOST_IN_GROUP:
            last = vectors[members].mean(axis=0)
            yield members[np.argsort(distances, kind="stable")]
        else:
            side = _split(offsets)
            halves = members[side], members[~side]
            waiting += sorted(halves, key=lambda half: -np.linalg.norm(vectors[half].mean(axis=0) - last))


def _split(offsets: Array) -> Array:
    """Return which of two clusters each centred vector is in. Neither is empty, even if all are equal."""
    side = offsets @ np.linalg.eigh(offsets.T @ offsets)[1][:, -1] > 0
    for _ in range(4):
        if side.all() or not side.any():
            break
        first, second = offsets[side].mean(axis=0), offsets[~side].mean(axis=0)
        side = (offsets - (first + second) / 2) @ (first - second) > 0
    return side if side.any() and not side.all() else np.arange(len(side)) < len(side) // 2
