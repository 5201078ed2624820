"""A trained model as users call it."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mne
import numpy as np
import torch
from torch import Tensor

from eegadapt_cli.adapters.fitted import FittedAdapter
from eegadapt_cli.backbones.checkpoints import State
from eegadapt_cli.backbones.description import Tuning
from eegadapt_cli.errors import UsageError
from eegadapt_cli.evaluation.predictions import prediction_table
from eegadapt_cli.evaluation.task import Classification, Task
from eegadapt_cli.hardware import device_named
from eegadapt_cli.model.card import ModelCard
from eegadapt_cli.model.config import ModelConfig
from eegadapt_cli.model.inputs import Reader, as_list
from eegadapt_cli.model.model import Model
from eegadapt_cli.model.model_file import ModelFile, write_model_file
from eegadapt_cli.model.network import strip_prefix
from eegadapt_cli.windows import Windows

if TYPE_CHECKING:
    import pandas as pd


class TrainedModel(Model):
    """A torch module that preprocesses, adapts and predicts.

    Attributes
    ----------
    card : ModelCard
        The model's origin, licence and measured `balanced_accuracy`.
    classes : tuple of str
        The classes, in the order of the probabilities.
    channels : tuple of str
        The training cap, in the order that calling the module takes it.
    sfreq : float
        The rate in Hz that calling the module takes.
    """

    def __init__(
        self,
        config: ModelConfig,
        adapter: FittedAdapter,
        pretrained: State | None,
        trained: State,
        tuning: Tuning,
        card: ModelCard,
    ) -> None:
        super().__init__(config, adapter, pretrained, trained, tuning)
        assert config.task is not None
        self.task: Task = config.task
        self.card = card
        self._as_tested = self._fingerprint()

    @classmethod
    def from_file(cls, file: ModelFile) -> "TrainedModel":
        """Assemble the model that a file holds, if today's code computes what it did."""
        state = file.tensors()
        encoder = strip_prefix("encoder", state)
        model = cls(file.config, file.adapter, encoder, state, "frozen", file.card)
        file.check_features(model.example_features.numpy())
        return model

    @property
    def classes(self) -> tuple[str, ...]:
        if not isinstance(self.task, Classification):
            raise UsageError("This model predicts a number, so it has no classes.")
        return self.task.classes

    @property
    def channels(self) -> tuple[str, ...]:
        return self.cap.names

    @property
    def sfreq(self) -> float:
        return self.config.sfreq

    def predictions(self, X: Any, *, calibration: Any = None, **described: Any) -> "pd.DataFrame":
        """Predict each window, as `eegadapt predict` does.

        Parameters
        ----------
        X : path, mne.io.Raw, mne.Epochs, ndarray, or a list of them
            A file or `Raw` is tiled with windows. `Epochs`, or an array (windows, channels,
            times) in volts, give one window from the start of each epoch.
        calibration : like `X`, optional
            Unlabelled recordings of the same person, for an adapter that is fitted to each.
        **described
            `channels` and `sfreq` (Hz), which an array needs. `montage` and `unit`, and
            `channels` to use only some, as for `eegadapt predict`.

        Returns
        -------
        pandas.DataFrame
            A row per usable window: `recording`, `onset` in seconds, `prediction`, and for
            each class its probability `p(CLASS)`.
        """
        reader = Reader(**described)
        windows, unlabelled = reader.for_model(self.config, self.adapter.recipe, X, calibration)
        values = self.values(windows, self.matrices(windows, unlabelled))
        table = prediction_table(windows.table, self.task, values)
        return table.drop(columns=["subject", "session", "target"])

    def predict(self, X: Any, *, calibration: Any = None, **described: Any) -> np.ndarray:
        """Predict each window's class or number. The parameters are those of `predictions`.

        Returns
        -------
        ndarray of shape (windows,)
        """
        values = self.values(*self._aligned(X, calibration, Reader(**described)))
        if isinstance(self.task, Classification):
            return np.array(self.config.labels or self.classes)[values.argmax(1)]
        return values[:, 0]

    def predict_proba(self, X: Any, *, calibration: Any = None, **described: Any) -> np.ndarray:
        """Predict each window's probabilities. The parameters are those of `predictions`.

        Returns
        -------
        ndarray of shape (windows, classes)
        """
        if not isinstance(self.task, Classification):
            raise UsageError("This model predicts a number. Call predict().")
        return self.values(*self._aligned(X, calibration, Reader(**described)))

    def embed(
        self, X: Any, *, calibration: Any = None, pool: str = "none", **described: Any
    ) -> np.ndarray:
        """Compute what the head reads. The other parameters are those of `predictions`.

        Parameters
        ----------
        pool : {"none", "mean"}
            Keep every token's features, or average them.

        Returns
        -------
        ndarray of shape (windows, features)
        """
        return np.concatenate(
            list(self.vectors(*self._aligned(X, calibration, Reader(**described)), pool))
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the whole model as one `.safetensors` file, which `load_model` reads.

        If you have trained it further, the file states no accuracy.
        """
        del self.example_features  # the weights may have been trained on since
        was_training = self.training
        example, now = self.eval().example_features.numpy(), self._fingerprint()
        self.train(was_training)
        if not torch.allclose(now, self._as_tested, rtol=1e-4, atol=1e-5):
            self.card = self.card.unmeasured()
        weights = {name: value.cpu().numpy() for name, value in self.weights().items()}
        write_model_file(Path(path), self.config, self.card, self.adapter, weights, example)

    @torch.no_grad()
    def _fingerprint(self) -> Tensor:
        """Return numbers that any further training changes."""
        outputs = self.head(self.example_features.to(self.anchor)).flatten()
        if self.delta is not None:
            outputs = torch.cat([outputs, self.delta.flatten()])
        return outputs.float().cpu()

    def _aligned(self, X: Any, calibration: Any, reader: Reader) -> tuple[Windows, list[Tensor]]:
        """Return windows and matrices, unless rows would no longer line up with the epochs."""
        windows, unlabelled = reader.for_model(self.config, self.adapter.recipe, X, calibration)
        for source, recording in zip(as_list(X), windows.recordings, strict=True):
            epoched = isinstance(source, mne.BaseEpochs | np.ndarray)
            if epoched and (lost := len(source) - len(recording.onsets)):
                raise UsageError(
                    f"{lost} of {len(source)} epochs cannot be used, so the result would not have "
                    "a row for each. Drop them, or call predictions(), whose rows have onsets."
                )
        return windows, self.matrices(windows, unlabelled)


def load_model(path: str | PathLike[str], *, device: str = "cpu") -> TrainedModel:
    """Load a model file. This needs no workspace and no hub, and runs no code from the file.

    Parameters
    ----------
    path : path
        A `.safetensors` file that `export` or a model's `save` wrote.
    device : str
        `cpu`, `cuda`, `cuda:N` or `auto`.

    Returns
    -------
    TrainedModel
        A frozen torch module in eval mode, with `predict`, `predict_proba`, `predictions`
        and `embed`.
    """
    model = TrainedModel.from_file(ModelFile.open(Path(path)))
    model.card.tell_caveats()
    return model.to(device_named(device))
