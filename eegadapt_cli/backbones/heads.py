"""Heads: features -> logits.

The heads of many seeds train as one under `torch.func.vmap`. So a head has no buffers, never edits
its weights, and draws random numbers only through `nn.Dropout`.
"""

import math
from collections.abc import Sequence
from importlib import import_module

from torch import Tensor, nn

from eegadapt_cli.backbones.registry import HEADS, MODELS
from eegadapt_cli.names import resolve


def build_head(model: str, head: str, feature_shape: Sequence[int], n_classes: int) -> nn.Module:
    """Return a new head that maps (batch, *feature_shape) to (batch, n_classes)."""
    code = import_module(MODELS[model].module)
    head = resolve("head", head, HEADS)
    if head == "own" and hasattr(code, "Head"):
        return code.Head(tuple(feature_shape), n_classes)
    if head in ("own", "linear"):
        return nn.Sequential(nn.Flatten(), nn.Linear(math.prod(feature_shape), n_classes))
    axis = MODELS[model].feature_axis
    if head == "pooled":
        return PooledHead(tuple(feature_shape), n_classes, axis)
    return nn.Sequential(
        MeanOverTokens(axis),
        nn.Linear(feature_shape[axis], 256),
        nn.GELU(),
        nn.Dropout(0.1),
        nn.Linear(256, n_classes),
    )


class PooledHead(nn.Sequential):
    """The mean over a window's tokens, then a linear layer."""

    def __init__(self, feature_shape: tuple[int, ...], n_classes: int, axis: int = -1) -> None:
        super().__init__(MeanOverTokens(axis), nn.Linear(feature_shape[axis], n_classes))


class MeanOverTokens(nn.Module):
    """Averages a window's features over every axis but `axis`."""

    def __init__(self, axis: int) -> None:
        super().__init__()
        self.axis = axis if axis < 0 else axis + 1

    def forward(self, features: Tensor) -> Tensor:
        tokens = features.movedim(self.axis, -1).unsqueeze(1).flatten(1, -2)
        return tokens.mean(1)


class MaxNormLinear(nn.Linear):
    """A linear layer whose rows are shortened to `max_norm` where they are longer."""

    def __init__(self, n_in: int, n_out: int, max_norm: float) -> None:
        super().__init__(n_in, n_out)
        self.max_norm = max_norm

    def forward(self, x: Tensor) -> Tensor:
        lengths = self.weight.square().sum(1).clamp(min=self.max_norm**2).sqrt()
        return nn.functional.linear(x, self.weight) * (self.max_norm / lengths) + self.bias
