"""This module names the files of one restoration, and the notices that mark them as synthetic."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from PIL import Image
from pydantic import TypeAdapter, ValidationError

from fieldkit.restore.fills import FillRecord
from fieldkit.restore.method import Inlay

RESTORED = "SYNTHETIC: a restoration preview. fieldkit invented some of its pixels. Measure nothing on it."
INVENTED = "255 where the SYNTHETIC restoration preview beside this file was invented, and 0 elsewhere."
SHEET_COMMENT_PREFIX = "SYNTHETIC: fieldkit's candidates for the restoration "  # and then a digest of it


@dataclass(frozen=True)
class Outputs:
    restored: Path
    invented: Path  # the mask
    sheet: Path  # written where there are candidates to choose from
    sources: Path  # written where the method lays pieces
    fills: Path  # how each fill was made

    @classmethod
    def beside(cls, restored: Path) -> "Outputs":
        endings = (f".invented{restored.suffix}", ".candidates.jpg", ".sources.json", ".fills.json")
        return cls(restored, *(restored.with_name(restored.stem + ending) for ending in endings))

    def paths(self) -> list[Path]:
        return list(vars(self).values())


def write_sources(path: Path, inlays: Sequence[Inlay]) -> None:
    sources = [{"box": asdict(inlay.box), **inlay.source, "laid_by": "fieldkit"} for inlay in inlays]
    path.write_text(json.dumps(sources, indent=1) + "\n", encoding="utf-8")


def write_fills(path: Path, fills: Sequence[FillRecord]) -> None:
    path.write_bytes(TypeAdapter(list[FillRecord]).dump_json(list(fills), indent=1) + b"\n")


def read_fills(path: Path) -> list[FillRecord]:
    """Return the records in a file, or none if it has gone or was spoilt. Release 0.2.0 wrote none."""
    try:
        return TypeAdapter(list[FillRecord]).validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return []


def read_sheet_comment(path: Path) -> str:
    try:
        with Image.open(path, formats=["JPEG"]) as sheet:
            return sheet.info.get("comment", b"").decode(errors="replace")
    except (OSError, Image.DecompressionBombError):
        return ""
