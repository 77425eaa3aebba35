"""Finding lost tiles and putting them back, on art and walls that were kept out of training.

python benchmarks/tiles.py [walls] [facades] [untiled] [large]      with FIELDKIT_DATA set
"""

import os
import sys
import time
import tracemalloc
from collections import Counter
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import shapely
from skimage.metrics import peak_signal_noise_ratio
from tiles_walls import REPEATS, wall

from fieldkit.core.raster_reader import RasterReader
from fieldkit.detect.detector import Detector
from fieldkit.detect.find import detect
from fieldkit.detect.settings import DetectSettings
from fieldkit.evaluate.samples import read_rgb
from fieldkit.evaluate.splits import read_index
from fieldkit.features.encoder import load_encoder
from fieldkit.tilework.blanks import find_repeat_steps
from fieldkit.tilework.features import cell_features, crop_cell_middles
from fieldkit.tilework.filling import fill_gaps_with_tiles
from fieldkit.tilework.gaps import find_gaps_in_file
from fieldkit.tilework.hairlines import find_jointed_cells
from fieldkit.tilework.network import TILE_PX, TileNetwork
from fieldkit.tilework.periods import edge_strength, guess_periods
from fieldkit.tilework.search import find_panels
from fieldkit.tilework.settings import TileSettings
from fieldkit.tilework.warping import CORNERS

DATA = Path(os.environ["FIELDKIT_DATA"])
WALLS = range(1000, 1063)
UNTILED = {  # and how many of its pictures are tried
    "art/getty-mosaics": 6, "art/thai-murals": 5, "defects/cmp-facades": 16, "defects/masonry-dais": 30,
    "defects/crackseg-walls": 10, "defects/phinet-spalling": 30, "defects/facade-rissbilder": 15,
}  # fmt: skip


