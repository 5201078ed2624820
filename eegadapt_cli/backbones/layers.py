"""Layers that the encoders share. They compute what torch's own do, with less waste on a CPU."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

# torch's default, MKL, leaves the AVX-512 units of AMD's CPUs idle. With AVX2 it is the quicker.
USE_ONEDNN = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)


def on_cpu(x: Tensor) -> bool:
    """Return whether `x` is being computed on a CPU, as opposed to a GPU or traced for export."""
    return x.device.type == "cpu" and not torch.compiler.is_compiling()


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`. In float32 it goes through oneDNN where that is quicker."""
    plain = x.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if USE_ONEDNN and plain and on_cpu(x) and x.numel():
        return _OneDnnLinear.apply(x, weight, bias)
    # On a strided input, torch would multiply each item of the batch on its own.
    return F.linear(x.contiguous(), weight, bias)


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x if ctx.needs_input_grad[1] else None, weight)
        return _product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        for_x, for_weight, for_bias = ctx.needs_input_grad
        rows = grad.reshape(-1, grad.shape[-1])
        return (
            _product(grad, weight.T) if for_x else None,
            _product(rows.T, x.reshape(-1, x.shape[-1]).T) if for_weight else None,
            rows.sum(0) if for_bias else None,
        )


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear` by oneDNN, without a gradient.

    The operator is private, and is the reason for the upper bound on torch in `pyproject.toml`.
    """
    if not weight.T.is_contiguous():
        weight = weight.contiguous()  # other strides send oneDNN to its slow reference code
    bias = None if bias is None else bias.contiguous()  # its strides would be ignored
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


class Linear(nn.Linear):
    """A linear layer that computes with `linear`."""

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


def use_quick_linears(model: nn.Module) -> None:
    """Make the `nn.Linear` layers of a model from another library compute as `Linear` does."""
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = Linear


class Dropout(nn.Module):
    """Dropout whose masks cost a tenth of torch's on a CPU. Torch's generator seeds each mask."""

    def __init__(self, p: float) -> None:
        super().__init__()
        self.p = p

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p):
            return x
        if not on_cpu(x):
            return F.dropout(x, self.p)
        source = np.random.SFC64(int(torch.randint(2**62, ())))
        draws = source.random_raw(-(-x.numel() // 4)).view(np.uint16)[: x.numel()]
        kept = (draws >= round(self.p * 2**16)).view(np.uint8)
        return x * torch.from_numpy(kept).view(x.shape).to(x.dtype).mul_(1 / (1 - self.p))
