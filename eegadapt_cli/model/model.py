"""The one assembly of adapter, scaling, encoder and head."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from eegadapt_cli.adapters.fitted import FittedAdapter
from eegadapt_cli.backbones.checkpoints import State
from eegadapt_cli.backbones.description import Tuning
from eegadapt_cli.backbones.registry import POOLS
from eegadapt_cli.errors import EegadaptError, UsageError, listed
from eegadapt_cli.model.confidence import Confidence
from eegadapt_cli.model.config import ModelConfig
from eegadapt_cli.model.network import (
    FeatureExtractor,
    SpatialFilter,
    adapted,
    batches,
    new_head,
    pooled,
)
from eegadapt_cli.model.prefetch import blocks_ahead
from eegadapt_cli.montage.cap import Cap
from eegadapt_cli.names import resolve
from eegadapt_cli.prefixes import add_prefix, strip_prefix
from eegadapt_cli.progress import track
from eegadapt_cli.windows import Windows


class Model(nn.Module):
    """Takes `Windows` to features, and with a head to predictions.

    `trained` holds what training changed, as `head.*`, `confidence.*`, `scaling.*`,
    `filter.delta` and `encoder.*`. Without it, there is no head, the scaling is not fitted yet,
    and the encoder shares the memory of `pretrained`.
    """

    anchor: Tensor

    def __init__(
        self,
        config: ModelConfig,
        adapter: FittedAdapter,
        pretrained: State | None,
        trained: State | None = None,
        tuning: Tuning = "frozen",
    ) -> None:
        super().__init__()
        self.config, self.adapter = config, adapter
        with torch.random.fork_rng(devices=[]):
            self.extractor = FeatureExtractor(config, pretrained, share=trained is None)
            if trained is not None:
                self.extractor.scaling.load_state_dict(strip_prefix("scaling", trained))
                self.extractor.load_tuned(tuning, strip_prefix("encoder", trained))
        delta = (trained or {}).get("filter.delta")
        self.delta = None if delta is None else nn.Parameter(delta.to("cpu", copy=True))
        self.register_buffer("anchor", torch.zeros(0), persistent=False)  # tells the device
        self.head = nn.Identity() if trained is None else self.head_with(trained)
        self.confidence = Confidence(strip_prefix("confidence", trained or {}))
        self.requires_grad_(False).eval()

    @classmethod
    def for_features(
        cls, config: ModelConfig, adapter: FittedAdapter, pretrained: State | None, windows: Windows
    ) -> Self:
        """Return a model without a head. A scaling that must be fitted is fitted on `windows`."""
        model = cls(config, adapter, pretrained)
        if model.extractor.scaling.needs_fit:
            pairs = zip(windows.recordings, model.matrices(windows), strict=True)
            with track("Fitting the scaling"):
                model.extractor.scaling.fit(
                    adapted(batch, matrix, config.n_times)
                    for recording, matrix in pairs
                    for batch in batches(recording.data.blocks(), matrix)
                )
        return model

    @cached_property
    @torch.no_grad()
    def example_features(self) -> Tensor:
        """The features of one fixed window. They give the head its shape, and show an edit."""
        size = len(self.config.target.channels)
        window = torch.tensor(self.config.example_window()).to(self.anchor)
        return self.extractor(window, torch.eye(size).to(self.anchor)).cpu()

    def head_with(self, trained: State, config: ModelConfig | None = None) -> nn.Module:
        """Return a head with these trained weights, which may be another seed's or another kind."""
        shape = tuple(self.example_features.shape[1:])
        with torch.random.fork_rng(devices=[]):
            head = new_head(config or self.config, shape)
        head.load_state_dict(strip_prefix("head", trained))
        return head.requires_grad_(False).to(self.anchor.device)

    def weights(self) -> State:
        """Return every tensor, under the names that `trained` has."""
        state = self.extractor.state_dict() | add_prefix("head", self.head.state_dict())
        state |= add_prefix("confidence", self.confidence.state_dict())
        if self.delta is not None:
            state["filter.delta"] = self.delta.detach()
        return state

    def matrices(self, windows: Windows, calibration: Windows | None = None) -> list[Tensor]:
        """Return each recording's matrix (targets, channels)."""
        spatial = SpatialFilter(self.adapter.adapt(windows, calibration), self.delta)
        spatial.to(self.anchor.device)
        return [spatial.matrix(index) for index in range(len(windows.recordings))]

    def cap_matrix(self, cap: Cap) -> Tensor:
        """Return the matrix that serves everyone with this cap."""
        if self.adapter.varies(cap):
            raise UsageError(
                "This model has a matrix for each person or recording. Give that "
                "matrix as the second argument, or call predict()."
            )
        return self.matrices(Windows.of_caps([cap], self.config.sfreq))[0]

    def forward(self, windows: Tensor, matrix: Tensor | None = None) -> Tensor:
        """Map preprocessed windows to logits, or to a standardised number.

        Parameters
        ----------
        windows : Tensor of shape (batch, channels, times)
            Filtered and resampled windows in volts, with the training cap's channels in order.
        matrix : Tensor of shape (targets, channels), optional
            The spatial filter of a person.

        Returns
        -------
        Tensor of shape (batch, outputs)
        """
        if matrix is None:
            if windows.shape[1] != len(self.config.cap.channels):
                raise UsageError(
                    f"The windows have {windows.shape[1]} channels. Give those of training, in "
                    f"this order: {listed(self.config.cap.names, 300)}. predict() takes any cap."
                )
            matrix = self.cap_matrix(self.config.cap)
        return self.confidence(self.head(self.extractor(windows, matrix)))

    def features(self, windows: Windows, matrices: list[Tensor]) -> Iterator[tuple[int, Tensor]]:
        """Yield all windows' features in order, a batch at a time, with its recording's index."""
        with track("Encoding", len(windows)) as advance:
            blocks = blocks_ahead(windows)
            for index, batch in self.extractor.features(blocks, matrices, len(windows)):
                if not all(map(math.isfinite, torch.stack(batch.aminmax()).tolist())):
                    raise EegadaptError(
                        f"The model's output for {windows.recordings[index].name} is not "
                        "finite. Check the recording with `eegadapt inspect`."
                    )
                yield index, batch
                advance(len(batch))

    def vectors(
        self, windows: Windows, matrices: list[Tensor], pool: str = "none"
    ) -> Iterator[np.ndarray]:
        """Yield the `pooled` features of all windows in order."""
        for _, batch in self.features(windows, matrices):
            yield self.pooled(batch, pool)

    def pooled(self, features: Tensor, pool: str) -> np.ndarray:
        """Return (batch, features): all of them, or their mean over the tokens."""
        if resolve("pool", pool, POOLS) == "mean":
            features = pooled(self.config.model, features)
        return features.flatten(1).cpu().numpy()
