"""This module defines the tile map's network: a small U-Net that sees about 350 pixels across."""

from itertools import pairwise

import torch
from torch import Tensor, nn

_WIDTHS = (16, 32, 48, 64, 80)  # at strides 2 to 32


def _convolution(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, side, stride, (side - 1) // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class TileMapNet(nn.Module):
    """The network takes RGB in 0..1, with sides divisible by 32. ``TileMapNetwork`` describes its output."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = _convolution(3, _WIDTHS[0], 4, 2)
        self.down = nn.ModuleList(
            nn.Sequential(_convolution(fine, coarse, 3, 2), _convolution(coarse, coarse))
            for fine, coarse in pairwise(_WIDTHS)
        )
        self.context = nn.Sequential(*(_convolution(_WIDTHS[-1], _WIDTHS[-1]) for _ in range(2)))
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(_WIDTHS))
        self.up = nn.ModuleList(_convolution(width, width) for width in _WIDTHS[:-1])
        self.head = nn.Conv2d(_WIDTHS[0], 5, 1)

    def forward(self, image: Tensor) -> Tensor:
        # In logarithms, a joint has the same contrast in shade as in the sun.
        levels = [self.stem(torch.log(image + 0.06) + 0.8)]
        for stage in self.down:
            levels.append(stage(levels[-1]))
        features = levels[-1] + self.context(levels[-1])
        for level, narrow, up in reversed(list(zip(levels, self.narrow, self.up, strict=False))):
            features = up(level + nn.functional.interpolate(narrow(features), scale_factor=2.0))
        return self.head(features)
