"""What the training loop trains: heads on cached features, or one seed's whole network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from eegadapt_cli.cache.rows import Rows
from eegadapt_cli.training.ensemble import Heads
from eegadapt_cli.model.network import FORWARD_BATCH, Body, Mixer, prefixed

Embed = Callable[[Tensor], Tensor]  # row indices to their features


def reader(rows: Rows, device: torch.device) -> Embed:
    """Return a function that takes rows to the device, where they stay if they fit the budget."""
    if rows.held is None:
        return lambda index: torch.from_numpy(rows.take(index.cpu().numpy())).to(device)
    held = torch.from_numpy(rows.held).to(device)
    return lambda index: held.index_select(0, index)


@dataclass
class Learner:
    """Heads on top of `embed`. With a body, `embed` runs through it and there is one seed."""

    heads: Heads
    embed: Embed
    device: torch.device
    mixer: Mixer | None = None
    body: Body | None = None

    def parameters(self) -> list[Tensor]:
        modules = [module for module in (self.mixer, self.body) if module is not None]
        own = [p for module in modules for p in module.parameters() if p.requires_grad]
        return [*self.heads.parameters.values(), *own]

    def state(self) -> dict[str, Tensor]:
        """Return all that training changes, sharing its memory, with a first axis of seeds."""
        state: dict[str, Tensor] = {}
        if self.mixer is not None and self.body is not None:
            state |= prefixed("mixer", self.mixer.state_dict())
            state |= prefixed("encoder", self.body.trained_state())
        stacked = {name: value.detach() for name, value in self.heads.parameters.items()}
        return prefixed("head", stacked) | {name: value[None] for name, value in state.items()}

    def load(self, state: dict[str, Tensor]) -> None:
        for name, value in self.state().items():
            value.copy_(state[name])

    def set_training(self, mode: bool) -> None:
        if self.body is not None:
            self.body.train(mode)

    def train_logits(self, rows: Tensor, generators: Sequence[torch.Generator]) -> Tensor:
        """Return logits (seeds, batch, classes) for each seed's own rows (seeds, batch)."""
        features = self.embed(rows.flatten()).unflatten(0, rows.shape)
        return self.heads.train_logits(features, generators)

    @torch.no_grad()
    def logits(self, rows: np.ndarray) -> Tensor:
        """Return logits (seeds, rows, classes) in eval mode, on the CPU."""
        self.set_training(False)
        batches = torch.as_tensor(rows, device=self.device).split(FORWARD_BATCH)
        return torch.cat([self.heads.logits(self.embed(batch)) for batch in batches], 1).cpu()
