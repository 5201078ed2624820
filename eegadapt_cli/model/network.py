"""The layers of a model: spatial filter, scaling and encoder, and head."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from eegadapt_cli.adapters.adaptation import Adaptation
from eegadapt_cli.backbones.blocks import InBlocks
from eegadapt_cli.backbones.checkpoints import State
from eegadapt_cli.backbones.description import Tuning
from eegadapt_cli.backbones.heads import MeanOverTokens, build_head
from eegadapt_cli.backbones.lengths import cut
from eegadapt_cli.backbones.loading import build_encoder
from eegadapt_cli.backbones.packing import FixedWeights
from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.backbones.scaling import build_scaling
from eegadapt_cli.errors import EegadaptError
from eegadapt_cli.evaluation.task import Regression
from eegadapt_cli.hardware import full_precision
from eegadapt_cli.model.batching import FORWARD_BATCH, BatchSize, cpu_batch
from eegadapt_cli.model.code_version import is_plug_in
from eegadapt_cli.model.config import ModelConfig
from eegadapt_cli.model.threads import side_by_side


class SpatialFilter(nn.Module):
    """Each group's matrix: the adapter's own plus, if it learns, `delta` times its basis."""

    fixed: Tensor
    basis: Tensor
    layer: Tensor

    def __init__(self, adaptation: Adaptation, delta: nn.Parameter | None) -> None:
        super().__init__()
        self.adaptation, self.delta = adaptation, delta
        self.register_buffer("fixed", torch.tensor(adaptation.matrices).float(), persistent=False)
        if delta is not None:
            self.register_buffer("basis", torch.tensor(adaptation.basis).float(), persistent=False)
            self.register_buffer("layer", torch.tensor(adaptation.layer), persistent=False)

    def forward(self, groups: Tensor) -> Tensor:
        if self.delta is None:
            return self.fixed[groups]
        # index_select has a backward pass that adds in a fixed order; plain indexing does not.
        delta = self.delta.index_select(0, self.layer[groups])
        return self.fixed[groups] + delta @ self.basis[groups]

    def matrix(self, recording: int) -> Tensor:
        """Return one recording's matrix (targets, channels), without its padding."""
        group = int(self.adaptation.group[recording])
        _, cap = self.adaptation.groups[group]
        return self(torch.tensor([group], device=self.fixed.device))[0, :, : len(cap.channels)]


def draw_delta(spread: np.ndarray, generator: torch.Generator | None = None) -> nn.Parameter:
    """Return the start of a learned layer, with these standard deviations."""
    noise = torch.randn(spread.shape, generator=generator)
    return nn.Parameter((noise * torch.tensor(spread)).float())


