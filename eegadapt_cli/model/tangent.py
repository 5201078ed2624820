"""A trained `tangent` model. This module does not import torch."""

from collections.abc import Iterator, Mapping
from typing import Self

import numpy as np

from eegadapt_cli.adapters.fitted import FittedAdapter
from eegadapt_cli.backbones.registry import POOLS
from eegadapt_cli.cache.spool import Table, stacked
from eegadapt_cli.conventional.tangent_space import SHRINKAGES, covariances, vectors
from eegadapt_cli.model.card import ModelCard
from eegadapt_cli.model.config import ModelConfig
from eegadapt_cli.model.familiar import Familiar
from eegadapt_cli.model.feature_range import is_far
from eegadapt_cli.model.portable import Carry, Routed
from eegadapt_cli.model.trained import TrainedModel
from eegadapt_cli.names import resolve
from eegadapt_cli.prefixes import strip_prefix
from eegadapt_cli.progress import track
from eegadapt_cli.windows import Windows

_AT_ONCE = 32  # windows, which are held in float64


class TangentModel(TrainedModel):
    """`state` holds `scaling.whitening`, `head.*` and `confidence.*`."""

    def __init__(
        self,
        config: ModelConfig,
        adapter: FittedAdapter,
        state: Mapping[str, np.ndarray],
        card: ModelCard,
        carry: Carry | None = None,
        familiar: Familiar | None = None,
    ) -> None:
        super().__init__(config, adapter, card, carry, familiar)
        self.state = dict(state)

    @property
    def width(self) -> int:
        return self.state["head.1.weight"].shape[1]

    def on(self, device: str) -> Self:
        return self

    def arrays(self) -> dict[str, np.ndarray]:
        return self.state

    def example(self) -> np.ndarray:
        return self._vectors(self.config.example_window().astype(np.float32))

    def encoded(
        self, windows: Windows, matrices: list[np.ndarray]
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Yield all windows' features in order, a batch at a time, with its recording's index."""
        with track("Tangent vectors", len(windows)) as advance:
            for index, recording in enumerate(windows.recordings):
                for block in recording.adapted(matrices[index]):
                    for at in range(0, len(block), _AT_ONCE):
                        yield index, self._vectors(block[at : at + _AT_ONCE])
                    advance(len(block))

    def features(self, windows: Windows, matrices: list[np.ndarray]) -> np.ndarray:
        """Return (windows, features)."""
        return np.concatenate([batch for _, batch in self.encoded(windows, matrices)])

    def feature_table(self, windows: Windows, matrices: list[np.ndarray]) -> Table:
        return stacked((batch for _, batch in self.encoded(windows, matrices)), len(windows))

    def embedded(self, routed: Routed, pool: str) -> np.ndarray:
        resolve("pool", pool, POOLS)  # a window has one token
        return self.features(routed.windows, routed.matrices)

    def outputs(self, routed: Routed) -> tuple[np.ndarray, list[bool | None]]:
        outputs, far = [], []
        for recording, matrix, readout in zip(
            routed.windows.recordings, routed.matrices, routed.readouts, strict=True
        ):
            state = readout.arrays or self.state
            known, weight = strip_prefix("confidence", state), state["head.1.weight"].astype(float)
            features = self.features(routed.windows.with_recordings([recording]), [matrix])
            for at in range(0, len(features), _AT_ONCE):
                logits = features[at : at + _AT_ONCE] @ weight.T + state["head.1.bias"]
                outputs.append(logits.astype(np.float32) * known.get("sharpness", 1))
            far.append(is_far(features, known))
        return self.task.decode(np.concatenate(outputs)), far

    def _vectors(self, block: np.ndarray) -> np.ndarray:
        matrices = covariances(block[..., : self.config.n_times], SHRINKAGES[self.config.scaling])
        return vectors(matrices, self.state["scaling.whitening"])
