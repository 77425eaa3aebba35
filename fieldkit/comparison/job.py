"""This module writes the folder of a comparison: a GeoPackage and a report of the changes."""

import json
from pathlib import Path

from fieldkit import __version__
from fieldkit.comparison.changes import Comparison
from fieldkit.comparison.layers import write_layers
from fieldkit.comparison.report import comparison_document
from fieldkit.core.errors import InputError
from fieldkit.core.overwrite import OutputGuard, file_sha256
from fieldkit.core.progress import step
from fieldkit.export.deliverables import write_document
from fieldkit.store.paths import portable_path
from fieldkit.store.schema import GEOPACKAGE

FORMAT_VERSION = 1
LAYERS_FILE = "comparison.gpkg"
_RECORD_FILE = "comparison.json"
_RESULTS = (LAYERS_FILE, "report.pdf", "report.html")


def guard_comparison(out: Path, overwrite: bool) -> OutputGuard:
    """Refuse, before any work is done, a folder in which someone's files would be replaced."""
    _require_own_folder(out)
    return OutputGuard("compare", [out / name for name in (*_RESULTS, _RECORD_FILE)], overwrite=overwrite)


def write_comparison(comparison: Comparison, out: Path, guard: OutputGuard) -> None:
    earlier, later = comparison.earlier.out, comparison.later.out
    with step("Writing the report"), guard.drafts() as drafts:
        draft = drafts[out / _RECORD_FILE].parent
        write_layers(comparison, draft / LAYERS_FILE)
        write_document(comparison_document(comparison), draft)
        record = {
            "format_version": FORMAT_VERSION,
            "fieldkit": __version__,
            "inputs": {"earlier": portable_path(earlier, out), "later": portable_path(later, out)},
            "files": {name: file_sha256(draft / name) for name in _RESULTS},
        }
        (draft / _RECORD_FILE).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
        _require_own_folder(out)  # the GeoPackage may have been opened meanwhile


def _require_own_folder(out: Path) -> None:
    if out.is_file() or (out / GEOPACKAGE).exists():
        raise InputError(
            f"{out} is a file, or holds a survey. Give the comparison a folder of its own with -o."
        )
    if any((out / f"{LAYERS_FILE}{suffix}").exists() for suffix in ("-wal", "-journal")):
        raise InputError(f"{out / LAYERS_FILE} is open in another program. Close it, or choose another -o.")