class FeatureExtractor(nn.Module):
    """Maps windows in volts, through their matrix, to features. It starts frozen, in eval mode."""

    def __init__(self, config: ModelConfig, pretrained: State | None, share: bool = False) -> None:
        super().__init__()
        backbone, channels = MODELS[config.model], config.target.channels
        self.n_times, self.built_in = config.n_times, not is_plug_in(backbone.module)
        self.per_pass = backbone.windows_per_pass(len(channels), config.n_times)
        self._deterministic = backbone.deterministic
        self._pieces = backbone.pieces(config.n_times)
        self._depth = backbone.blocks - backbone.top_blocks  # of the cut, for the regime `top`
        self._top: list[nn.Module] = []  # the layers that are tuned, if not all are
        signal_seconds = len(channels) * config.n_times / backbone.sfreq
        self._window_size = signal_seconds * backbone.activation_bytes, len(channels)
        self._cpu_batch = cpu_batch(self._window_size[0], backbone.cpu_batch)
        self._batch_sizes: dict[torch.device, BatchSize] = {}
        placed = [channel.position for channel in channels if channel.position is not None]
        self.scaling = build_scaling(config.scaling, len(channels))
        self.encoder = build_encoder(
            config.model,
            n_times=config.n_times,
            channels=config.spelled or config.target.names,
            positions=np.array(placed) if len(placed) == len(channels) else None,
            state=pretrained,
            share=share,
        )
        self._tunable = [name for name, p in self.encoder.named_parameters() if p.requires_grad]
        self.encoder.requires_grad_(False)
        self.tuned = False
        self.bf16 = False
        self.eval()

    def tune(self, tuning: Tuning) -> None:
        """Make the encoder trainable in this way."""
        if tuning == "all":
            for name in self._tunable:
                self.encoder.get_parameter(name).requires_grad_(True)
        elif tuning == "top":
            self._top = list(self._blocks.above(self._depth))
            above = {p for layer in self._top for p in layer.parameters()}
            for parameter in map(self.encoder.get_parameter, self._tunable):
                parameter.requires_grad_(parameter in above)
        elif tuning != "frozen":
            from eegadapt_cli.backbones.lowrank import add_low_rank

            add_low_rank(self.encoder, dora=tuning == "dora")
        self.tuned = tuning != "frozen"
        self.train(self.training)

    def load_tuned(self, tuning: Tuning, state: State) -> None:
        """Take on a `trained_state`. The encoder ends as a plain one, without low-rank layers."""
        self.tune(tuning)
        own = self.encoder.state_dict()
        # Stored blocks count, wherever the encoder would be cut today.
        for name in state if tuning == "top" else self.trained_state():
            own[name].copy_(state[name])
        if tuning in ("lora", "dora"):
            from eegadapt_cli.backbones.lowrank import merge_low_rank

            merge_low_rank(self.encoder)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.encoder.train(mode and self.tuned and not self._top)
        for layer in self._top:
            layer.train(mode)
        return self

    def trained_state(self) -> State:
        """Return the encoder's tensors that training may change, sharing their memory."""
        if not self.tuned:
            return {}
        fixed = {name for name, p in self.encoder.named_parameters() if not p.requires_grad}
        if self._top:
            above = {buffer for layer in self._top for buffer in layer.buffers()}
            fixed |= {name for name, buffer in self.encoder.named_buffers() if buffer not in above}
        return {k: v for k, v in self.encoder.state_dict().items() if k not in fixed}

    def forward(self, windows: Tensor, matrix: Tensor) -> Tensor:
        return self._in_passes(self.encoder, self.scaling(adapted(windows, matrix, self.n_times)))

    def lower(self, windows: Tensor, matrix: Tensor) -> Tensor:
        """Return what enters the last blocks: (windows, pieces, ...)."""

        def layers(scaled: Tensor) -> Tensor:
            activations = self._blocks.lower(cut(scaled, self._pieces), self._depth)
            return activations.unflatten(0, (len(scaled), -1))

        return self._in_passes(layers, self.scaling(adapted(windows, matrix, self.n_times)))

    def upper(self, activations: Tensor) -> Tensor:
        """Return the features of what `lower` gave."""

        def layers(x: Tensor) -> Tensor:
            features = self._blocks.upper(x.flatten(0, 1), self._depth)
            return features.unflatten(0, x.shape[:2]).mean(1) if x.shape[1] > 1 else features

        return self._in_passes(layers, activations)

    @torch.no_grad()
    def check_cut(self, window: Tensor) -> None:
        """Refuse an encoder whose parts would train another network than the one that predicts."""
        matrix = torch.eye(window.shape[1]).to(window)
        whole, parts = self(window, matrix), self.upper(self.lower(window, matrix))
        if whole.shape != parts.shape or (whole - parts).norm() > 1e-3 * whole.norm():
            raise EegadaptError(
                "This encoder's `lower` and `upper` do not add up to its `forward`. "
                "Correct the plug-in, or use --regime sft."
            )

    @property
    def _blocks(self) -> InBlocks:
        if not isinstance(self.encoder, InBlocks):
            raise EegadaptError(
                "This model states its `blocks`, but its encoder lacks `lower`, `upper` or "
                "`above`. Correct the plug-in, or use --regime sft."
            )
        return self.encoder

    def _in_passes(self, layers: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        encode = partial(self._in_precision, layers)
        # Dropout and batch statistics depend on the whole batch, and an export is for any batch.
        random = self.training and self.tuned and not self._deterministic
        whole = random or torch.compiler.is_compiling()
        if whole or self.per_pass is None or len(x) <= self.per_pass:
            return encode(x)
        parts = x.split(self.per_pass)
        if not torch.is_grad_enabled():
            return torch.cat([encode(part) for part in parts])
        # No pass keeps its activations: the backward pass computes them again, one at a time.
        return torch.cat([checkpoint(encode, part, use_reentrant=False) for part in parts])

    def _in_precision(self, layers: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        if self.bf16:
            with torch.autocast(x.device.type, torch.bfloat16):
                return layers(x).float()
        with full_precision() if x.is_cuda else nullcontext():
            return layers(x)

    def batch_size(self, device: torch.device) -> BatchSize:
        """Return how many windows it takes at once there, without gradients."""
        if device not in self._batch_sizes:
            self._batch_sizes[device] = BatchSize.on(device, *self._window_size)
        return self._batch_sizes[device]

    def features(
        self,
        blocks: Iterable[tuple[int, np.ndarray]],
        matrices: Sequence[Tensor],
        n_windows: int,
        lower: bool = False,
    ) -> Iterator[tuple[int, Tensor]]:
        """Yield the features of windows, or their `lower`, in order and a batch at a time.

        Blocks and batches come with the index of their matrix. `n_windows` is the size of the job.
        """
        device, layers = matrices[0].device, self.lower if lower else self
        fitting = self.batch_size(device)
        size = self._cpu_batch if device.type == "cpu" else fitting.size
        weights = FixedWeights(self.encoder.parameters() if n_windows > 2 * size else ())

        @torch.no_grad()
        def encode(given: tuple[int, Tensor]) -> list[tuple[int, Tensor]]:
            index, batch = given
            with weights.packed():
                parts = fitting.map(lambda x: layers(x, matrices[index]), batch)
                return [(index, part) for part in parts]

        given = (
            (at, each) for at, block in blocks for each in batches([block], matrices[at], size)
        )
        # A plug-in may keep what it computes in its attributes, which threads would share.
        count = -(-n_windows // size) if device.type == "cpu" and self.built_in else 1
        with closing(side_by_side(encode, given, count)) as encoded:
            for parts in encoded:
                yield from parts


def adapted(windows: Tensor, matrix: Tensor, n_times: int) -> Tensor:
    """Return the model's channels and samples, in volts. `matrix` may have a batch axis."""
    return (matrix @ windows)[..., :n_times]


def batches(
    blocks: Iterable[np.ndarray], like: Tensor, size: int = FORWARD_BATCH
) -> Iterator[Tensor]:
    """Yield blocks of windows in batches of near-equal size, on the device of `like`."""
    for block in blocks:
        windows = torch.as_tensor(block, dtype=like.dtype, device=like.device)
        yield from windows.tensor_split(-(-len(block) // size))


def new_head(config: ModelConfig, feature_shape: tuple[int, ...]) -> nn.Module:
    """Return a head in eval mode, drawn from torch's global generator."""
    if config.task is None:
        return nn.Identity()
    head = build_head(config.model, config.head, feature_shape, config.task.n_outputs)
    if isinstance(config.task, Regression) and isinstance(head, nn.Sequential):
        # It starts at the mean. Training seldom removes a random start's error over wide features.
        for parameter in head[-1].parameters():
            nn.init.zeros_(parameter)
    return head.eval()


def pooled(model: str, features: Tensor) -> Tensor:
    """Return (batch, features): the mean over each window's tokens."""
    return MeanOverTokens(MODELS[model].feature_axis)(features)
