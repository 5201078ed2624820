"""A channel adapter by itself: a scikit-learn transformer, and a torch layer."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from eegadapt_cli.adapters.adaptation import Adaptation
from eegadapt_cli.adapters.fitted import FittedAdapter
from eegadapt_cli.adapters.registry import DEFAULT_REFERENCE, Recipe
from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.cache.rows import Computed
from eegadapt_cli.errors import UsageError, listed
from eegadapt_cli.estimators.base import (
    EpochsEstimator,
    check_one_person,
    check_people,
    tell_unnamed,
)
from eegadapt_cli.estimators.epochs import EpochGroup, epoch_groups, has_epochs, window_rows
from eegadapt_cli.model.network import SpatialFilter, draw_delta
from eegadapt_cli.montage.positions import load_montage
from eegadapt_cli.names import split_list
from eegadapt_cli.preprocessing.epochs import resolve_cap
from eegadapt_cli.training.config import DEFAULT_ADAPTER
from eegadapt_cli.windows import RecordingWindows, Windows

ANY_RATE = 256.0  # Hz; no adapter reads the rate


class ChannelAdapter(TransformerMixin, EpochsEstimator, nn.Module):
    """The matrix from your electrodes to a model's. It does not filter, resample or scale.

    Parameters
    ----------
    adapter : str
        Its name, such as "kriging", "ssi" or "conv1d".
    model : str, optional
        Whose electrodes are the target. By default the 19 of the 10-20 system.
    channels : list of str, optional
        The electrode of each row of an array. Of `Epochs`, only these channels are used.
    sfreq : float, optional
        An array's rate in Hz. No adapter needs it.
    montage : str or path, optional
        An MNE montage or a position file, for channels that are not named as in 10-05.
    screen : bool
        Leave out noisy, disconnected and bridged channels.
    reference : {"average", "recorded"}

    Attributes
    ----------
    matrix_ : ndarray of shape (targets, channels)
        Its columns are the channels of `X` in their order, and zero for those that are bad or
        not EEG. It is (groups, targets, channels) if people or caps in `X` have different ones.
    channels_, targets_ : list of str
        The names of its columns and of its rows.
    groups_ : list of str or None
        The person of each of those groups.
    n_features_in_ : int
        The number of channels seen in `fit`.
    """

    rows: Tensor
    training = True  # here, since scikit-learn allows `__init__` no other public attribute

    def __init__(
        self,
        adapter: str = DEFAULT_ADAPTER,
        model: str | None = None,
        *,
        channels: str | Iterable[str] | None = None,
        sfreq: float | None = None,
        montage: str | PathLike[str] | None = None,
        screen: bool = True,
        reference: str = DEFAULT_REFERENCE,
    ) -> None:
        nn.Module.__init__(self)
        del self.__dict__["training"]
        self.register_load_state_dict_post_hook(ChannelAdapter._take_loaded_matrix)
        self.adapter = adapter
        self.model = model
        self.channels = channels
        self.sfreq = sfreq
        self.montage = montage
        self.screen = screen
        self.reference = reference

    def fit(self, X: Any = None, y: Any = None, groups: ArrayLike | None = None) -> Self:
        """Build the matrix. No label is read.

        Parameters
        ----------
        X : mne.Epochs, list of them, or ndarray of shape (windows, channels, times)
            In volts. Without it, `channels` is enough unless the adapter is fitted to a person.
            Kriging learns from `X` how to complete a cap that lacks some of its electrodes.
        y : ignored
        groups : array-like of shape (windows,), optional
            The person of each window. By default the metadata's `subject`, else one person.

        Returns
        -------
        self
        """
        recipe = Recipe.parse(self.adapter, reference=self.reference)
        backbone = MODELS[MODELS.resolve(self.model)] if self.model else None
        found, windows, columns = self._read(self._stand_in(recipe) if X is None else X, groups)
        tell_unnamed(recipe, windows)
        caps = [each.cap for each in windows.recordings]
        adapter = FittedAdapter.fit(recipe, backbone, caps, None if X is None else windows)
        adaptation = adapter.adapt(windows)
        adapter.remember(adaptation)
        self.adapter_, self.targets_ = adapter, list(adapter.target.names)
        self.channels_ = list(dict.fromkeys(name for each in found for name in each.info.ch_names))
        self.n_features_in_ = len(self.channels_)
        # For each group, the matrix that picks its cap's channels from those of `X`.
        first = np.unique(adaptation.group, return_index=True)[1]
        placed = np.zeros((len(first), adaptation.matrices.shape[2], len(self.channels_)))
        for picker, at in zip(placed, first, strict=True):
            names = [found[at].info.ch_names[row] for row in columns[at]]
            picker[range(len(names)), list(map(self.channels_.index, names))] = 1
        self.groups_ = [subject for subject, _ in adaptation.groups]
        self._adaptation, self._placed = adaptation, placed
        delta = None
        if (start := adapter.builder.initial_spread()) is not None:
            delta = draw_delta(start, torch.Generator().manual_seed(0))
        self.spatial_ = SpatialFilter(adaptation, delta)
        self.register_buffer("rows", torch.tensor(columns[0]), persistent=False)
        if adapter.recipe.per_subject:  # other data gives another matrix, so that is state
            self.spatial_.register_buffer("fixed", self.spatial_.fixed, persistent=True)
        return self

    @property
    def matrix_(self) -> np.ndarray:
        check_is_fitted(self, "adapter_")
        matrices = self._matrices(self._adaptation) @ self._placed
        return matrices[0] if len(matrices) == 1 else matrices

    def transform(
        self, X: Any, groups: ArrayLike | None = None, calibration: Any = None
    ) -> np.ndarray:
        """Apply the matrix.

        Parameters
        ----------
        X, groups
            As for `fit`. `Epochs` may have another cap, which gets a matrix of its own.
        calibration : like `X`, optional
            Unlabelled windows of the same person, for an adapter that is fitted to each.

        Returns
        -------
        ndarray of shape (windows, targets, times)
            In the unit of `X`. A re-centering gives about 20 µV, in volts.
        """
        check_is_fitted(self, "adapter_")
        found, windows, columns = self._read(X, groups)
        unlabelled = None
        if calibration is not None and self.adapter_.recipe.per_subject:
            _, unlabelled, _ = self._read(calibration, None)
            check_one_person(windows, unlabelled)
        check_people(self.adapter_, windows, unlabelled)
        adaptation = self.adapter_.adapt(windows, unlabelled)
        matrices = self._matrices(adaptation)[adaptation.group]
        adapted = [
            matrix[:, : len(rows)].astype(each.data.dtype) @ each.data[:, rows]
            for each, rows, matrix in zip(found, columns, matrices, strict=True)
        ]
        return np.concatenate(adapted)[window_rows(found)]

    def fit_transform(self, X: Any, y: Any = None, groups: ArrayLike | None = None) -> np.ndarray:
        """Call `fit` and `transform`, both with `groups`."""
        return self.fit(X, y, groups).transform(X, groups)

    def forward(self, windows: Tensor) -> Tensor:
        """Apply `matrix_` as a torch layer. A learned adapter, once fitted, has parameters.

        Parameters
        ----------
        windows : Tensor of shape (..., channels, times)

        Returns
        -------
        Tensor of shape (..., targets, times)
        """
        if not hasattr(self, "adapter_"):
            if Recipe.parse(self.adapter).learned:
                raise UsageError("Call fit() first, so that your optimizer gets the parameters.")
            self.fit().to(windows.device)
        if len(self.groups_) > 1:
            raise UsageError(
                "This adapter was fitted on several people or caps, and a layer has one matrix. "
                "Fit one adapter for each, or call transform() first."
            )
        if windows.ndim < 2 or windows.shape[-2] != len(self.channels_):
            raise UsageError(
                f"The layer takes (..., {len(self.channels_)}, times), for the channels "
                f"{listed(self.channels_)}, not {tuple(windows.shape)}."
            )
        return self.spatial_.matrix(0).to(windows.dtype) @ windows[..., self.rows, :]

    def set_params(self, **params: Any) -> Self:
        """Set parameters, and forget the matrix that was built with the earlier ones."""
        self.__dict__.pop("adapter_", None)
        return super().set_params(**params)

    def _take_loaded_matrix(self, incompatible_keys: object) -> None:
        """Let `transform` and `matrix_` follow `load_state_dict`."""
        if hasattr(self, "adapter_") and self.adapter_.recipe.per_subject:
            matrices = self.spatial_.fixed.cpu().double().numpy()
            self._adaptation = replace(self._adaptation, matrices=matrices)
            self.adapter_.remember(self._adaptation)

    def _matrices(self, adaptation: Adaptation) -> np.ndarray:
        """Return each group's matrix, with the learned part as it is now."""
        if (delta := self.spatial_.delta) is None:
            return adaptation.matrices
        spatial = SpatialFilter(adaptation, nn.Parameter(delta.detach().cpu().float(), False))
        return spatial(torch.arange(len(adaptation.groups))).double().numpy()

    def _read(
        self, X: Any, groups: ArrayLike | None
    ) -> tuple[list[EpochGroup], Windows, list[list[int]]]:
        """Return the groups of `X`, their windows, and the rows in `X` of each one's cap."""
        rate = None if has_epochs(X) else self.sfreq or ANY_RATE
        found = epoch_groups(X, groups, self.channels, rate)
        if len({each.data.shape[2] for each in found}) > 1:
            raise UsageError("The windows differ in their number of samples. Crop them to one.")
        montage = load_montage(self.montage) if self.montage else None
        only = tuple(split_list(self.channels)) if has_epochs(X) else ()
        recordings, columns = [], []
        for each in found:
            cap, rows = resolve_cap(
                each.data, each.info, montage, only or None, name=each.name, screen=self.screen
            )
            data = Computed.of(each.data[:, rows])
            recordings.append(RecordingWindows(each.name, cap, data, each.rows, each.subject))
            columns.append(rows)
        return found, Windows(tuple(recordings), found[0].info["sfreq"]), columns

    def _stand_in(self, recipe: Recipe) -> np.ndarray:
        """Return noise on `channels`, for an adapter that reads only their names."""
        personal = recipe.as_fitted().per_subject
        if personal or self.channels is None:
            raise UsageError(
                f"Call fit(X) first: the adapter {recipe.name} needs a person's windows."
                if personal
                else "Call fit(X) first, or give channels=."
            )
        shape = (1, len(split_list(self.channels)), int(ANY_RATE))
        return np.random.default_rng(0).normal(0, 1e-5, shape)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
