"""The data side of a run: windows, split and matrices. This module does not import torch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eegadapt_cli.adapters.adaptation import Adaptation, adapt, dataset_signals
from eegadapt_cli.adapters.registry import Recipe
from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.datasets.record import Dataset
from eegadapt_cli.evaluation.splitters import fold_split
from eegadapt_cli.store.windows import window_entries
from eegadapt_cli.identity import digest
from eegadapt_cli.store.spec import RunSpec
from eegadapt_cli.cache.entries import Cache, Entry
from eegadapt_cli.store.workspace import Workspace
from eegadapt_cli.model.config import Blueprint
from eegadapt_cli.training.regimes import REGIMES


def recipe_of(spec: RunSpec) -> Recipe:
    return Recipe.parse(spec.adapter, reference=spec.reference, bridge=spec.bridge)


def rate_of(spec: RunSpec) -> float:
    return spec.sfreq or MODELS[spec.model].sfreq


def split_of(dataset: Dataset, spec: RunSpec) -> dict[str, str]:
    """Return each subject's part: `train`, `val` or `test`."""
    if spec.folds is not None and spec.fold is not None:
        return dict(fold_split(dataset, spec.folds, spec.fold))
    return dict(dataset.split_by_subject)


def rounded(matrix: np.ndarray) -> np.ndarray:
    """Return a matrix without its rounding noise and negative zeros, for hashing."""
    return np.round(matrix, 7) + 0.0


@dataclass(frozen=True)
class Problem:
    """What the seeds of a cell learn from. Rows are windows, recording after recording."""

    workspace: Workspace
    dataset: Dataset
    spec: RunSpec
    entries: list[Entry]
    adaptation: Adaptation

    @classmethod
    def build(
        cls,
        workspace: Workspace,
        dataset: Dataset,
        spec: RunSpec,
        entries: list[Entry] | None = None,
    ) -> "Problem":
        """Load the windows, unless given, and the matrices; build what is not cached."""
        entries = entries or window_entries(workspace, dataset, rate_of(spec))
        signals = dataset_signals(dataset, entries, split_of(dataset, spec))
        cache = Cache(workspace.cache, "matrices")
        adaptation = adapt(recipe_of(spec), MODELS[spec.model], signals, cache=cache)
        return cls(workspace, dataset, spec, entries, adaptation)

    @cached_property
    def owner(self) -> np.ndarray:
        """The index of each row's recording."""
        counts = [len(recording.labels) for recording in self.dataset.recordings]
        return np.repeat(np.arange(len(counts)), counts)

    @cached_property
    def labels(self) -> np.ndarray:
        return np.concatenate([recording.labels for recording in self.dataset.recordings])

    @cached_property
    def rows(self) -> dict[str, np.ndarray]:
        """The rows of `train`, `val` and `test`."""
        split = split_of(self.dataset, self.spec)
        parts = np.array([split[recording.subject] for recording in self.dataset.recordings])
        return {
            part: np.flatnonzero(parts[self.owner] == part) for part in ("train", "val", "test")
        }

    @cached_property
    def class_weights(self) -> np.ndarray:
        counts = np.bincount(self.labels[self.rows["train"]], minlength=len(self.dataset.classes))
        if self.spec.class_weight == "balanced":
            return counts.mean() / counts
        return np.ones(len(counts))

    @cached_property
    def blueprint(self) -> Blueprint:
        backbone = MODELS[self.spec.model]
        recordings, home = self.dataset.recordings, self.adaptation.home
        trained = np.unique(self.owner[self.rows["train"]])
        good = {name for index in trained for name in recordings[index].cap.names}
        return Blueprint(
            model=self.spec.model,
            classes=self.dataset.classes,
            preprocessing=self.dataset.preprocessing,
            sfreq=rate_of(self.spec),
            n_times=backbone.crop(self.entries[0].shape[-1]),
            home=home,
            always_bad=tuple(sorted({name for cap in home for name in cap.names} - good)),
            target=self.adaptation.target,
            scaling=self.spec.scaling or backbone.scaling,
            head="linear" if REGIMES[self.spec.regime].solver else self.spec.head,
            labels_per_subject=self.dataset.labels_per_subject,
            labels_per_file=all(len(set(each.labels)) == 1 for each in recordings),
        )

    @property
    def target_id(self) -> object:
        """What the encoder is told about its channels."""
        target = self.adaptation.target
        return target if MODELS[self.spec.model].needs_positions else target.names

    def input_id(self) -> str:
        """Return a hash that two adapters share if they give the model the same input."""
        made = self.adaptation
        parts = [rounded(made.matrices)[made.group]]
        if made.basis is not None and made.layer is not None and made.spread is not None:
            parts += [rounded(made.basis)[made.group], made.layer[made.group], rounded(made.spread)]
        return digest([entry.key for entry in self.entries], self.target_id, parts)
