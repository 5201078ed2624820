"""The first half of Neuro-GPT (Cui et al., 2024): a convolutional transformer on 2 s chunks."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from eegadapt_cli.backbones.attention import attend
from eegadapt_cli.backbones.blocks import through
from eegadapt_cli.backbones.checkpoints import Layout
from eegadapt_cli.backbones.inputs import Input
from eegadapt_cli.backbones.layers import Dropout, Linear, linear
from eegadapt_cli.backbones.transformer import Block, Mlp

CHUNK, STEP, KERNEL, WIDTH, TOKENS = 500, 450, 25, 40, 27

LAYOUT = Layout(
    renames={
        r"^temporal": "encoder.patch_embedding.shallownet.0",
        r"^spatial": "encoder.patch_embedding.shallownet.1",
        r"^batch_norm": "encoder.patch_embedding.shallownet.2",
        r"^projection": "encoder.patch_embedding.projection.0",
        r"^blocks\.(\d)\.norm1": r"encoder.transformer.\1.0.fn.0",
        r"^blocks\.(\d)\.attn": r"encoder.transformer.\1.0.fn.1",
        r"^blocks\.(\d)\.norm2": r"encoder.transformer.\1.1.fn.0",
        r"^blocks\.(\d)\.mlp\.fc1": r"encoder.transformer.\1.1.fn.1.0",
        r"^blocks\.(\d)\.mlp\.fc2": r"encoder.transformer.\1.1.fn.1.3",
    },
    ignored=(r"embedder\.", r"decoder\.", r"unembedder\."),
)


def chunk_starts(n_times: int) -> list[int]:
    """Return starts 450 samples apart, and a last one whose chunk ends with the window."""
    return [*range(0, n_times - CHUNK, STEP), n_times - CHUNK]


class Encoder(nn.Module):
    """The encoder: (batch, 22, times) -> (batch, chunks, 1080)."""

    pooling: Tensor

    def __init__(self, given: Input) -> None:
        super().__init__()
        self.temporal = nn.Conv2d(1, WIDTH, (1, KERNEL))
        self.spatial = nn.Conv2d(WIDTH, WIDTH, (22, 1))
        self.batch_norm = nn.BatchNorm1d(WIDTH)
        pooling = F.avg_pool1d(torch.eye(CHUNK - KERNEL + 1), 75, 15).T.contiguous()
        self.register_buffer("pooling", pooling, persistent=False)
        self.dropout = Dropout(0.5)
        self.projection = nn.Conv2d(WIDTH, WIDTH, 1)
        self.blocks = nn.Sequential(
            *(
                Block(WIDTH, _Attention(), Mlp(WIDTH, 4 * WIDTH, WIDTH, dropout=0.5), dropout=0.5)
                for _ in range(6)
            )
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.upper(self.lower(x, 0), 0)

    def lower(self, x: Tensor, depth: int) -> Tensor:
        starts = chunk_starts(x.shape[-1])
        # Overlapping chunks share their convolution, so it runs once over the window.
        x = F.conv1d(x, *self._folded_convolution())
        x = torch.stack([x[..., start : start + CHUNK - KERNEL + 1] for start in starts], 1)
        x = linear(F.elu(self.batch_norm(x.flatten(0, 1))), self.pooling)
        x = linear(self.dropout(x).mT, self.projection.weight.flatten(1), self.projection.bias)
        return through([*self.blocks][:depth], x).unflatten(0, (-1, len(starts)))

    def upper(self, x: Tensor, depth: int) -> Tensor:
        return through(self.above(depth), x.flatten(0, 1)).reshape(-1, x.shape[1], TOKENS * WIDTH)

    def above(self, depth: int) -> list[nn.Module]:
        return [*self.blocks][depth:]

    def _folded_convolution(self) -> tuple[Tensor, Tensor]:
        """Return the one convolution that equals the temporal one followed by the spatial one."""
        spatial = self.spatial.weight.squeeze(-1).mT
        assert self.temporal.bias is not None
        with torch.autocast(spatial.device.type, enabled=False):
            weight = spatial @ self.temporal.weight.flatten(1)
            return weight, linear(self.temporal.bias, spatial.sum(1), self.spatial.bias)


class _Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.queries, self.keys, self.values, self.projection = (
            Linear(WIDTH, WIDTH) for _ in range(4)
        )
        self.dropout = Dropout(0.5)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (
            layer(x).unflatten(-1, (10, -1)) for layer in (self.queries, self.keys, self.values)
        )
        # Scaled by the whole width, not by that of a head.
        return self.projection(attend(q, k, v, self.dropout, scale=WIDTH**-0.5))


class Head(nn.Sequential):
    """Neuro-GPT's three layers: 256, 32, classes."""

    def __init__(self, feature_shape: tuple[int, ...], n_classes: int) -> None:
        super().__init__(
            nn.Flatten(),
            nn.Linear(math.prod(feature_shape), 256),
            nn.ELU(),
            nn.Dropout(0.5),
            nn.Linear(256, 32),
            nn.ELU(),
            nn.Dropout(0.3),
            nn.Linear(32, n_classes),
        )
