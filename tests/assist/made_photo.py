"""A photo of a flat wall of known size, from a camera that is 40 degrees off square."""

import cv2
import numpy as np
import shapely
from PIL import Image
from report.made_survey import TEXEL, crack, painted
from scipy.spatial.transform import Rotation

from fieldkit import Options
from fieldkit.ortho.rectification import apply_homography
from fieldkit.pipeline import load_profile
from fieldkit.store.geopackage import open_geopackage

CRACK = crack("crack", (0.5, 0.5), (1.1, 0.75), (1.9, 0.6), width_mm=12)
RECTANGLE, SIZE = np.array([(0.6, 1.4), (1.8, 1.4), (1.8, 0.9), (0.6, 0.9)]), (1.2, 0.5)
SHAPE = (480, 640)
_PROFILE = load_profile()
QUICK = _PROFILE.model_copy(update={"detect": _PROFILE.detect.model_copy(update={"method": "classic"})})


def options(**given):
    return Options(**{"profile": QUICK, "until": "detect", "workers": 1} | given)


def wall_to_photo(off_square_deg=40):
    """Return the homography from metres right and up on the wall to the pixels of the upright photo."""
    rotation = Rotation.from_euler("y", off_square_deg, degrees=True).as_matrix() @ np.diag([1, -1, 1])
    lens = np.array([(800, 0, 319.5), (0, 800, 239.5), (0, 0, 1)])
    return lens @ np.column_stack([rotation[:, :2], (0, 0, 2.8) - rotation @ (1.2, 0.9, 0)])


def in_photo(xy_wall, off_square_deg=40):
    return apply_homography(wall_to_photo(off_square_deg), np.array(xy_wall, float))


def write_wall_photo(path, off_square_deg=40, seed=0, exif=None):
    """The pixels are stored on their side, with the EXIF orientation that stands them upright."""
    texels = np.array([(TEXEL, 0, TEXEL / 2), (0, -TEXEL, 1.8 - TEXEL / 2), (0, 0, 1)])
    rgb = painted([CRACK], (2.4, 1.8), seed)
    matrix = wall_to_photo(off_square_deg) @ texels
    rgb = cv2.warpPerspective(
        rgb, matrix, SHAPE[::-1], borderMode=cv2.BORDER_CONSTANT, borderValue=(170,) * 3
    )
    tags = Image.Exif()
    tags.update({274: 6} | (exif or {}))
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.rot90(rgb)).save(path, quality=95, exif=tags)
    return path


def on_surface(on, colrow_photo):
    return on.grid.to_xy(on.record.picture.in_ortho(np.array(colrow_photo, float)))


def draw_stain(out, xy_layer, note):
    with open_geopackage(out / "inspection.gpkg", write=True) as database:
        outline = shapely.MultiPolygon([shapely.Polygon(xy_layer)])
        database.table("elevation_areas").insert({"class": "stain", "note": note}, outline)


def noted(survey, note):
    [defect] = [one for one in survey.defects if one.note == note]
    return defect


def crack_length_m(survey, surface="wall-01"):
    return max(one.length_m or 0 for one in survey.defects if one.is_crack and one.surface == surface)
