"""Time, memory and seams of `fieldkit restore` on a 15,000 x 4,600 mural with 5% damage (not Windows).

python benchmarks/restore_large.py      with FIELDKIT_DATA set. The mural is patched from real mosaics.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle, product
from pathlib import Path

import cv2
import numpy as np
from restore import held_out, telea

from fieldkit.core.arrays import Array
from fieldkit.core.boxes import Box, block_grid
from fieldkit.restore.candidate import FADE_PX
from fieldkit.restore.damage import BLOCK_PX
from fieldkit.restore.hybrid import NETWORK_PATCH_PX
from fieldkit.training.inpainter.damage import KINDS, damage_mask

SHAPE = (4600, 15_000)
PLATE_PX = 500  # no divisor of a block, so that the mural's own joins fall anywhere


def write_mural(folder: Path) -> None:
    """A fifth of the damage is of each small kind, strewn everywhere, and a fifth is holes up to 600 px."""
    mural, random = np.zeros((*SHAPE, 3), np.uint8), np.random.default_rng(0)
    for box, plate in zip(block_grid(SHAPE, PLATE_PX), cycle(held_out("getty-mosaics"))):
        top, left = np.subtract(plate.shape[:2], PLATE_PX) // 2
        mural[box.slices] = plate[top : top + box.shape[0], left : left + box.shape[1]]
    mask = damage_mask("jelly", SHAPE, 0.01, 600, random)
    for kind in KINDS:
        mask |= damage_mask(kind, SHAPE, 0.01, 60, random)
    cv2.imwrite(folder / "mural.tif", mural, [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    cv2.imwrite(folder / "mask.png", mask * np.uint8(255))


def borders(mask: Array) -> Iterator[tuple[str, Box, int, Array]]:
    """For each block and axis, the rows or columns that start a block, or a network patch.

    The patches are those of the first view at full size, which is all that the default budget allows.
    """
    for block, axis in product(block_grid(mask.shape, BLOCK_PX), (0, 1)):
        reach, span = block.expand(FADE_PX, mask.shape), block.slices[axis]
        if not mask[reach.slices].any():
            continue
        first = reach.slices[axis].start + Box.around(mask[reach.slices]).slices[axis].start
        found = {"anywhere": np.arange(span.start, span.stop), "blocks": np.array([span.start])}
        found["patches"] = np.arange(first + NETWORK_PATCH_PX, span.stop, NETWORK_PATCH_PX)
        for kind, lines in found.items():
            yield kind, block, axis, lines[(lines >= max(span.start, 1)) & (lines < span.stop)]


def seams(rgb: Array, mask: Array) -> str:
    """The mean step between filled neighbours across each kind of border, over its mean anywhere."""
    grey, sums = cv2.cvtColor(rgb, cv2.COLOR_BGR2GRAY), defaultdict(lambda: np.zeros(2))
    for kind, block, axis, lines in borders(mask):
        values, filled = (np.moveaxis(part, axis, 0)[:, block.slices[1 - axis]] for part in (grey, mask))
        both = filled[lines] & filled[lines - 1]
        sums[kind] += np.abs(values[lines].astype(np.int16) - values[lines - 1])[both].sum(), both.sum()
    usual = np.divide(*sums.pop("anywhere"))
    return ", ".join(f"{total / count / usual:.2f} between {kind}" for kind, (total, count) in sums.items())


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # Apart, because a child's peak memory starts from its parent's.
        (maker := multiprocessing.Process(target=write_mural, args=(folder,))).start()
        maker.join()
        call = ["restore", "mural.tif", "--mask", "mask.png", "-o", "out.tif", "--workers", "2"]
        started = time.perf_counter()
        _, status, used = os.wait4(
            subprocess.Popen([sys.executable, "-m", "fieldkit", *call], cwd=folder).pid, 0
        )
        spent_s, cpu_s = time.perf_counter() - started, used.ru_utime + used.ru_stime
        assert status == 0
        mural, restored = (cv2.imread(folder / name) for name in ("mural.tif", "out.tif"))
        mask = cv2.imread(folder / "mask.png", cv2.IMREAD_GRAYSCALE) > 0
    assert not (cv2.absdiff(mural, restored) * ~mask[..., None]).any()
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{mask.mean():.1%} damaged: {spent_s:.0f} s, {cpu_s:.0f} CPU-s, peak {peak / 1e9:.2f} GB")
    print(f"Steps in the fill: {seams(restored, mask)}\nIn the undamaged mural: {seams(mural, mask)}")
    started = time.process_time()
    telea(mural, mask)
    print(f"That is {cpu_s / (time.process_time() - started):.1f} times the CPU time of Telea, with no files")


if __name__ == "__main__":
    main()
