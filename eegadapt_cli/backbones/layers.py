"""Layers that the encoders share. They compute what torch's own do, with less waste on a CPU."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from eegadapt_cli.backbones.packing import operands_of

# torch's default, MKL, leaves the AVX-512 units of AMD's CPUs idle. With AVX2 it is the quicker.
# The operators of `torch.ops.mkldnn` are private: hence the upper bound on torch in pyproject.toml.
USE_ONEDNN = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)


def on_cpu(x: Tensor) -> bool:
    """Return whether `x` is being computed on a CPU, as opposed to a GPU or traced for export."""
    return x.device.type == "cpu" and not torch.compiler.is_compiling()


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear`, through oneDNN where that is quicker."""
    if USE_ONEDNN and on_cpu(x) and x.numel() and weight.dtype == torch.float32:
        if not torch.is_autocast_enabled("cpu"):
            if x.dtype == torch.float32:
                return _OneDnnLinear.apply(x, weight, bias)
        elif torch.get_autocast_dtype("cpu") == torch.bfloat16:
            return _OneDnnLinear.apply(x.bfloat16(), weight, bias)
    # On a strided input, torch would multiply each item of the batch on its own.
    return F.linear(x.contiguous(), weight, bias)


class _OneDnnLinear(torch.autograd.Function):
    """A linear layer in the precision of its input."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.operand = operands_of(weight)
        ctx.save_for_backward(x if ctx.needs_input_grad[1] else None, weight)
        return _product(x, ctx.operand(x, False), None if bias is None else bias.to(x.dtype))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, _ = ctx.saved_tensors  # which fails if the weight has changed
        for_x, for_weight, for_bias = ctx.needs_input_grad
        rows = grad.reshape(-1, grad.shape[-1])
        return (
            _product(grad, ctx.operand(grad, True)) if for_x else None,
            _summed_over_rows(rows, x.reshape(-1, x.shape[-1])) if for_weight else None,
            rows.sum(0) if for_bias else None,
        )


def _summed_over_rows(left: Tensor, right: Tensor) -> Tensor:
    """Return leftᵀ right. oneDNN copies the transposed side, so that is the narrower one."""
    if right.shape[1] < min(left.shape):
        return _summed_over_rows(right, left).T
    return _product(left.T, right.T) if left.dtype == torch.float32 else left.T @ right


def _product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear` by oneDNN, without a gradient."""
    if not (weight.is_mkldnn or weight.T.is_contiguous()):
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
