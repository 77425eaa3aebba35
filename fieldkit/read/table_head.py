"""What stands above the rows of a survey text file: its coordinate system and its headings."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pyproj import CRS
from pyproj.exceptions import CRSError

from fieldkit.core.crs import WGS84
from fieldkit.core.errors import InputError
from fieldkit.read.systems import height_unit_m, utm_code
from fieldkit.read.table_cells import SEPARATORS, split

_EPSG = re.compile(r"EPSG[\s:,;]*(\d+(?:\+\d+)?)", re.IGNORECASE)
_DEFINITION = re.compile(r"\+proj=.*|\b[A-Z_]{4,}CR?S\[.*\]|^WGS\s*84$|^(ESRI|IGNF):\w+$", re.IGNORECASE)
_UNIT = re.compile(r"\s*[(\[][^()\[\]]*[)\]]")
_OTHER_UNIT = re.compile(r"[(\[]\s*(?:US\s*)?(ft|feet|mm|cm)", re.IGNORECASE)
_ROLES = {
    heading: role
    for role, headings in {
        "name": "name id label point pointname pointid pointno pt no nr gcp gcpname gcplabel target marker",
        "x": "x e east easting geox xeasting rechtswert",
        "y": "y n north northing geoy ynorthing hochwert",
        "longitude": "lon long lng longitude xlongitude",
        "latitude": "lat latitude ylatitude",
        "z": "z h alt altitude height elev elevation geoz zaltitude orthometricheight",
        "ellipsoidal": "ellh ellipsoidalheight",
        "column": "imx imagex imgx pixelx px col column u",
        "row": "imy imagey imgy pixely py row v",
        "photo": "photo photoname image imagename img file filename",
        "horizontal": "horzaccuracy horizontalaccuracy accuracyhorz accuracyhorizontal",
        "vertical": "vertaccuracy verticalaccuracy accuracyvert accuracyvertical",
    }.items()
    for heading in headings.split()
}


@dataclass(frozen=True)
class Head:
    length: int  # the number of lines down to the system or the headings
    crs: CRS | None
    columns: dict[str, int]  # by role; empty where there are no headings
    heading: str


def read_head(lines: Sequence[tuple[str, str]], default_crs: CRS | None) -> Head:
    """From the lines before the first row. Titles and notes among them are passed over."""
    length, crs, heading = 0, None, ("", "")
    # Comments may give either, but go first, so that a line that is not commented out overrules them.
    for index, (where, line) in sorted(enumerate(lines), key=lambda item: not item[1][1].startswith("#")):
        if named := parse_crs(line, where):
            crs = named
        elif _headings(line):
            heading = where, line
        else:
            continue
        length = length if line.startswith("#") else index + 1
    columns, crs = _choose_axes(_headings(heading[1]), crs, default_crs)
    _check_units(*heading, columns, crs)
    return Head(length, crs, columns, heading[1])


def parse_crs(line: str, where: str) -> CRS | None:
    """PROJ is given only what is plainly a definition, as it would match a title against its names."""
    text = line.strip("\"'# \t").replace('""', '"')
    if found := _DEFINITION.search(text):
        text = re.sub(r"[,;\t]+\+", " +", found[0])
    elif found := _EPSG.search(text):
        text = f"EPSG:{found[1]}"
    elif code := utm_code(text):
        text = code
    else:
        return None
    try:
        crs = CRS.from_user_input(text)
    except CRSError:
        crs = None
    if crs and (crs.is_projected or crs.is_geographic):
        return crs
    if line.startswith("#") or (crs and crs.is_engineering):
        return None
    raise InputError(f"{where}: '{line[:60]}' is not a known map coordinate system. Give its EPSG code.")


def _headings(line: str) -> dict[str, int]:
    """The column of each role, if the line is a row of headings."""
    bare = re.sub(
        r"(?i)\b(point|image|photo|file|gcp) (?=name|id|no)", r"\1", _UNIT.sub("", line.lstrip("# "))
    )
    roles = [
        _ROLES.get(re.sub(r"[\W_]", "", cell.casefold().removesuffix("_m"))) for cell in split(bare or "-")
    ]
    columns = {role: roles.index(role) for role in roles if role}
    has_axes = {"x", "y"} <= set(columns) or {"longitude", "latitude"} <= set(columns)
    is_prose = None in roles[:4] and (line.startswith("#") or not set(bare) & set(SEPARATORS))
    return columns if has_axes and not is_prose else {}


def _choose_axes(
    columns: dict[str, int], named: CRS | None, default: CRS | None
) -> tuple[dict[str, int], CRS | None]:
    """A receiver's export may hold both grid coordinates and degrees. Each goes with its own height."""
    crs = named or default
    if (
        "latitude" not in columns
        or "longitude" not in columns
        or ("x" in columns and crs and crs.is_projected)
    ):
        height = columns.get("z", columns.get("ellipsoidal"))
    else:
        height = columns.get("ellipsoidal", columns.get("z"))
        columns = columns | {"x": columns["longitude"], "y": columns["latitude"]}
        crs = named or (crs if crs and crs.is_geographic else WGS84)
    return columns if height is None else columns | {"z": height}, crs


def _check_units(where: str, heading: str, columns: Mapping[str, int], crs: CRS | None) -> None:
    cells = dict(enumerate(split(re.sub(r"\s+(?=[(\[])", "", heading) or "-")))
    for axis in "xz":
        unit = _OTHER_UNIT.search(cells.get(columns.get(axis, -1), ""))
        if unit and not (unit[1].lower().startswith("f") and abs(height_unit_m(crs) - 0.3048) < 1e-3):
            raise InputError(
                f"{where}: the headings say {unit[1]}, and the coordinate system does not. "
                "Convert to metres, or name a system in that unit on the first line."
            )
