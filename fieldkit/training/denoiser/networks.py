"""The generator that ships, and the discriminator that it is trained against."""

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate
from torch.nn.utils.parametrizations import spectral_norm

from fieldkit.training.common.layers import Residual, doubling
from fieldkit.training.denoiser.survey import Survey

WIDTHS = (32, 64, 96)  # channels at a half, a quarter and an eighth of the picture's size
_UNIT = 0.1  # brings noise, a few hundredths of white, near the scale that layers start at


class Generator(nn.Module):
    """A U-Net that gauges the noise and then subtracts it.

    It takes no statistics of the whole input, only of a window, so a pixel's result cannot depend on
    the tile. No convolution runs at full size, which is where a CPU's time would go.
    """

    def __init__(self) -> None:
        super().__init__()
        fine, middle, coarse = WIDTHS
        self.encode_fine = nn.Sequential(nn.Conv2d(3, fine, 6, 2, 2), Residual(fine))
        self.encode_middle = nn.Sequential(nn.Conv2d(fine, middle, 2, 2), Residual(middle))
        self.encode_coarse = nn.Sequential(nn.Conv2d(middle, coarse, 2, 2), Residual(coarse))
        self.gauge = nn.Sequential(nn.Conv2d(coarse, 32, 3, padding=1), nn.ReLU(), nn.Conv2d(32, 1, 1))
        self.survey = Survey(32, 1 + sum(WIDTHS))
        self.condition = nn.Conv2d(1, coarse, 1)
        self.decode_coarse = nn.Sequential(Residual(coarse), *doubling(coarse, middle, 1))
        self.decode_middle = nn.Sequential(Residual(middle), *doubling(middle, fine, 1))
        self.decode_fine = nn.Sequential(Residual(fine), *doubling(fine, 3, 3))
        for parameter in self.decode_fine[1].parameters():
            nn.init.normal_(parameter, std=0.003)  # start by changing next to nothing

    def forward(self, noisy: Tensor) -> tuple[Tensor, Tensor]:
        """From RGB in 0..1, the clean picture and the noise's RMS round each 8 x 8 block, in that unit."""
        fine = self.encode_fine((noisy - 0.5) * 4)
        middle = self.encode_middle(fine)
        coarse = self.encode_coarse(middle)
        average, verdict = self.survey(noisy, self.gauge[:-1](coarse))
        correction, fine_gain, middle_gain, coarse_gain = verdict.split([1, *WIDTHS], dim=1)
        level = self.gauge[-1](average) + correction
        middle = middle + self.decode_coarse(coarse * (1 + coarse_gain) + self.condition(level))
        fine = fine + self.decode_middle(middle * interpolate(1 + middle_gain, scale_factor=2))
        noise = self.decode_fine(fine * interpolate(1 + fine_gain, scale_factor=4))
        return noisy - _UNIT * noise.float(), _UNIT * level.float()


class Discriminator(nn.Module):
    """Judges, patch by patch, whether a picture is the true original of the noisy one beside it."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in ((6, 32), (32, 64), (64, 128)):
            layers += [spectral_norm(nn.Conv2d(inputs, outputs, 4, 2, 1)), nn.LeakyReLU(0.2)]
        self.layers = nn.Sequential(*layers, nn.Conv2d(128, 1, 3))

    def forward(self, noisy: Tensor, candidate: Tensor) -> Tensor:
        pair = torch.cat([(candidate - 0.5) * 4, (noisy - candidate) / _UNIT], dim=1)
        return self.layers(pair).float()
