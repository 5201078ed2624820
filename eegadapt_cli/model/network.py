"""The network between a window and its features: M, the model's scaling, and the encoder."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from eegadapt_cli.adapters.adaptation import Adaptation
from eegadapt_cli.backbones.heads import build_head
from eegadapt_cli.backbones.loading import build_encoder
from eegadapt_cli.backbones.scaling import build_scaling
from eegadapt_cli.model.config import Blueprint
from eegadapt_cli.store.encoders import Start
from eegadapt_cli.training.regimes import Tuning

FORWARD_BATCH = 32


class Mixer(nn.Module):
    """Each group's matrix: the adapter's own plus, if it learns, `delta` times its basis."""

    fixed: Tensor
    basis: Tensor
    layer: Tensor

    def __init__(self, adaptation: Adaptation) -> None:
        super().__init__()
        self.register_buffer("fixed", torch.tensor(adaptation.matrices).float(), persistent=False)
        self.delta: nn.Parameter | None = None
        self._spread = adaptation.spread
        if self._spread is not None:
            self.register_buffer("basis", torch.tensor(adaptation.basis).float(), persistent=False)
            self.register_buffer("layer", torch.tensor(adaptation.layer), persistent=False)
            self.delta = nn.Parameter(torch.zeros(self._spread.shape))

    def draw(self) -> None:
        """Give the learned part its random start."""
        if self.delta is not None:
            self.delta.data.copy_(torch.randn(self.delta.shape) * torch.tensor(self._spread))

    def forward(self, groups: Tensor) -> Tensor:
        if self.delta is None:
            return self.fixed[groups]
        # index_select has a backward pass that adds in a fixed order; plain indexing does not.
        delta = self.delta.index_select(0, self.layer[groups])
        return self.fixed[groups] + delta @ self.basis[groups]

    @torch.no_grad()
    def matrix(self, group: int, n_sources: int) -> Tensor:
        """Return one group's matrix without its padding."""
        return self(torch.tensor([group], device=self.fixed.device))[0, :, :n_sources]


class Body(nn.Module):
    """Maps adapted windows in volts to features. The encoder starts frozen and in eval mode."""

    def __init__(self, blueprint: Blueprint, start: Start | None) -> None:
        super().__init__()
        self.blueprint = blueprint
        channels = blueprint.target.channels
        placed = [channel.position for channel in channels if channel.position is not None]
        self.scaling = build_scaling(blueprint.scaling, len(channels))
        self.encoder = build_encoder(
            blueprint.model,
            n_times=blueprint.n_times,
            channels=blueprint.target.names,
            positions=np.array(placed) if len(placed) == len(channels) else None,
            state=start.state if start else None,
        )
        self._tunable = [p for p in self.encoder.parameters() if p.requires_grad]
        self.encoder.requires_grad_(False)
        self.tuned = False
        self.bf16 = False
        self.eval()

    def tune(self, tuning: Tuning) -> None:
        """Make the encoder trainable in this way."""
        if tuning == "all":
            for parameter in self._tunable:
                parameter.requires_grad_(True)
        elif tuning != "frozen":
            from eegadapt_cli.backbones.lowrank import add_low_rank

            add_low_rank(self.encoder, dora=tuning == "dora")
        self.tuned = tuning != "frozen"
        self.train(self.training)

    def train(self, mode: bool = True) -> "Body":
        super().train(mode)
        self.encoder.train(mode and self.tuned)
        return self

    def trained_state(self) -> dict[str, Tensor]:
        """Return the encoder's tensors that training may change, sharing their memory."""
        if not self.tuned:
            return {}
        fixed = {name for name, p in self.encoder.named_parameters() if not p.requires_grad}
        return {k: v for k, v in self.encoder.state_dict().items() if k not in fixed}

    def crop(self, windows: Tensor) -> Tensor:
        return windows[..., : self.blueprint.n_times]

    def forward(self, windows: Tensor) -> Tensor:
        scaled = self.scaling(self.crop(windows))
        if not self.bf16:
            return self.encoder(scaled)
        with torch.autocast(windows.device.type, torch.bfloat16):
            return self.encoder(scaled).float()

    @torch.no_grad()
    def features(self, blocks: Iterable[np.ndarray], matrix: Tensor) -> Iterator[Tensor]:
        """Yield the features of one recording's windows, a batch at a time."""
        for block in blocks:
            windows = torch.as_tensor(block, dtype=matrix.dtype, device=matrix.device)
            for batch in windows.tensor_split(-(-len(block) // FORWARD_BATCH)):
                yield self(matrix @ batch)


def new_head(blueprint: Blueprint, feature_shape: tuple[int, ...]) -> nn.Module:
    """Return a head in eval mode, drawn from torch's global generator."""
    return build_head(blueprint.model, blueprint.head, feature_shape, len(blueprint.classes)).eval()


def prefixed(prefix: str, state: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{key}": value for key, value in state.items()}


def under(prefix: str, state: dict[str, Tensor]) -> dict[str, Tensor]:
    """The inverse of `prefixed`."""
    lead = f"{prefix}."
    return {key.removeprefix(lead): value for key, value in state.items() if key.startswith(lead)}
