"""This module reads a photo's header and pixels. The EXIF rotation is not applied to the pixels."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, TypeAlias

import cv2
import numpy as np
from PIL import Image
from pillow_heif import register_heif_opener
from pyproj import CRS

from fieldkit.core.arrays import Array
from fieldkit.core.camera import Lens, fit_within
from fieldkit.core.crs import WGS84
from fieldkit.core.sources import frame_time_ms
from fieldkit.read.headers import MAX_PIXELS
from fieldkit.read.tags import exif_values, number, text, xmp_values
from fieldkit.read.video import decode_frame

Rtk: TypeAlias = Literal["fixed", "float", "single"]
Direction: TypeAlias = tuple[float, float, float]

MIN_SIDE_PX = 480
MAX_SIDE_PX = 32_000  # OpenCV warps nothing wider
MAX_HEIGHT_M = 10_000
RTK_HEIGHTS = "ellipsoidal, from RTK"
DRONE_HEIGHTS = "the drone's own altitude, datum unknown"
_FORMATS = ("JPEG", "TIFF", "PNG", "HEIF")
_DECODER_ERRORS = (OSError, ValueError, EOFError, RuntimeError, SyntaxError)
_END_OF_JPEG, _TAIL_BYTES = b"\xff\xd9", 2**16
_TOO_SMALL = "too small"
_TOO_LARGE = f"over {MAX_PIXELS // 10**6} megapixels or {MAX_SIDE_PX:,} px a side, which is the limit"
_WIDE_MM = 35  # an equivalent focal length no longer than this does not yet count a digital zoom
_GEOKEY_TAG = 34735
_DJI_THERMAL_SIZE = (1280, 1024)
_MM_PER_RESOLUTION_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}
# This is the up direction in the stored pixels, for each EXIF orientation that is a plain rotation.
_UP_BY_ORIENTATION = {3: (0, 1, 0), 6: (-1, 0, 0), 8: (1, 0, 0)}

register_heif_opener(thumbnails=False)
warnings.filterwarnings("ignore", module=r"PIL\.(Jpeg|Tiff)ImagePlugin")  # of damaged tags, naming no file


class UnusablePhotoError(Exception):
    """The flight goes on without this photo. The message is the reason."""


@dataclass(frozen=True)
class Position:
    """A position is where a photo was taken. Accuracies are one standard deviation, or None if unstated."""

    crs: CRS
    x: float
    y: float
    height_m: float | None
    height_reference: str
    horizontal_m: float | None = None
    vertical_m: float | None = None


@dataclass(frozen=True)
class Photo:
    path: Path
    name: str  # the path inside the flight folder, since cards repeat file names
    width: int
    height: int
    model: str
    focal_px: float | None  # a first guess, which the alignment tests
    position: Position | None
    picture_up: Direction  # the top of the picture, in camera axes
    gimbal_up: Direction | None  # straight up, in camera axes
    gimbal_forward: Direction | None  # east, north, up. A hint: yaw can be wrong
    factory_lens: Lens | None = None  # the maker's, with the longer side across, for uncorrected pixels
    taken: datetime | None = None  # by the camera's clock, whose time zone is unknown
    rtk: Rtk | None = None  # None with no RTK receiver

    @property
    def quarter_turns(self) -> int:
        """Return how often to turn the stored pixels clockwise to stand the picture upright."""
        return round(math.atan2(-self.picture_up[0], -self.picture_up[1]) / (math.pi / 2)) % 4


def read_photo(path: Path, name: str, *, any_size: bool = False, quickly: bool = False) -> Photo:
    """Read the header. Raise ``UnusablePhotoError`` for anything but an ordinary photograph."""
    photo, reason = read_header(path, name, quickly=quickly)
    if reason and not (any_size and reason.startswith(_TOO_SMALL)):
        raise UnusablePhotoError(reason)
    return photo


def read_header(path: Path, name: str, *, quickly: bool = False) -> tuple[Photo, str | None]:
    """Return any image's header, and the reason, if any, why a flight cannot use it.

    ``quickly`` leaves out the EXIF tags, which take most of the time, unless the reason depends on them.
    """
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
            (width, height), mode, kind = image.size, image.mode, image.format
            xmp = xmp_values(image.info.get("xmp") or b"")
            is_map = kind == "TIFF" and _GEOKEY_TAG in image.getexif()
            block = image.info.get("exif") or b"" if kind == "HEIF" else None
    except Image.DecompressionBombError as error:
        raise UnusablePhotoError(_TOO_LARGE) from error
    except _DECODER_ERRORS as error:
        raise UnusablePhotoError(f"cannot be read as a photo ({_cause(error)})") from error
    skips_exif = block == b"" or (quickly and (width, height) != _DJI_THERMAL_SIZE)
    exif = {} if skips_exif else exif_values(path, block)
    # A TIFF and a HEIC are turned upright as they are loaded.
    orientation = 1 if kind in ("TIFF", "HEIF") else int(number(exif.get("Orientation")) or 1)
    angles = (number(xmp.get(f"Gimbal{axis}Degree")) for axis in ("Pitch", "Roll", "Yaw"))
    gimbal_up, gimbal_forward = gimbal_directions(*angles)
    lens = _factory_lens(exif, xmp, max(width, height), min(width, height))
    photo = Photo(
        path=path,
        name=name,
        width=width,
        height=height,
        model=" ".join(text(exif.get(key) or xmp.get(key)) for key in ("Make", "Model")).strip(),
        focal_px=lens.fx if lens else _check_focal(_focal_px(exif, width, height), width, height),
        position=_position(exif, xmp),
        picture_up=_UP_BY_ORIENTATION.get(orientation, (0, -1, 0)),
        gimbal_up=gimbal_up if orientation == 1 else None,
        gimbal_forward=gimbal_forward,
        factory_lens=lens,
        taken=_capture_time(exif),
        rtk=rtk_state(number(xmp.get("RtkFlag"))),
    )
    return photo, "a map, not a photo" if is_map else _rejection_reason(photo, mode, xmp)


def require_whole(path: Path) -> None:
    """Refuse a JPEG with no end marker. An interrupted copy has none, even if zeros fill it to size."""
    with Image.open(path, formats=_FORMATS) as image:
        if image.format not in ("JPEG", "MPO") or not (file := image.fp):
            return
        pixels_start = file.tell()  # a thumbnail before it has a marker of its own
        for start in (max(path.stat().st_size - _TAIL_BYTES, pixels_start), pixels_start):
            file.seek(start)
            if _END_OF_JPEG in file.read():
                return
    raise UnusablePhotoError("damaged or cut off (its end is missing)")


def rtk_state(flag: float | None) -> Rtk | None:
    """Decode DJI's RTK flag. Drones with no RTK receiver write 0, or nothing."""
    if not flag:
        return None
    return "fixed" if flag == 50 else "float" if 32 <= flag < 50 else "single"


