"""What a run learns from. This module does not import torch."""

from eegadapt_cli.datasets.record import Dataset
from eegadapt_cli.store.spec import RunSpec
from eegadapt_cli.store.windows import dataset_windows
from eegadapt_cli.store.workspace import Workspace
from eegadapt_cli.training.data import TrainingData
from eegadapt_cli.windows import Windows


def training_data(
    workspace: Workspace, dataset: Dataset, spec: RunSpec, windows: Windows | None = None
) -> TrainingData:
    """Return what a run learns from. Windows that are not given come from the cache."""
    windows = windows or dataset_windows(workspace, dataset, spec.sfreq)
    split = dataset.splitter(spec.folds).rows(windows.table, spec.fold or 0)
    even_out = spec.recipe.recentres and dataset.evens_out
    return TrainingData(
        spec, windows, split, dataset.preprocessing, dataset.batch_size, workspace.cache, even_out
    )
