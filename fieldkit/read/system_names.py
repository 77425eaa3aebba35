"""Coordinate systems that people name in words above a list of points."""

import re
from functools import cache

from pyproj import CRS
from pyproj.database import query_crs_info
from pyproj.enums import PJType

_LABEL = r"(?:coordinate (?:reference )?system|coordinates? in|crs|srs|srid|projection|datum)\b"
_TERMS = re.compile(
    r"\b(?:UTM|MGA|MTM|ETRS|NAD ?\d\d|GDA|WGS|OSGB|OSTN|BNG|RGF|SWEREF|NZTM|EPSG|[LM][VN] ?(?:03|95)|RD New)"
    r"(?![a-z])|national grid|state ?plane|lambert[ -]?(?:\d|conf|i)|kr(?:ü|ue?)ger|mercator|^crs\b|^srs\b"
    r"|^projection|^coordinate (?:reference )?system",
    re.IGNORECASE,
)
_LOCAL = re.compile(r"\b(?:local|arbitrary|assumed|site grid|none)\b", re.IGNORECASE)


def seems_a_system(text: str) -> bool:
    """Return whether a line names a map's coordinate system, as against being a title or a local grid."""
    if _LOCAL.search(text):
        return False
    return bool(_TERMS.search(text)) or not _catalogue()[1].isdisjoint(re.findall(r"[\w-]+", text))


def system_by_name(text: str) -> CRS | None:
    """Return the one EPSG system that has this name, with or without its datum in front."""
    bare = re.sub(rf"^\W*{_LABEL}", "", text, flags=re.IGNORECASE)
    codes = _catalogue()[0].get(_key(bare), set())
    return CRS.from_epsg(*codes) if len(codes) == 1 else None


def _key(name: str) -> str:
    return re.sub(r"[\W_]|zone", "", name.casefold())


@cache
def _catalogue() -> tuple[dict[str, set[str]], set[str]]:
    """Return EPSG's codes by name, and those names of datums that are not ordinary words."""
    codes: dict[str, set[str]] = {}
    datums = set()
    for system in query_crs_info("EPSG", [PJType.PROJECTED_CRS, PJType.GEOGRAPHIC_2D_CRS]):
        for name in (system.name, system.name.rpartition(" / ")[2]):
            codes.setdefault(_key(name), set()).add(system.code)
        if datum := re.match(r"(?:[A-Za-z]{2,}\d{2,4}|S-JTSK)\b", system.name):
            datums.add(datum[0])
    return codes, datums