def held_out(name, most=None):
    rows = read_index(DATA / name)
    paths = [
        p for p in sorted((DATA / name / "images").iterdir()) if rows[p.stem.casefold()]["split"] == "test"
    ]
    return paths[:: max(len(paths) // (most or len(paths)), 1)][:most]


def searched(rgb):
    return find_panels(RasterReader.of(rgb), TileSettings(), 1)


def gaps(panels):
    return [shapely.Polygon(face) for panel in panels for face in panel.faces_xy[panel.lost]]


def restored(rgb, panels):
    """The picture with its fills, and the fills."""
    laid, rgb = (
        [fill for panel in panels for fill in fill_gaps_with_tiles(RasterReader.of(rgb), panel)],
        rgb.copy(),
    )
    for fill in laid:
        rgb[fill.box.slices][fill.gap] = fill.rgb[fill.gap]
    return rgb, laid


def matched(found, truth):
    """A find is right if it overlaps a gap by over half of their union."""
    right = sum(any((one & gap).area > (one | gap).area / 2 for one in found) for gap in truth)
    return Counter(right=right, found=len(found), lost=len(truth))


def shown(counts):
    right, lost, found = counts["right"], counts["lost"], counts["found"]
    return f"recall {right / lost:.3f}, precision {right / max(found, 1):.3f} ({right}/{lost}, {found} found)"


def yolo_alone(made, network):
    """Its raw boxes, with the true size of a tile given."""
    zoom = TILE_PX / made.pitch_xy
    boxes = network.boxes(cv2.resize(made.rgb, None, fx=zoom[0], fy=zoom[1], interpolation=cv2.INTER_AREA))
    lost = boxes.scores[:, 1] > boxes.scores[:, 0]
    centres, halves = boxes.centres_xy[lost] / zoom, boxes.sizes_xy[lost] / zoom / 2
    return list(shapely.box(*(centres - halves).T, *(centres + halves).T))


def lattice_alone(rgb, network):
    """Cells from the period and the joints, and the classifier's score for each. No YOLO."""
    edges, free = edge_strength(rgb), np.ones(rgb.shape[:2], bool)
    guess, centres_xy = find_jointed_cells(edges, free, list(islice(guess_periods(edges, free), 6)))
    if not guess:
        return []
    corners = centres_xy[:, None] + CORNERS @ guess.steps.T
    corners = corners[((corners > -3) & (corners < np.add(rgb.shape[1::-1], 3))).all((1, 2))]
    if not len(corners):
        return []
    odds = network.log_odds(cell_features(crop_cell_middles(rgb, corners), np.ones(len(corners), bool)))
    return list(shapely.polygons(corners[odds > 0]))


def walls():
    art = [read_rgb(path) for name in ("art/getty-mosaics", "art/thai-murals") for path in held_out(name)]
    network, sizes, filling = TileNetwork(), [], Counter()
    scores = {name: Counter() for name in ("YOLO alone", "the lattice alone", "both")}
    for seed in WALLS:
        made = wall(seed, art)
        truth = [
            shapely.Polygon(
                cv2.boxPoints(cv2.minAreaRect(cv2.findNonZero((made.places == tile).view(np.uint8)))) + 0.5
            ).buffer(0.5, join_style="mitre")
            for tile in made.lost
        ]
        panels = searched(made.rgb)
        found = gaps(panels)
        scores["YOLO alone"] += matched(yolo_alone(made, network), truth)
        scores["the lattice alone"] += matched(lattice_alone(made.rgb, network), truth)
        scores["both"] += (counts := matched(found, truth))
        if not counts["right"] == counts["found"] == counts["lost"]:
            print(f"  {seed} ({made.about}): {dict(counts)}")
        sizes += [one.area / gap.area for one in found for gap in truth if gap.contains(one.centroid)]
        for fill in restored(made.rgb, panels)[1]:
            column, row = fill.corners_xy.mean(0).astype(int)
            tile, under = made.places[row, column], made.places[fill.box.slices][fill.gap]
            if ((under >= 0) & ~np.isin(under, made.lost)).any():
                filling["spilt" if tile in made.lost else "false"] += 1
            filling["fills"] += 1
            if made.layout in REPEATS and tile in made.lost:
                sources = [made.places[row, column] for column, row in fill.source.tiles_xy]
                is_right = fill.source.kind == "surviving" and made.motifs[sources[0]] == made.motifs[tile]
                filling.update(repeats=1, right=is_right)
    for name, counts in scores.items():
        print(f"{name}: {shown(counts)}")
    print(f"area, as a share of the true one: {np.percentile(sizes, [5, 50, 95]).round(3)} at 5, 50 and 95%")
    print(f"right motif: {filling['right']} of {filling['repeats']}")
    print("of {fills} fills, {spilt} reach onto a sound tile and {false} replace one".format_map(filling))


def blanked(rgb, size_xy, rng):
    """With a cell in the middle two thirds painted grey, brown or dark."""
    room = np.array(rgb.shape[1::-1]) - size_xy
    left, top = rng.integers(room // 6, room * 5 // 6 + 1)
    colour, noise = (((128, 128, 128), 0), ((120, 100, 80), 8), ((35, 32, 30), 3))[rng.integers(3)]
    rgb, cell = rgb.copy(), np.s_[top : top + size_xy[1], left : left + size_xy[0]]
    rgb[cell] = np.clip(rng.normal(0, noise, (*size_xy[::-1], 1)) + colour, 0, 255)
    return rgb, cell, shapely.box(left, top, left + size_xy[0], top + size_xy[1])


def facades():
    rng, total = np.random.default_rng(0), Counter()
    for path in held_out("art/repeating-facades"):
        whole = read_rgb(path)
        steps = find_repeat_steps(whole, np.ones(whole.shape[:2], bool))
        if steps is None:
            print(f"{path.stem}: no lattice")
            continue
        size_xy = np.rint([steps[0, 0], abs(np.linalg.det(steps)) / steps[0, 0]]).astype(int)
        counts, gains = Counter(), []
        for _ in range(4):
            rgb, cell, gap = blanked(whole, size_xy, rng)
            panels = searched(rgb)
            counts += (one := matched(gaps(panels), [gap]))
            ours, hole = restored(rgb, panels)[0], np.zeros(rgb.shape[:2], np.uint8)
            hole[cell] = 1
            if changed := np.count_nonzero((ours != rgb).any(2) & (hole == 0)):
                print(f"  {changed} px changed outside a blank of {hole.sum()}")
            if one["right"]:
                filled = ours, cv2.inpaint(rgb, hole, 3, cv2.INPAINT_TELEA)
                gains.append([peak_signal_noise_ratio(whole[cell], one[cell]) for one in filled])
        ours, telea = np.mean(gains, axis=0) if gains else (np.nan, np.nan)
        print(
            f"{path.stem}: steps {steps.T.round().tolist()}, {len(gaps(searched(whole)))} if whole, "
            f"{shown(counts)}, refilled at {ours:.1f} dB (Telea {telea:.1f})"
        )
        total += counts
    print(f"facades: {shown(total)}")


def untiled():
    encoder = load_encoder()
    for name, most in UNTILED.items():
        paths = held_out(name, most)
        print(f"{name}, {len(paths)} pictures")
        for path in paths:
            panels = searched(read_rgb(path))
            plain, encoded = (
                len(find_gaps_in_file(path, panels, (), 0.5, one, None, None, workers=1).findings)
                for one in (None, encoder)
            )
            if panels or plain or encoded:
                print(
                    f"  {path.stem}: {sum(one.standing for one in panels)} in place, "
                    f"{len(gaps(panels))} lost; the map adds {encoded}, or {plain} without the encoder"
                )


def large():
    """Four panels with tiles of different sizes, on a plastered wall of 12 megapixels."""
    art = [read_rgb(path) for path in held_out("art/getty-mosaics")]
    rgb, lost = np.full((2000, 6000, 3), (196, 186, 168), np.uint8), 0
    left = 100
    for number, size_px in enumerate((30, 60, 120, 200)):
        made = wall(2000 + number, art, (size_px, size_px))
        rgb[100:, left:][: len(made.rgb), : made.rgb.shape[1]] = made.rgb
        left, lost = left + made.rgb.shape[1] + 150, lost + len(made.lost)
    tracemalloc.start()
    started, found = time.process_time(), len(gaps(searched(rgb)))
    ours_s, peak = time.process_time() - started, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    detector, started = Detector(DetectSettings()), time.process_time()
    detect(RasterReader.of(rgb[:, :1000]), detector, None, 1)
    ratio = ours_s / 6 / (time.process_time() - started)
    print(f"{found} found of {lost}, in {ratio:.1f} of the segmenter's time, with {peak / 2**20:.0f} MB")


if __name__ == "__main__":
    cv2.setNumThreads(1)
    parts = {part.__name__: part for part in (walls, facades, untiled, large)}
    for name in sys.argv[1:] or parts:
        parts[name]()
