"""What the noise is like over a wide window, which one edge or one patch of grain cannot sway."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate

WINDOW_BLOCKS = 25
_BANDS = 9  # three colours in three octaves
_WIDTH = 64


class Survey(nn.Module):
    """Averages the 8 x 8 blocks round each one, trusting most those that show the noise plainly."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.describe = nn.Sequential(nn.Conv2d(inputs + _BANDS, _WIDTH, 1), nn.ReLU())
        self.trust = nn.Conv2d(_WIDTH, 1, 3, padding=1)
        self.digest = nn.Sequential(nn.Conv2d(inputs + _BANDS + _WIDTH, _WIDTH, 1), nn.ReLU())
        self.conclude = nn.Conv2d(_WIDTH, outputs, 1)
        for parameter in self.conclude.parameters():
            nn.init.zeros_(parameter)  # start with no say

    def forward(self, rgb: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """The wide average of each block's ``features``, and what follows from it."""
        evidence = torch.cat([features.float(), _band_energies(rgb)], dim=1)
        described = self.describe(evidence).float()
        trust = self.trust(described).float().sigmoid().square() + 1e-4
        average = _wide_mean(trust * torch.cat([evidence, described], dim=1)) / _wide_mean(trust)
        return average[:, : features.shape[1]], self.conclude(self.digest(average))


def _band_energies(rgb: Tensor) -> Tensor:
    """The log of each block's energy in a Laplacian pyramid of brightness and two colour differences."""
    red, green, blue = (255 * rgb).split(1, dim=1)
    planes = torch.cat([(red + green + blue) / 3, red - green, blue - green], dim=1)
    energies = []
    for block_px in (8, 4, 2):
        halved = avg_pool2d(planes, 2)
        detail = planes - interpolate(halved, scale_factor=2, mode="bilinear")
        energies.append(avg_pool2d(detail * detail, block_px))
        planes = halved
    return (torch.cat(energies, dim=1) + 0.1).log() / 2


def _wide_mean(blocks: Tensor) -> Tensor:
    half = WINDOW_BLOCKS // 2
    across = avg_pool2d(blocks, (1, WINDOW_BLOCKS), 1, (0, half))
    return avg_pool2d(across, (WINDOW_BLOCKS, 1), 1, (half, 0))
