"""What the training loop trains: heads on cached features, or one seed's whole network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from eegadapt_cli.backbones.packing import FixedWeights
from eegadapt_cli.cache.rows import Rows
from eegadapt_cli.hardware import free_memory
from eegadapt_cli.model.batching import BatchSize
from eegadapt_cli.model.network import FeatureExtractor, SpatialFilter
from eegadapt_cli.prefixes import add_prefix
from eegadapt_cli.training.ensemble import Heads

Read = Callable[[Tensor], Tensor]  # row indices to their windows, activations or features
Encode = Callable[[Tensor, Tensor], Tensor]  # what was read, and its row indices, to features


def reader(rows: Rows, device: torch.device) -> Read:
    """Return a function that takes rows to the device, where they stay if they leave room."""
    if rows.held is None or (device.type != "cpu" and rows.held.nbytes > free_memory(device) / 4):
        return lambda index: torch.from_numpy(rows.take(index.cpu().numpy())).to(device)
    held = torch.from_numpy(rows.held).to(device)
    return lambda index: held.index_select(0, index)


def as_read(features: Tensor, rows: Tensor) -> Tensor:
    return features


@dataclass
class Learner:
    """Heads on top of `encode`, which runs through an extractor or its top if there is one."""

    heads: Heads
    read: Read
    encode: Encode
    device: torch.device
    batch_size: BatchSize  # how many rows are taken at once without gradients
    spatial: SpatialFilter | None = None
    extractor: FeatureExtractor | None = None

    def parameters(self) -> list[Tensor]:
        modules = [module for module in (self.spatial, self.extractor) if module is not None]
        own = [p for module in modules for p in module.parameters() if p.requires_grad]
        return [*self.heads.parameters.values(), *own]

    def fixed_weights(self, *, training: bool) -> FixedWeights:
        """Return the encoder's weights that stay as they are, in training or outside it."""
        weights = self.extractor.parameters() if self.extractor else ()
        return FixedWeights(each for each in weights if not (training and each.requires_grad))

    def state(self) -> dict[str, Tensor]:
        """Return all that training changes, sharing its memory, with a first axis of seeds."""
        state: dict[str, Tensor] = {}
        if self.spatial is not None and self.extractor is not None:
            state |= add_prefix("filter", self.spatial.state_dict())
            state |= add_prefix("encoder", self.extractor.trained_state())
        stacked = {name: value.detach() for name, value in self.heads.parameters.items()}
        return add_prefix("head", stacked) | {name: value[None] for name, value in state.items()}

    def load(self, state: dict[str, Tensor]) -> None:
        for name, value in self.state().items():
            value.copy_(state[name])

    def set_training(self, mode: bool) -> None:
        if self.extractor is not None:
            self.extractor.train(mode)

    def embed(self, rows: Tensor) -> Tensor:
        return self.encode(self.read(rows), rows)

    def train_outputs(self, read: Tensor, rows: Tensor, masks: Sequence[Tensor]) -> Tensor:
        """Return outputs (seeds, batch, outputs) for each seed's own rows (seeds, batch)."""
        features = self.encode(read, rows.flatten()).unflatten(0, rows.shape)
        return self.heads.train_outputs(features, masks)

    @torch.no_grad()
    def outputs(self, rows: np.ndarray) -> Tensor:
        """Return outputs (seeds, rows, outputs) in eval mode, on the CPU."""
        self.set_training(False)
        outputs = self.batch_size.map(
            lambda batch: self.heads.outputs(self.embed(batch)),
            torch.as_tensor(rows, device=self.device),
        )
        with self.fixed_weights(training=False).packed():
            return torch.cat(list(outputs), 1).cpu()