def rtk_position(
    longitude: float,
    latitude: float,
    height_m: float | None,
    state: Rtk | None,
    horizontal_m: float | None,
    vertical_m: float | None,
) -> Position:
    """Return a position with realistic accuracy. Without a fix, a receiver understates its error."""
    if state == "fixed":
        horizontal_m, vertical_m = abs(horizontal_m or 0.02), abs(vertical_m or 0.04)
    elif state == "float":
        horizontal_m, vertical_m = max(horizontal_m or 0, 0.3), max(vertical_m or 0, 0.5)
    else:
        horizontal_m = vertical_m = None
    return Position(WGS84, longitude, latitude, height_m, RTK_HEIGHTS, horizontal_m, vertical_m)


def decode_photo(path: Path, longest_px: int | None = None, *, grey: bool = False) -> Array:
    """Return RGB or grey pixels, shrunk to at most ``longest_px`` a side."""
    try:
        if (time_ms := frame_time_ms(path)) is None:
            pixels, full = _decode_file(path, longest_px, "L" if grey else "RGB")
        else:
            pixels = decode_frame(path.parent, time_ms, grey=grey)
            full = pixels.shape[1], pixels.shape[0]
    except _DECODER_ERRORS as error:
        raise UnusablePhotoError(f"damaged or cut off ({_cause(error)})") from error
    size = fit_within(*full, longest_px) if longest_px else full
    return pixels if pixels.shape[1::-1] == size else cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def _decode_file(path: Path, longest_px: int | None, mode: str) -> tuple[Array, tuple[int, int]]:
    """Return the pixels, which may be reduced already, and the full size."""
    with Image.open(path, formats=_FORMATS) as image:
        full = image.size
        width = fit_within(*full, longest_px)[0] if longest_px else full[0]
        # The decoder's own reduction is quick, but shifts the picture unless it divides evenly.
        factor = next(f for f in (8, 4, 2, 1) if math.gcd(*full) % f == 0 and full[0] // f >= width)
        image.draft(mode, (full[0] // factor, full[1] // factor))
        return np.asarray(image if image.mode == mode else image.convert(mode)), full


def _cause(error: Exception) -> str:
    is_unknown = isinstance(error, Image.UnidentifiedImageError)
    return "not a JPEG, HEIC, PNG or TIFF image" if is_unknown else str(error).strip()


def _rejection_reason(photo: Photo, mode: str, xmp: Mapping[str, str]) -> str | None:
    size, band = (photo.width, photo.height), xmp.get("BandName", "")
    # Many thermal frames say so nowhere, but no colour camera on a drone has their size.
    has_thermal_size = size == (640, 512) or (size == _DJI_THERMAL_SIZE and photo.model.startswith("DJI"))
    if band == "LWIR" or xmp.get("ImageSource") == "InfraredCamera" or has_thermal_size:
        return "a thermal frame"
    if band and "," not in band and mode not in ("RGB", "RGBA"):
        return f"one band ({band}) of a multispectral camera"
    if "ProjectionType" in xmp:
        return "a stitched panorama"
    if mode not in ("RGB", "RGBA", "L", "LA", "P"):
        return "not an ordinary colour or grey photo"
    if min(size) < MIN_SIDE_PX:
        return f"{_TOO_SMALL} ({photo.width} x {photo.height} px)"
    return _TOO_LARGE if max(size) > MAX_SIDE_PX or math.prod(size) > MAX_PIXELS else None


def _capture_time(exif: Mapping[str, Any]) -> datetime | None:
    try:
        return datetime.strptime(text(exif.get("DateTimeOriginal"))[:19], "%Y:%m:%d %H:%M:%S")
    except ValueError:
        return None


def _factory_lens(exif: Mapping[str, Any], xmp: Mapping[str, str], width: int, height: int) -> Lens | None:
    """Read DJI's calibration, which is in full-frame pixels with the centre offset from the middle."""
    cells = xmp.get("DewarpData", "").rpartition(";")[2].split(",")
    values = [value for value in map(number, cells) if value is not None]
    is_undistorted = number(xmp.get("DewarpFlag")) == 1
    if len(values) != 9 or min(values[:2]) <= 0 or is_undistorted or _digital_zoom(exif) > 1:
        return None
    # Resizing may rewrite the EXIF size, but leaves the nominal centre, which is half the full frame.
    full_width, full_height = (
        2 * (number(xmp.get(f"CalibratedOpticalCenter{axis}")) or 0) or number(exif.get(tag)) or side
        for axis, tag, side in (("X", "ExifImageWidth", width), ("Y", "ExifImageLength", height))
    )
    sx, sy = width / full_width, height / full_height
    if not abs(sx - sy) < 0.005 * sy:
        return None  # cropped since, in a way that the header does not record
    fx, fy, cx, cy, k1, k2, p1, p2, k3 = values
    centre = (width - 1) / 2 + cx * sx, (height - 1) / 2 + cy * sy
    lens = Lens(width, height, fx * sx, fy * sy, *centre, (k1, k2, p1, p2, k3))
    is_sound = 0 < lens.cx < width and 0 < lens.cy < height and max(map(abs, lens.distortion)) < 100
    return lens if is_sound and _check_focal(lens.fx, width, height) and abs(fy / fx - 1) < 0.1 else None


def _check_focal(focal_px: float | None, width: int, height: int) -> float | None:
    return focal_px if focal_px and 0.1 < focal_px / max(width, height) < 30 else None


def _digital_zoom(exif: Mapping[str, Any]) -> float:
    """Return the zoom that the focal tags may leave out. Apple's always include it."""
    zoom = number(exif.get("DigitalZoomRatio")) or 1
    return zoom if 1 < zoom < 100 and text(exif.get("Make")) != "Apple" else 1


def equivalent_focal_px(equivalent_mm: float, width: int, height: int, zoom: float) -> float | None:
    """Convert a 35 mm equivalent, which goes by the diagonal. Wide pictures are crops of a 4:3 sensor."""
    longest = max(width, height)
    equivalent_mm *= zoom if equivalent_mm <= _WIDE_MM else 1
    is_3_by_2 = abs(longest / min(width, height) - 1.5) < 0.03
    return _check_focal(equivalent_mm * longest / (36.0 if is_3_by_2 else 34.6), width, height)


def _focal_px(exif: Mapping[str, Any], width: int, height: int) -> float | None:
    longest = max(width, height)
    if equivalent_mm := number(exif.get("FocalLengthIn35mmFilm")):
        return equivalent_focal_px(equivalent_mm, width, height, _digital_zoom(exif))
    focal_mm, resolution = number(exif.get("FocalLength")), number(exif.get("FocalPlaneXResolution"))
    unit_mm = _MM_PER_RESOLUTION_UNIT.get(int(number(exif.get("FocalPlaneResolutionUnit")) or 2))
    if not (focal_mm and resolution and unit_mm):
        return None
    # A resized photo keeps the size and the resolution of the original in its tags.
    tagged = max(number(exif.get("ExifImageWidth")) or 0, number(exif.get("ExifImageLength")) or 0)
    return focal_mm * resolution / unit_mm * longest / (tagged or longest)


def _degrees(exif: Mapping[str, Any], key: str) -> float | None:
    parts = [number(part) for part in exif.get(key, [])[:3]]
    if not parts or None in parts:
        return None
    degrees = sum((part or 0) / 60**place for place, part in enumerate(parts))
    return -degrees if str(exif.get(f"{key}Ref", "")).upper() in ("S", "W") else degrees


def _metres(value: Any) -> float | None:
    """Parse a height or an accuracy. Some cameras write the largest possible number for a missing one."""
    found = number(value)
    return found if found is not None and abs(found) <= MAX_HEIGHT_M else None


def _position(exif: Mapping[str, Any], xmp: Mapping[str, str]) -> Position | None:
    # XMP comes first: it has more digits, and keeps the sign of a height below sea level.
    latitude = number(xmp.get("GpsLatitude")) or _degrees(exif, "GPSLatitude")
    longitude = number(xmp.get("GpsLongitude", xmp.get("GpsLongtitude"))) or _degrees(exif, "GPSLongitude")
    if latitude is None or longitude is None or latitude == longitude == 0:
        return None
    if abs(latitude) > 90 or abs(longitude) > 180:
        return None
    height_m = _metres(exif.get("GPSAltitude"))
    if height_m and number(exif.get("GPSAltitudeRef")) == 1:
        height_m = -height_m
    state, absolute_m = rtk_state(number(xmp.get("RtkFlag"))), _metres(xmp.get("AbsoluteAltitude"))
    if absolute_m is not None and (state or height_m is None or abs(abs(absolute_m) - abs(height_m)) < 1):
        height_m = absolute_m
    if state:
        horizontal_m = max(_metres(xmp.get("RtkStdLon")) or 0, _metres(xmp.get("RtkStdLat")) or 0)
        return rtk_position(longitude, latitude, height_m, state, horizontal_m, _metres(xmp.get("RtkStdHgt")))
    stated = (_metres(xmp.get(key)) for key in ("GPSXYAccuracy", "GPSZAccuracy"))
    accuracies_m = (value if value and value > 0 else None for value in stated)
    return Position(WGS84, longitude, latitude, height_m, DRONE_HEIGHTS, *accuracies_m)


def gimbal_directions(
    pitch_deg: float | None, roll_deg: float | None, yaw_deg: float | None
) -> tuple[Direction | None, Direction | None]:
    """Return up in camera axes, and forward on the map. DJI's angles are north-east-down, Z-Y-X."""
    degrees = pitch_deg, roll_deg, yaw_deg
    pitch, roll, yaw = (None if a is None or abs(a) > 360 else math.radians(a) for a in degrees)
    if pitch is None or not any((pitch, roll, yaw)):  # a Mini 2 writes zeros, wherever it looks
        return None, None
    level, rise = math.cos(pitch), math.sin(pitch)
    up = None if roll is None else (-level * math.sin(roll), -level * math.cos(roll), rise)
    return up, None if yaw is None else (level * math.sin(yaw), level * math.cos(yaw), rise)
