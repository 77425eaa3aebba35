"""Detection from file to findings, against torchvision's DeepLabv3-ResNet50 alone, each on one thread.

The wall is a patchwork of real photos from FIELDKIT_DATA, in a COG. Times are CPU seconds.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from detect_memory import patchwork, write_wall
from torchvision.models.segmentation import deeplabv3_resnet50

from fieldkit.detect.detector import Detector
from fieldkit.detect.find import find_defects
from fieldkit.detect.network import SHIPPED_MODEL, SegmenterNetwork
from fieldkit.detect.settings import DetectSettings
from fieldkit.detect.stages import DetectionModels

GSD_M = 0.002


def seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=3072, help="of the wall, in pixels")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    side, repeats = arguments.side, arguments.repeats
    torch.set_num_threads(1)
    cv2.setNumThreads(1)

    # Its cost does not depend on what it is shown, so one tile stands for all of them, with no overlap.
    tile = patchwork(1)[0]
    peer = deeplabv3_resnet50(weights=None, weights_backbone=None, num_classes=8).eval()
    with torch.inference_mode():
        batch = torch.from_numpy(np.moveaxis(tile, 2, 0)[None].copy()) / 255
        peer_s = seconds(lambda: peer(batch), repeats) / 512**2
    network, detector = SegmenterNetwork(SHIPPED_MODEL), Detector(DetectSettings())
    rows = {"DeepLabv3-ResNet50 alone": peer_s}
    rows["fieldkit's network alone"] = seconds(lambda: network.probabilities(tile), 5 * repeats) / 512**2
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "wall.tif"
        for name, cracked_share in (("sound", 0), ("a quarter cracked", 0.25), ("cracked all over", 1)):
            write_wall(path, side, patchwork(cracked_share), GSD_M)
            spent_s = seconds(lambda: find_defects(path, detector, GSD_M, workers=1), repeats)
            rows[f"`find_defects`, {name}"] = spent_s / side**2
        with_encoder = DetectionModels(DetectSettings()).detector
        write_wall(path, side, patchwork(0.25), GSD_M)
        for gsd_m in (GSD_M, 0.007):  # Patches are 56 px in the first, and 28 px in the second.
            search = partial(find_defects, path, with_encoder, gsd_m, workers=1)
            name = f"`find_defects`, a quarter cracked, with the encoder, at {1000 * gsd_m:.0f} mm"
            rows[name] = seconds(search, repeats) / side**2
    print("| | s per megapixel | Times as fast |\n|---|---|---|")
    for name, pixel_s in rows.items():
        print(f"| {name} | {1e6 * pixel_s:.3f} | {peer_s / pixel_s:.1f} |")


if __name__ == "__main__":
    main()
