"""A network's optimisers, and the arithmetic that the machine is fastest at."""

import torch
from torch import Tensor, nn

from fieldkit.core.errors import FieldkitError
from fieldkit.training.muon import Muon


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware itself has it: emulated, it is slower than full precision."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def fast_arithmetic(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


def require_finite(network: nn.Module, remedy: str) -> None:
    if not all(weight.isfinite().all() for weight in network.parameters()):
        raise FieldkitError(f"The training diverged, so no model was written. {remedy}")


class Learner:
    """Muon for a network's wide inner kernels, and Adam for the rest."""

    def __init__(self, network: nn.Module) -> None:
        self.parameters = [weight for weight in network.parameters() if weight.requires_grad]
        wide = {weight: weight.ndim > 1 and min(weight.shape[:2]) >= 16 for weight in self.parameters}
        working_type = torch.bfloat16 if has_bfloat16(self.parameters[0].device) else torch.float32
        self.optimisers = (
            Muon([weight for weight in wide if wide[weight]], working_type),
            torch.optim.Adam([weight for weight in wide if not wide[weight]], betas=(0.9, 0.99)),
        )

    def descend(self, loss: Tensor, rate: float) -> None:
        loss.backward(inputs=self.parameters)
        nn.utils.clip_grad_norm_(self.parameters, 1.0)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
            optimiser.zero_grad()
