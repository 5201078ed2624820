"""Fitting a stack on any rows of windows that were summarised once. This does not import torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from eegadapt_cli.cache.spool import Table
from eegadapt_cli.conventional.data import Summarised, Training
from eegadapt_cli.conventional.fitting import Pool, fit
from eegadapt_cli.conventional.layout import Model
from eegadapt_cli.conventional.stack import VARIANTS, Stack, Variant
from eegadapt_cli.conventional.summaries import Summaries
from eegadapt_cli.evaluation.class_shares import weighs_recordings
from eegadapt_cli.evaluation.task import Classification, Regression, Task, task_for
from eegadapt_cli.model.config import ModelConfig
from eegadapt_cli.model.feature_range import feature_range
from eegadapt_cli.model.stacked import (
    centre_weights,
    joined,
    layout_of,
    own_summaries,
)
from eegadapt_cli.prefixes import add_prefix
from eegadapt_cli.training.data import TrainingData
from eegadapt_cli.windows import Windows

AUTO = "auto"


@dataclass(frozen=True)
class HeadFit:
    """A fitted head's numbers, and its probabilities or predicted numbers, by variant."""

    arrays: dict[str, np.ndarray]
    rows: np.ndarray  # those of the inner groups
    held_out: dict[Variant, np.ndarray]  # for those rows, each without its group
    tested: dict[Variant, np.ndarray]


def stack_config(data: TrainingData) -> ModelConfig:
    """Return the config of a stack. `auto` centres, unless that would erase each person's label."""
    config = data.model_config
    if config.model != AUTO or config.labels_per_subject or data.config.recipe.recentres:
        return config
    equally = data.windows.classes and weighs_recordings(data.windows.recordings)
    return config.model_copy(update={"centres": "recordings" if equally else "windows"})


def summarised(data: TrainingData, config: ModelConfig) -> dict[str, Table]:
    """Return what the conventional members read of every window."""
    blocks = data.adapted("Summarising windows")
    return joined((own_summaries(config, block) for block in blocks), len(data.windows))


def held_out_score(data: TrainingData, head: HeadFit, rows: np.ndarray) -> float:
    """Return the task's score over the inner groups, whose `rows` of `data` these are."""
    task, values = data.task, head.held_out["full"]
    outputs = (values - task.mean) / task.std if isinstance(task, Regression) else values
    return float(task.score(outputs, data.targets[rows]))


class Stacker:
    """Fits stacks on rows of `windows`. Given each row's person, `auto` pools the others."""

    def __init__(
        self,
        config: ModelConfig,
        windows: Windows,
        summaries: Summaries,
        people: np.ndarray | None = None,
    ) -> None:
        self.config, self.targets = config, windows.table["target"]
        self.data = Summarised(layout_of(config), summaries)
        self.units = centring_units(windows) if config.centres else None
        self.unit_weights = centre_weights(config, windows)
        self.pool = None
        if config.model == AUTO and people is not None and len(names := np.unique(people)) > 1:
            task, every = task_for(self.targets), np.arange(len(windows))
            weights = task.weights(task.encode(self.targets), every, balanced=True)
            groups = [np.flatnonzero(people == name) for name in names]
            self.pool = Pool(self.data, self._training(task, weights, every, groups))

    def fit(
        self,
        task: Task,
        weights: np.ndarray,
        rows: np.ndarray,
        groups: Sequence[np.ndarray],
        test: np.ndarray,
    ) -> HeadFit:
        """Fit on `rows`, which have these `weights` and include the `groups`."""
        training = self._training(task, weights, rows, groups)
        fitted = fit(self.data, training, cast(Model, self.config.model), self.pool)
        known = feature_range(Stack.profile(self.data.summaries)[rows])
        tested = self._tested(fitted.stack, test, task.n_outputs)
        return HeadFit(
            add_prefix("stack", fitted.stack.arrays()) | add_prefix("confidence", known),
            fitted.rows,
            {variant: task.decode(outputs) for variant, outputs in fitted.held_out.items()},
            {variant: task.decode(outputs) for variant, outputs in tested.items()},
        )

    def _training(
        self, task: Task, weights: np.ndarray, rows: np.ndarray, groups: Sequence[np.ndarray]
    ) -> Training:
        n_classes = task.n_outputs if isinstance(task, Classification) else None
        targets = task.encode(self.targets.iloc[rows])
        if self.units is None:
            return Training(rows, targets, n_classes, weights, groups)
        units = (self.units[rows], self.unit_weights[rows])
        return Training(rows, targets, n_classes, weights, groups, *units)

    def _tested(self, stack: Stack, test: np.ndarray, n_outputs: int) -> dict[Variant, np.ndarray]:
        """Return the outputs for test rows. Each unit is centred on all its windows, unlabelled."""
        outputs = {variant: np.empty((len(test), n_outputs)) for variant in VARIANTS}
        units = np.zeros(len(test)) if self.units is None else self.units[test]
        for unit in np.unique(units):
            centre = None
            if self.units is not None:
                own = np.flatnonzero(self.units == unit)
                centre = stack.centre(self.data.summaries, self.unit_weights[own], own)
            tested = stack.variants(self.data.summaries, centre, test[units == unit])
            for variant, found in tested.items():
                outputs[variant][units == unit] = found
        return outputs


def centring_units(windows: Windows) -> np.ndarray:
    """Number each row's session, or its person if most sessions have one target only."""
    table = windows.table
    sessions = table.groupby(["subject", "session"], dropna=False)
    if (sessions["target"].nunique() > 1).mean() > 0.5:
        return sessions.ngroup().to_numpy()
    return table["subject"].factorize()[0]
