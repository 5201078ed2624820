"""A model's features for recordings, without labels or training."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from eegadapt_cli.backbones.registry import POOLS
from eegadapt_cli.errors import UsageError, listed
from eegadapt_cli.io.description import Names, Renames
from eegadapt_cli.io.feature_files import check_feature_file, write_features
from eegadapt_cli.model.inputs import (
    EventChoice,
    Reader,
    as_list,
    check_one_person_each,
    has_only_epochs,
)
from eegadapt_cli.model.prefetch import computed_meanwhile
from eegadapt_cli.names import resolve
from eegadapt_cli.preprocessing.options import Frequencies, Times, preprocessing_of
from eegadapt_cli.progress import notice
from eegadapt_cli.store.preparing import ensure_dataset
from eegadapt_cli.store.training_data import model_windows
from eegadapt_cli.store.workspace import Location, Workspace
from eegadapt_cli.training.config import DEFAULT_ADAPTER, DEFAULT_WEIGHTS, TrainingConfig
from eegadapt_cli.windows import RecordingWindows, Windows

DEFAULT_WINDOW = 4.0  # seconds


class EmbeddingFile(TypedDict):
    """What `embed` wrote."""

    file: str
    model: str
    adapter: str
    recordings: int
    windows: int
    window: float  # seconds
    features: int


def embed(
    recordings: Any = None,
    *,
    model: str,
    dataset: str | None = None,
    out: str | PathLike[str] | None = None,
    adapter: str | None = None,
    weights: str | PathLike[str] | None = None,
    pool: str = "none",
    reference: str | None = None,
    window: float | None = None,
    events: EventChoice = None,
    tmin: float | None = None,
    baseline: Times | None = None,
    stride: float | None = None,
    band: Frequencies | None = None,
    notch: Frequencies | None = None,
    montage: str | PathLike[str] | None = None,
    channels: str | Iterable[str] | None = None,
    unit: str | None = None,
    names: Names = None,
    rate: float | None = None,
    rename: Renames = None,
    reject: str | float | None = None,
    device: str = "auto",
    workspace: Location = None,
) -> EmbeddingFile | dict[str, np.ndarray]:
    """Compute a model's features for each window.

    Parameters
    ----------
    recordings : path, mne.io.Raw, mne.Epochs, or a list of them
        A file or `Raw` is tiled with windows, or cut at `events`. Each epoch gives one window,
        from `tmin` after its event.
    model : str
        A foundation model, or `tangent`.
    dataset : str, optional
        A prepared dataset, in place of `recordings`. Only this reads a workspace.
    out : path, optional
        An `.npz`, `.csv` or `.parquet` file, which is written as the features are computed.
    adapter : str, default "kriging"
        A fixed adapter.
    weights : {"hub", "random"} or path, default "hub"
    pool : {"none", "mean"}
        Keep every token's features, or average them.
    reference : {"average", "recorded"}, default "average"
    window : float, default 4
        A window's length in seconds.
    events : str, list of str or path, optional
        The names of the events to cut at, or a file of events.
    tmin, baseline, stride, band, notch, montage, channels, unit, names, rate, rename, reject
        As for `prepare`. A prepared dataset has its own, and its own `window`.
    device : str
        `auto`, `cpu`, `mps`, `cuda` or `cuda:N`.
    workspace : path, optional
        Where `dataset` is.

    Returns
    -------
    dict
        With `out`, a summary. Otherwise the arrays of the `.npz` file: `features` of shape
        (windows, features), `recording`, `onset` in seconds (the event's, if windows are cut at
        events), `event` with `events`, and for a dataset `subject` and `label`.
    """
    settings = TrainingConfig.without_training(
        model, adapter or DEFAULT_ADAPTER, reference=reference
    )
    pool = resolve("pool", pool, POOLS)
    if bool(as_list(recordings)) == (dataset is not None):
        raise UsageError("Give either recordings or --dataset NAME.")
    path = None if out is None else Path(out).expanduser()
    if path is not None:
        check_feature_file(path, [*as_list(recordings), *as_list(events), montage])
    if dataset is None:
        seconds = DEFAULT_WINDOW if window is None else window
        preprocessing = preprocessing_of(
            seconds,
            band,
            notch,
            None,
            None,
            None,
            "auto",
            tmin=tmin,
            baseline=baseline,
            stride=stride,
        )
        preprocessing = preprocessing.model_copy(update={"locked": False})
        preprocessing = settings.filtered(preprocessing) if band is None else preprocessing
        if tmin is not None and events is None and not has_only_epochs(recordings):
            raise UsageError("--tmin counts from an event. Say which with --events.")
        if settings.recipe.as_fitted().per_subject or settings.scaling == "recording":
            check_one_person_each(as_list(recordings), [])
        reader = Reader(
            montage=montage,
            channels=channels,
            unit=unit,
            names=names,
            rate=rate,
            rename=rename,
            reject=reject,
            events=events,
        )
        windows = reader.windows(recordings, preprocessing, settings.sfreq)
    else:
        _refuse_given(
            window=window,
            events=events,
            tmin=tmin,
            baseline=baseline,
            stride=stride,
            band=band,
            notch=notch,
            montage=montage,
            channels=channels,
            unit=unit,
            names=names,
            rate=rate,
            rename=rename,
            reject=reject,
        )
        place = Workspace.at(workspace)
        prepared = ensure_dataset(place, dataset)
        preprocessing = settings.filtered(prepared.preprocessing)
        windows = model_windows(place, prepared, settings)
        if preprocessing.locked:
            tmin = preprocessing.tmin or 0
            windows = windows.with_recordings(_at_events(each, tmin) for each in windows.recordings)

    with computed_meanwhile(windows) as windows:
        from eegadapt_cli.hardware import device_named
        from eegadapt_cli.training.feature_model import feature_model

    chosen = device_named(device)
    network = feature_model(settings, weights or DEFAULT_WEIGHTS, preprocessing, windows).to(chosen)
    if network.extractor.scaling.needs_fit:
        notice(
            f"The scaling of {settings.model} is fitted on all these recordings together, so the "
            "features do not compare with those of another call. Embed everything in one."
        )
    if settings.recipe.recentres and dataset is None:
        notice(
            "Each recording is re-centred by itself, which erases differences in power between "
            "them. To re-centre each person, prepare them and give --dataset."
        )
    batches = network.vectors(windows, network.matrices(windows), pool)
    columns = _columns(windows, labelled=dataset is not None)
    if path is None:
        return {"features": np.concatenate(list(batches)), **columns}
    return EmbeddingFile(
        file=str(path),
        model=settings.model,
        adapter=settings.adapter,
        recordings=len(windows.recordings),
        windows=len(windows),
        window=preprocessing.window,
        features=write_features(path, columns, batches),
    )


def _refuse_given(**options: object) -> None:
    if given := [f"--{name}" for name, value in options.items() if value is not None]:
        raise UsageError(
            f"A prepared dataset has its own windows, so {listed(given)} cannot be used with "
            "--dataset. Prepare it again that way, or give its files."
        )


def _at_events(recording: RecordingWindows, tmin: float) -> RecordingWindows:
    return replace(recording, onsets=[round(at - tmin, 7) for at in recording.starts or ()])


def _columns(windows: Windows, labelled: bool) -> dict[str, np.ndarray]:
    recordings, index = windows.recordings, windows.recording_index
    columns = {
        "recording": np.array([each.name for each in recordings])[index],
        "onset": np.concatenate([each.onsets for each in recordings], dtype=float),
    }
    if all(each.events for each in recordings):
        columns["event"] = np.array([name for each in recordings for name in each.events or ()])
    if labelled:
        columns["subject"] = np.array([each.subject for each in recordings])[index]
        columns["label"] = np.array([label for each in recordings for label in each.targets or ()])
    return columns
