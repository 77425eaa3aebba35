"""ProTilesGAN with and without MosaicSlice, on a made-up wall whose lost tiles are known.

    FIELDKIT_DATA=... python benchmarks/tile_generator.py FOLDER

The tiles are framed pairs of figures cut from the mosaics: a stand-in for a temple's terracottas. Models
that are not yet in FOLDER are trained. The feature network is downloaded.
"""

import os
import sys
from pathlib import Path

import cv2
import numpy as np
import timm
import torch
from skimage.metrics import structural_similarity

from fieldkit.evaluate.samples import read_rgb
from fieldkit.tilework.generator import TileGenerator
from fieldkit.training.tile_generator.train import train_tile_generator

DATA = Path(os.environ["FIELDKIT_DATA"])
SURVIVORS, SAMPLES, STEPS = 40, 1000, 6000
FEATURES = "resnet18.a1_in1k"

# The mosaic, and as shares of its width and height: the figure's middle, and its height.
FIGURES = [
    ("cat21_large", 0.27, 0.45, 0.62),
    ("cat21_large", 0.64, 0.47, 0.62),
    ("cover_option1", 0.48, 0.48, 0.7),
    ("cat3_large", 0.497, 0.51, 0.19),
    ("cat3_large", 0.725, 0.5, 0.19),
    ("cat20_large", 0.45, 0.38, 0.5),
    ("cat6_large", 0.12, 0.29, 0.3),
    ("cat6_large", 0.87, 0.27, 0.4),
]
SIDE_PX, FRAME_PX = 128, 6


def figure_tiles(count: int, seed: int) -> list[np.ndarray]:
    """Each has two figures at random, either way round, and its own light, tint and slight shift."""
    random, figures = np.random.default_rng(seed), []
    rows, columns = SIDE_PX - 2 * FRAME_PX, SIDE_PX // 2 - FRAME_PX
    for name, x, y, height in FIGURES:
        rgb = read_rgb(DATA / "art/getty-mosaics/images" / f"{name}.jpg")
        size = int(height * len(rgb))
        figure = cv2.getRectSubPix(rgb, (int(0.6 * size), size), (x * rgb.shape[1], y * len(rgb)))
        lab = cv2.cvtColor(
            cv2.resize(figure, (columns + 2, rows + 2), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2Lab
        )
        # Tiles of one wall share a clay, so the mosaics' own colours are halved, about that of terracotta.
        clay = (lab - lab.mean((0, 1))) * (40 / lab[..., 0].std(), 0.5, 0.5) + (140, 146, 152)
        figures.append(cv2.cvtColor(clay.clip(0, 255).astype(np.uint8), cv2.COLOR_Lab2RGB))
    tiles = []
    for _ in range(count):
        pair = [
            figures[index][top : top + rows, left : left + columns][:, :: random.choice([-1, 1])]
            for index, (top, left) in zip(
                random.integers(len(figures), size=2), random.integers(3, size=(2, 2)), strict=True
            )
        ]
        framed = cv2.copyMakeBorder(
            np.hstack(pair), *[FRAME_PX] * 4, cv2.BORDER_CONSTANT, value=(120, 68, 46)
        )
        lit = framed * random.uniform(0.85, 1.15) * random.uniform(0.96, 1.04, 3) + random.normal(
            0, 3, framed.shape
        )
        tiles.append(lit.clip(0, 255).astype(np.uint8))
    return tiles


def shrunk(tiles: list[np.ndarray]) -> np.ndarray:
    return np.array([cv2.resize(tile, (64, 64), interpolation=cv2.INTER_AREA) for tile in tiles])


@torch.no_grad()
def features(network: torch.nn.Module, tiles: np.ndarray) -> np.ndarray:
    pixels = (tiles / 255 - network.pretrained_cfg["mean"]) / network.pretrained_cfg["std"]
    batches = torch.tensor(pixels, dtype=torch.float32).permute(0, 3, 1, 2).split(50)
    return torch.cat([network(batch) for batch in batches]).double().numpy()


def frechet(first: np.ndarray, second: np.ndarray) -> float:
    a, b = ((one - one.mean(0)) / np.sqrt(len(one) - 1) for one in (first, second))
    shared = np.linalg.norm(a @ b.T, "nuc")  # the trace of the root of the two covariances' product
    return float(((first.mean(0) - second.mean(0)) ** 2).sum() + (a**2).sum() + (b**2).sum() - 2 * shared)


def ssim(first: np.ndarray, second: np.ndarray) -> float:
    return np.mean([structural_similarity(*pair, channel_axis=2) for pair in zip(first, second, strict=True)])


def nearest_ssim(tiles: np.ndarray, others: np.ndarray) -> float:
    """Between each of 200 tiles and the one of ``others`` that correlates best with it."""
    a, b = ((one - one.mean((1, 2), keepdims=True)).reshape(len(one), -1) for one in (tiles[:200], others))
    return ssim(tiles[:200], others[(a @ b.T / np.linalg.norm(b, axis=1)).argmax(1)])


def main(folder: Path) -> None:
    survivors = figure_tiles(SURVIVORS, seed=0)
    (folder / "tiles").mkdir(parents=True, exist_ok=True)
    for number, tile in enumerate(survivors):
        cv2.imwrite(folder / "tiles" / f"{number:03}.png", tile[..., ::-1])
    sets = {"more real tiles": shrunk(figure_tiles(SAMPLES, seed=2)), "the survivors": shrunk(survivors)}
    for name in ("without", "with"):
        if not (model := folder / f"{name}.onnx").exists():
            train_tile_generator(folder / "tiles", model, STEPS, mosaic_slice=name == "with")
        sets[f"{name} MosaicSlice"] = TileGenerator(model).sample(SAMPLES)
    network = timm.create_model(FEATURES, pretrained=True, num_classes=0).eval()
    lost = shrunk(figure_tiles(SAMPLES, seed=1))
    wanted = features(network, lost)
    seen = np.concatenate([sets["the survivors"], sets["the survivors"][:, :, ::-1]])
    for name, tiles in sets.items():
        half = min(len(tiles) // 2, 200)
        print(f"{name}: Frechet distance {frechet(features(network, tiles), wanted):.2f}")
        print(f"  SSIM to the nearest lost tile {nearest_ssim(tiles, lost):.2f}")
        print(f"  from a lost tile to the nearest of these {nearest_ssim(lost, tiles):.2f}")
        print(f"  to the nearest survivor {nearest_ssim(tiles, seen):.2f}")
        print(f"  between two of these {ssim(tiles[:half], tiles[-half:]):.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
