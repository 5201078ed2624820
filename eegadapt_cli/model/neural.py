"""A trained network: a torch module that takes any cap."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from eegadapt_cli.adapters.fitted import FittedAdapter
from eegadapt_cli.backbones.checkpoints import State
from eegadapt_cli.backbones.description import Tuning
from eegadapt_cli.cache.spool import Table, stacked
from eegadapt_cli.hardware import device_named, exact_device
from eegadapt_cli.model.card import ModelCard
from eegadapt_cli.model.confidence import Confidence
from eegadapt_cli.model.config import ModelConfig
from eegadapt_cli.model.familiar import Familiar
from eegadapt_cli.model.fingerprint import fingerprint
from eegadapt_cli.model.model import Model
from eegadapt_cli.model.network import pooled
from eegadapt_cli.model.portable import Carry, Readout, Routed
from eegadapt_cli.model.trained import TrainedModel
from eegadapt_cli.prefixes import strip_prefix
from eegadapt_cli.windows import Windows


def tensors(arrays: Mapping[str, np.ndarray]) -> State:
    return {name: torch.from_numpy(value) for name, value in arrays.items()}


class NeuralModel(Model, TrainedModel):
    """A `TrainedModel` of an encoder and a head."""

    def __init__(
        self,
        config: ModelConfig,
        adapter: FittedAdapter,
        pretrained: State | None,
        trained: State,
        tuning: Tuning,
        card: ModelCard,
        carry: Carry | None = None,
        familiar: Familiar | None = None,
    ) -> None:
        Model.__init__(self, config, adapter, pretrained, trained, tuning)
        TrainedModel.__init__(self, config, adapter, card, carry, familiar)
        self._as_tested = fingerprint(self)

    @property
    def width(self) -> int:
        return self.example_features.numel()

    def on(self, device: str) -> Self:
        return self.to(device_named(device))

    def spatial(self, windows: Windows, calibration: Windows | None = None) -> list[np.ndarray]:
        if self.delta is None:
            return super().spatial(windows, calibration)
        return [matrix.detach().cpu().numpy() for matrix in self.matrices(windows, calibration)]

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: value.cpu().numpy() for name, value in self.weights().items()}

    def example(self) -> np.ndarray:
        was_training = self.training
        self.__dict__.pop("example_features", None)
        features = self.eval().example_features.numpy()
        self.train(was_training)
        return features

    def is_changed(self) -> bool:
        return not torch.equal(fingerprint(self), self._as_tested)

    def layers(self, readout: Readout) -> tuple[nn.Module, Confidence]:
        """Return a readout's head, and what calibrates it."""
        if readout.arrays is None:
            return self.head, self.confidence
        state = tensors(readout.arrays)
        head = self.head_with(state, self.config.model_copy(update={"head": "linear"}))
        return head, Confidence(strip_prefix("confidence", state)).to(self.anchor.device)

    def encoded(self, windows: Windows, matrices: list[np.ndarray]) -> Iterator[tuple[int, Tensor]]:
        """Yield the `features` behind these `spatial` matrices."""
        return self.features(windows, [torch.as_tensor(each).to(self.anchor) for each in matrices])

    def feature_table(self, windows: Windows, matrices: list[np.ndarray]) -> Table:
        batches = self.encoded(windows, matrices)
        return stacked((batch.cpu().numpy() for _, batch in batches), len(windows))

    def embedded(self, routed: Routed, pool: str) -> np.ndarray:
        batches = self.encoded(routed.windows, routed.matrices)
        return np.concatenate([self.pooled(batch, pool) for _, batch in batches])

    @torch.no_grad()
    def outputs(self, routed: Routed) -> tuple[np.ndarray, list[bool | None]]:
        layers = {each: self._exact(each) for each in dict.fromkeys(routed.readouts)}
        outputs = []
        means: list[list[Tensor]] = [[] for _ in routed.readouts]
        for index, batch in self.encoded(routed.windows, routed.matrices):
            head, confidence = layers[routed.readouts[index]]
            outputs.append(confidence(head(batch)).cpu())
            means[index].append(pooled(self.config.model, batch))
        pairs = zip(routed.readouts, means, strict=True)
        far = [layers[readout][1].is_far(torch.cat(own)) for readout, own in pairs]
        return self.task.decode(torch.cat(outputs).numpy()), far

    @torch.no_grad()
    def values_of_seeds(
        self, routed: Routed, states: Sequence[Mapping[str, np.ndarray]]
    ) -> np.ndarray:
        """Return (seeds, windows, outputs) for other seeds' heads on this frozen encoder."""
        trained = [
            nn.Sequential(self.head_with(state), Confidence(strip_prefix("confidence", state)))
            for state in map(tensors, states)
        ]
        heads = {
            each: [nn.Sequential(*self.layers(each))] * len(states) if each.carried else trained
            for each in dict.fromkeys(routed.readouts)
        }
        outputs = [
            torch.stack([head.to(batch.device)(batch) for head in heads[routed.readouts[index]]])
            for index, batch in self.encoded(routed.windows, routed.matrices)
        ]
        return self.task.decode(torch.cat(outputs, 1).cpu().numpy())

    def _exact(self, readout: Readout) -> tuple[Callable[[Tensor], Tensor], Confidence]:
        """In float32, a wide linear head's rounding would depend on the batch's other windows."""
        if readout.carried:
            state = tensors(readout.arrays or {})
            linear = strip_prefix("head", state)
            confidence = Confidence(strip_prefix("confidence", state)).to(self.anchor.device)
        else:
            linear, confidence = dict(self.head.named_parameters()), self.confidence
            if self.config.head != "linear" or linear.keys() != {"1.weight", "1.bias"}:
                return self.head, confidence
        exact = exact_device(self.anchor.device)
        weight, bias = (linear[name].to(exact).double() for name in ("1.weight", "1.bias"))

        def head(x: Tensor) -> Tensor:
            logits = nn.functional.linear(x.flatten(1).to(exact).double(), weight, bias)
            return logits.float().to(x.device)

        return head, confidence
