"""A pretrained vision transformer as a further source of distant context, as in the 3M-Hybrid paper."""

from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate

from fieldkit.core.errors import InputError
from fieldkit.training.inpainter.networks import WIDTHS

_EXAMPLE = "vit_tiny_patch16_224.augreg_in21k_ft_in1k"


class PretrainedContext(nn.Module):
    """The frozen ViT's tokens, laid out as a map and mixed into the generator's coarsest features."""

    def __init__(self, name: str) -> None:
        super().__init__()
        try:
            vit = timm.create_model(name, pretrained=True, num_classes=0)
        except Exception as error:  # those of timm and the hub share no narrower base
            raise InputError(
                f"--vit {name} cannot be loaded ({error}). Give a timm name such as {_EXAMPLE} while online, "
                "or local-dir:FOLDER."
            ) from error
        if not isinstance(vit, timm.models.VisionTransformer):
            raise InputError(f"--vit {name} is not a plain vision transformer. Try {_EXAMPLE}.")
        self.encoder: Any = vit.requires_grad_(False)
        self.size = vit.patch_embed.img_size
        self.mean, self.spread = (
            nn.Buffer(torch.tensor(timm.data.resolve_model_data_config(vit)[key]).view(1, 3, 1, 1))
            for key in ("mean", "std")
        )
        self.mix = nn.Conv2d(vit.embed_dim, WIDTHS[2], 1, bias=False)
        nn.init.normal_(self.mix.weight, std=1e-4)  # start as the generator was without it

    def forward(self, rgb: Tensor, coarse: Tensor) -> Tensor:
        seen = (interpolate(rgb, self.size, mode="bilinear") - self.mean) / self.spread
        [tokens] = self.encoder.forward_intermediates(seen, 1, norm=True, intermediates_only=True)
        return interpolate(self.mix(tokens), coarse.shape[2:], mode="bilinear")
