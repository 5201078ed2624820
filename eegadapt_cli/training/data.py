"""What a model learns from: windows, split, task and matrices. This does not import torch."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from eegadapt_cli.adapters.adaptation import Adaptation, rounded
from eegadapt_cli.adapters.fitted import FittedAdapter
from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.cache.entries import Cache
from eegadapt_cli.evaluation.splitters import Split
from eegadapt_cli.evaluation.task import Task, task_for
from eegadapt_cli.identity import digest
from eegadapt_cli.model.code_version import code_version
from eegadapt_cli.model.config import ModelConfig
from eegadapt_cli.montage.cap import Cap
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.training.config import DEFAULT_BATCH_SIZE, TrainingConfig
from eegadapt_cli.training.regimes import REGIMES
from eegadapt_cli.windows import Windows


@dataclass(frozen=True)
class TrainingData:
    """What all seeds share. Everything that is fitted here sees the training rows alone."""

    config: TrainingConfig
    windows: Windows
    split: Split
    preprocessing: Preprocessing  # how the windows were made, to make new ones alike
    default_batch_size: int = DEFAULT_BATCH_SIZE
    cache: Path | None = None  # where to keep matrices and features, if anywhere

    @property
    def batch_size(self) -> int:
        return self.config.batch_size or self.default_batch_size

    @cached_property
    def task(self) -> Task:
        return task_for(self.windows.table["target"].iloc[self.split.train])

    @cached_property
    def targets(self) -> np.ndarray:
        """Each row's target, as the task encodes it."""
        return self.task.encode(self.windows.table["target"])

    @cached_property
    def weights(self) -> np.ndarray:
        """Each row's weight in the loss."""
        balanced = self.config.class_weight == "balanced"
        return self.task.weights(self.targets, self.split.train, balanced)

    @cached_property
    def adapter(self) -> FittedAdapter:
        recipe, backbone, caps = self.config.recipe, MODELS[self.config.model], self._training_caps
        return FittedAdapter.fit(recipe, backbone, caps, self.windows, self.split.train)

    @cached_property
    def adaptation(self) -> Adaptation:
        if self.cache is None:
            return self.adapter.adapt(self.windows)
        version = code_version(self.config.model, self.config.adapter)
        return self.adapter.adapt(self.windows, cache=(Cache(self.cache, "matrices"), version))

    @cached_property
    def model_config(self) -> ModelConfig:
        config, windows = self.config, self.windows
        headless = ModelConfig.for_features(
            config.model,
            config.scaling,
            self.preprocessing,
            windows,
            self.adapter,
            self._training_caps,
        )
        targets = windows.table["target"]
        by_subject = targets.groupby(windows.table["subject"], dropna=False)
        return headless.model_copy(
            update={
                "task": self.task,
                "head": "linear" if REGIMES[config.regime].solver else config.head,
                "labels_per_subject": bool(by_subject.nunique().max() == 1),
                "labels_per_file": bool(
                    targets.groupby(windows.recording_index).nunique().max() == 1
                ),
            }
        )

    @property
    def target_id(self) -> object:
        """What the encoder is told about its channels."""
        target = self.adapter.target
        return target if MODELS[self.config.model].needs_positions else target.names

    def input_id(self) -> str:
        """Return a hash that two adapters share if they give the model the same cached input."""
        made, spread = self.adaptation, self.adapter.builder.initial_spread()
        parts = [rounded(made.matrices)[made.group]]
        if made.basis is not None and made.layer is not None and spread is not None:
            parts += [rounded(made.basis)[made.group], made.layer[made.group], rounded(spread)]
        return digest([each.data.key for each in self.windows.recordings], self.target_id, parts)

    @property
    def _training_caps(self) -> list[Cap]:
        trained = np.unique(self.windows.recording_index[self.split.train])
        return [self.windows.recordings[index].cap for index in trained]
