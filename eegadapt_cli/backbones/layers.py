"""Layers that the encoders share."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

Linear = nn.Linear


class Dropout(nn.Module):
    def __init__(self, p: float) -> None:
        super().__init__()
        self.p = p

    def forward(self, x: Tensor) -> Tensor:
        return F.dropout(x, self.p, self.training)


class Attention(nn.Module):
    """Multi-head self-attention over (batch, tokens, width)."""

    def __init__(self, width: int, heads: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = Linear(width, 3 * width)
        self.dropout = Dropout(dropout)
        self.proj = Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        y = self.dropout((q @ k.mT * q.shape[-1] ** -0.5).softmax(-1)) @ v
        return self.proj(y.transpose(1, 2).flatten(2))


def patch_convolutions(planes: int, groups: int, kernel: int, stride: int) -> nn.Module:
    layers: list[nn.Module] = []
    for n_in, size, step in (1, kernel, stride), (planes, 3, 1), (planes, 3, 1):
        conv = nn.Conv2d(n_in, planes, (1, size), (1, step), (0, size // 2))
        layers += [conv, nn.GroupNorm(groups, planes), nn.GELU()]
    return nn.Sequential(*layers)
