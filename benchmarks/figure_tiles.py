"""Framed tiles of two figures each, cut from the training mosaics: a stand-in for a temple's terracottas."""

from pathlib import Path

import cv2
import numpy as np

from fieldkit.evaluate.samples import read_rgb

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


def figure_tiles(data: Path, count: int, seed: int) -> list[np.ndarray]:
    """Each has two figures at random, either way round, and its own light, tint and slight shift."""
    random, figures = np.random.default_rng(seed), []
    rows, columns = SIDE_PX - 2 * FRAME_PX, SIDE_PX // 2 - FRAME_PX
    for name, x, y, height in FIGURES:
        rgb = read_rgb(data / "art/getty-mosaics/images" / f"{name}.jpg")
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
