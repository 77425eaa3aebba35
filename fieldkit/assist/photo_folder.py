"""This module finds a survey's photos, and the files that came with them, after they have been moved."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path, PurePosixPath, PureWindowsPath

from fieldkit.core.digests import Digests
from fieldkit.core.errors import InputError
from fieldkit.core.sources import backing_files, frame_time_ms
from fieldkit.read.card import list_files
from fieldkit.read.photos import UnusablePhotoError, read_header
from fieldkit.store.crops import photo_file
from fieldkit.store.geopackage import open_geopackage
from fieldkit.store.manifest import read_survey
from fieldkit.store.paths import Locations
from fieldkit.store.schema import GEOPACKAGE
from fieldkit.survey.photo import SurveyPhoto
from fieldkit.survey.survey import Survey


def missing_photos(survey: Survey) -> list[str]:
    """Return the names of the survey's photos that are not where they were."""
    locations = Locations(survey.out, survey.record.id)
    return [photo.name for photo in survey.photos if photo.path and not photo_file(photo, locations)]


def relocate_photos(survey: Survey, folder: str | Path) -> int:
    """Look for the photos in a folder and below it, remember where they are, and return how many were found.

    Each must be the very file that was surveyed, since next year's flight has the same names.
    """
    if not (folder := Path(str(folder).strip().strip('"')).expanduser()).is_dir():
        raise InputError(f"{folder}: no such folder.")
    with open_geopackage(survey.out / GEOPACKAGE, write=False) as database:
        imagery = set(read_survey(database, survey.out)[1].imagery)
    locations, search = Locations(survey.out, survey.record.id), _Search(folder, imagery)
    inputs, found = dict(survey.record.inputs), {}
    for photo in survey.photos:
        if (photo.path or survey.record.settings.close_ups) and (path := search.find_photo(photo)):
            found[photo.name] = path
            if photo.path:  # A close-up is known only by its name in the folder.
                locations.note(photo.path, path)
    if source := search.find(inputs["source"], search.is_surveyed):  # one picture, a video or a cloud
        locations.note(inputs.pop("source"), source)
    elif found:
        locations.note(inputs.pop("source"), _flight_folder(found))
    else:
        cause = "files with their names, but other content" if search.has_namesakes else "none of them"
        raise InputError(f"{folder} does not hold this survey's photos: it has {cause}.")
    for stored in inputs.values():
        if not any(path.exists() for path in locations.candidates(stored)) and (path := search.find(stored)):
            locations.note(stored, path)
    locations.save()
    return len(found) or 1


class _Search:
    def __init__(self, folder: Path, imagery: Collection[str]) -> None:
        self._imagery, self._digests, self.has_namesakes = imagery, Digests(), False
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for path in list_files(folder):
            self._by_name[path.name.casefold()].append(path)

    def find(self, name: str, accept: Callable[[Path], bool] = Path.is_file) -> Path | None:
        """Return a file of this name. Cards repeat names, so one in folders of the same names comes first."""
        parts = PureWindowsPath(name.casefold()).parts[::-1]  # Format 1 may hold backslashes.

        def shared_parts(path: Path) -> int:
            return sum(ours == part.casefold() for ours, part in zip(parts, path.parts[::-1], strict=False))

        namesakes = sorted(self._by_name[parts[0]], key=shared_parts, reverse=True) if parts else []
        self.has_namesakes |= bool(namesakes)
        return next(filter(accept, namesakes), None)

    def find_photo(self, photo: SurveyPhoto) -> Path | None:
        name = PurePosixPath(photo.name)
        if frame_time_ms(Path(name)) is not None:
            video = self.find(str(name.parent), self.is_surveyed)
            return video and video / name.name
        return self.find(photo.name, lambda path: self.is_surveyed(path) and _has_size_of(path, photo))

    def is_surveyed(self, path: Path) -> bool:
        """A survey of format 1 recorded no digests, so any file may be its own."""
        return not self._imagery or self._digests.of_file(path)[:16] in self._imagery


def _has_size_of(path: Path, photo: SurveyPhoto) -> bool:
    try:
        header = read_header(path, photo.name)[0]
    except UnusablePhotoError:
        return False
    return not photo.lens or (header.width, header.height) == (photo.lens.width, photo.lens.height)


def _flight_folder(found: dict[str, Path]) -> Path:
    """Return the folder in which the photos have their old names, or else the one that holds them all."""
    name, path = next(iter(found.items()))
    parents, depth = path.resolve().parents, len(PurePosixPath(name).parts)
    if depth <= len(parents) and all(backing_files(parents[depth - 1] / name) for name in found):
        return parents[depth - 1]
    return Path(os.path.commonpath([backing_files(path)[0].resolve().parent for path in found.values()]))
