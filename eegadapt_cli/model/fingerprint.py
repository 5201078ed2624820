"""A sample of a network's weights, which is taken anew for each prediction."""

import torch
from torch import Tensor, nn

POINTS = 256  # of each tensor, at most


@torch.no_grad()
def fingerprint(network: nn.Module) -> Tensor:
    """Return a sample of every tensor, which any further training changes."""
    return torch.cat([_sample(each) for each in tensors_of(network)]).float()


def tensors_of(network: nn.Module) -> list[Tensor]:
    """Return all parameters and buffers. torch's public methods spend longer on their names."""
    modules: list[nn.Module | None] = [network]
    found: list[Tensor | None] = []
    for module in modules:
        if module is not None:
            modules += module._modules.values()
            found += (*module._parameters.values(), *module._buffers.values())
    return [each for each in found if each is not None]


def _sample(tensor: Tensor) -> Tensor:
    size = tensor.numel()
    step = size // POINTS + 1
    return tensor.contiguous().as_strided((-(-size // step),), (step,)).cpu()
