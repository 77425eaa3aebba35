"""PSNR inside large holes cut from real borders, courses and symmetric features.

python benchmarks/restore_patterns.py SPLIT SURVEYS FILLS [--against FILLS]      with FIELDKIT_DATA set

restore_holes.csv lists the holes, which were chosen by eye before any tuning. SPLIT is development, test,
second-test, or unrepeated for walls with no pattern. SURVEYS holds the output folders herz-jesu, castle and
heig-facade. The fills are kept in the folder FILLS, and are not made twice. The script also runs on release
0.2.0, whose FILLS another run can be scored --against. FILLS/SPLIT.png shows each original above its fills.
"""

import argparse
import csv
import logging
import os
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from fieldkit.restore import Request, restore_image

SHOWN_PX, CELL_PX, COLUMNS = 200, 220, 7  # The first is the reach of a kept fill from its hole's centre.


def list_holes(split: str) -> list[dict[str, str]]:
    lines = Path(__file__).with_name("restore_holes.csv").read_text(encoding="utf-8").splitlines()
    return [hole for hole in csv.DictReader(lines) if hole["split"] == split]


def hole_mask(shape: tuple[int, int], row: float, column: float, across_px: int, kind: str) -> np.ndarray:
    """``across_px`` is that of the widest circle in it. A blob's five lobes reach half as far again."""
    down, across = np.ogrid[: shape[0], : shape[1]]
    down, across = down - row, across - column
    if kind == "square":
        return np.maximum(abs(down), abs(across)) < across_px / 2
    lobes = 1.25 + 0.25 * np.cos(5 * np.arctan2(down, across)) if kind == "blob" else 1
    return np.hypot(down, across) / lobes < across_px / 2


def read_hole(hole: dict[str, str], surveys: Path) -> tuple[np.ndarray, np.ndarray, tuple[slice, slice]]:
    """Return the whole picture as RGBA, its mask, and the part that is kept."""
    name = Path(hole["picture"])
    if name.parent.name == "images":
        path = next(Path(os.environ["FIELDKIT_DATA"]).glob(f"{name.as_posix()}.*"))
    else:
        path = surveys / name.parent / "surfaces" / name.name / "ortho.tif"
    rgba, row, column = np.asarray(Image.open(path).convert("RGBA")), int(hole["row"]), int(hole["column"])
    mask = hole_mask(rgba.shape[:2], row, column, int(hole["across_px"]), hole["shape"]) & (rgba[..., 3] > 0)
    return (
        rgba,
        mask,
        np.s_[max(row - SHOWN_PX, 0) : row + SHOWN_PX, max(column - SHOWN_PX, 0) : column + SHOWN_PX],
    )


def fill(rgba: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Restore the picture with the defaults, after blacking out the hole."""
    damaged = np.where(mask[..., None], np.uint8([0, 0, 0, 255]), rgba)
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, name) for name in ("damaged.tif", "mask.tif", "restored.png")]
        Image.fromarray(damaged).save(paths[0])
        Image.fromarray(mask * np.uint8(255)).save(paths[1])
        restore_image(*paths, Request(workers=1))
        restored = np.asarray(Image.open(paths[2]))
    assert np.array_equal(restored[~mask], rgba[~mask])
    return restored[..., :3]


def psnr(truth: np.ndarray, filled: np.ndarray, mask: np.ndarray) -> float:
    return float(10 * np.log10(255**2 / np.square(filled[mask] - truth[mask].astype(float)).mean()))


def write_sheet(path: Path, stacks: list[list[np.ndarray]]) -> None:
    cells = [
        np.vstack([cv2.resize(rgb, (CELL_PX, CELL_PX), interpolation=cv2.INTER_AREA) for rgb in stack])
        for stack in stacks
    ]
    cells += [0 * cells[0]] * (-len(cells) % COLUMNS)
    rows = [np.hstack(cells[start : start + COLUMNS]) for start in range(0, len(cells), COLUMNS)]
    Image.fromarray(np.vstack(rows)).save(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", choices=["development", "test", "second-test", "unrepeated"])
    parser.add_argument("surveys", type=Path)
    parser.add_argument("fills", type=Path)
    parser.add_argument("--against", type=Path)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    arguments.fills.mkdir(parents=True, exist_ok=True)
    folders, scores, stacks = list(filter(None, [arguments.against, arguments.fills])), [], []
    for hole in list_holes(arguments.split):
        rgba, mask, kept = read_hole(hole, arguments.surveys)
        name = f"{hole['picture'].replace('/', '-')}-{hole['column']}-{hole['row']}.png"
        if not (arguments.fills / name).exists():
            Image.fromarray(fill(rgba, mask)[kept]).save(arguments.fills / name)
        truth, fills = rgba[kept][..., :3], [np.asarray(Image.open(folder / name)) for folder in folders]
        scores.append([psnr(truth, one, mask[kept]) for one in fills])
        stacks.append([truth, *fills])
        print(name, hole["what"], *(f"{score:.2f}" for score in scores[-1]), sep=" | ", flush=True)
    print("Mean", *(f"{score:.2f}" for score in np.mean(scores, axis=0)), sep=" | ")
    print(f"{time.process_time():.0f} CPU-s")
    write_sheet(arguments.fills / f"{arguments.split}.png", stacks)


if __name__ == "__main__":
    main()
