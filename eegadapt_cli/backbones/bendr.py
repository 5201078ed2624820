"""BENDR's convolutional encoder (Kostas et al., 2021), without its contextualizer."""

import torch
from torch import Tensor, nn

from eegadapt_cli.backbones.blocks import through
from eegadapt_cli.backbones.checkpoints import Layout
from eegadapt_cli.backbones.inputs import Input
from eegadapt_cli.backbones.strided import StridedConvolution

WIDTH = 512
FEATURE_AXIS = 0

LAYOUT = Layout(
    renames={
        r"^(\d)\.conv": r"encoder.encoder.Encoder_\1.0",
        r"^(\d)\.norm": r"encoder.encoder.Encoder_\1.2",
    },
    ignored=(r"contextualizer\.", r"final_layer\."),
    editions={
        r"^(encoder|contextualizer)_state_dict": r"\1",
        r"^encoder\.Encoder_": "encoder.encoder.Encoder_",  # the authors' encoder.pt
    },
)


class Encoder(nn.Sequential):
    """The encoder: (batch, 20, times) -> (batch, 512, times / 96). The scaling adds row 20."""

    def __init__(self, given: Input) -> None:
        super().__init__(_Stage(20, stride=3), *(_Stage(WIDTH, stride=2) for _ in range(5)))

    def lower(self, x: Tensor, depth: int) -> Tensor:
        return through([*self][:depth], x)

    def upper(self, x: Tensor, depth: int) -> Tensor:
        return through(self.above(depth), x)

    def above(self, depth: int) -> list[nn.Module]:
        return [*self][depth:]


class _Stage(nn.Module):
    def __init__(self, n_in: int, stride: int) -> None:
        super().__init__()
        self.conv = StridedConvolution(n_in, WIDTH, 3, stride, padding=1)
        self.dropout = nn.Dropout1d(0.1)
        self.norm = nn.GroupNorm(WIDTH // 2, WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.gelu(self.norm(self.dropout(self.conv(x))))


class Head(nn.Module):
    """The means of four equal parts of the time axis, then a weight-normalised linear layer."""

    def __init__(self, feature_shape: tuple[int, ...], n_classes: int) -> None:
        super().__init__()
        self.linear = nn.Linear(4 * WIDTH, n_classes)
        # One length per input feature, as braindecode normalises it.
        self.length = nn.Parameter(self.linear.weight.detach().norm(dim=0))

    def forward(self, features: Tensor) -> Tensor:
        steps = torch.arange(features.shape[-1], device=features.device)
        size, longer = divmod(features.shape[-1], 4)
        part = torch.maximum(steps // (size + 1), (steps - longer) // size)
        members = (part == torch.arange(4, device=features.device)[:, None]).to(features.dtype)
        direction = self.linear.weight
        weight = direction * (self.length * direction.square().sum(0).rsqrt())
        # Spreading the weights over the steps is far quicker than pooling every window.
        spread = weight.unflatten(1, (4, WIDTH)).mT @ (members / members.sum(1, keepdim=True))
        return nn.functional.linear(features.flatten(1), spread.flatten(1), self.linear.bias)
