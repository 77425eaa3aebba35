"""This module reads the photo of a defect, small enough for a report that has to be sent."""

import io
import math
from collections.abc import Iterator, Sequence

from PIL import Image, ImageOps

from fieldkit.export.report.document import ReportPicture
from fieldkit.survey.defect import Defect
from fieldkit.survey.survey import Survey

# The HTML page's photos share these budgets. Photos shrink as they get more, down to a size that is of use.
_TOTAL_BYTES, _TOTAL_PX = 14e6, 100e6
_LEAST_PX, _MOST_PX = 320, 1600  # along the longer side


def read_photo(survey: Survey, defect: Defect, longest_px: int) -> Image.Image | None:
    """Return the defect's crop or the surveyor's own photo, upright, if it can be read."""
    if not (path := survey.crop_file(defect)):
        return None
    try:
        with Image.open(path) as image:
            image.thumbnail((longest_px, longest_px))
            ImageOps.exif_transpose(image, in_place=True)
            return image.convert("RGB")
    except (OSError, Image.DecompressionBombError):
        return None


def encode_photo(image: Image.Image, defect: Defect) -> ReportPicture:
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=75, comment=b"")
    caption = "Surveyor's photo" if "crop" in defect.by_hand else "Photo" if defect.photo else "Orthophoto"
    return ReportPicture(jpeg.getvalue(), caption)


def screen_photos(survey: Survey, defects: Sequence[Defect]) -> Iterator[list[ReportPicture]]:
    """Yield the photo of each defect, in order, and none for those that come after the budget is spent."""
    longest_px = min(max(round(math.sqrt(_TOTAL_PX / max(len(defects), 1))), _LEAST_PX), _MOST_PX)
    spent = 0
    for defect in defects:
        image = read_photo(survey, defect, longest_px) if spent < _TOTAL_BYTES else None
        photos = [encode_photo(image, defect)] if image else []
        spent += sum(len(photo.jpeg) for photo in photos)
        yield photos
