"""Epochs in memory as windows, exactly one for each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import mne
import numpy as np
from mne.io import BaseRaw

from eegadapt_cli.cache.rows import Computed
from eegadapt_cli.errors import UsageError, error_context, listed
from eegadapt_cli.grouping import grouped
from eegadapt_cli.io.epochs import (
    bare_copy,
    covers,
    end_to_end,
    facts_of,
    uncovered,
    without_offsets,
)
from eegadapt_cli.montage.cap import Cap, Montage
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.preprocessing.drop_log import DropLog
from eegadapt_cli.preprocessing.filtering import (
    band_to_apply,
    baseline_corrected,
    filter_epochs,
    filter_windows,
)
from eegadapt_cli.preprocessing.placement import Windowing
from eegadapt_cli.preprocessing.reading import open_recording
from eegadapt_cli.preprocessing.recording import OpenRecording
from eegadapt_cli.progress import notice
from eegadapt_cli.windows import RecordingWindows


class Timing(NamedTuple):
    """What `Epochs` know of an epoch, and an array does not."""

    tmin: float
    baselined: bool
    grid_time: float  # as in `io.epochs.grid_times`
    held: tuple[BaseRaw, np.ndarray, float] | None  # its Raw, its rows there, its event's time


def start_in_epochs(
    first: float, n_times: int, rate: float, trained: Preprocessing, held: bool = False
) -> float:
    """Return when a window starts, from its event, in epochs whose samples start at `first`.

    That is the training `tmin`. Only a model that was not trained on events takes another, where
    it must. With `held`, their Raw gives what the epochs lack.
    """
    tmin, length = trained.tmin or 0, trained.window
    timed, fits = (
        trained.locked or trained.tmin is not None,
        covers(first, n_times, rate, tmin, length),
    )
    if (timed and (fits or held)) or (fits and trained.locked is not None):
        return tmin
    if timed or not covers(first, n_times, rate, first, length):
        raise uncovered(first, first + n_times / rate, tmin, length)
    if fits and first:
        notice(
            "The model does not record where its windows started, so each is taken from the first "
            f"sample of its epoch, at {first:.3g} s. Crop the Epochs as they were in training."
        )
    elif first and trained.locked is not None:
        notice(f"The epochs hold no window from their event, so each starts at {first:.3g} s.")
    return first


def epochs_recording(
    data: np.ndarray,
    info: mne.Info,
    preprocessing: Preprocessing,
    sfreq: float,
    *,
    name: str,
    screen: bool = True,
    timings: Sequence[Timing] = (),
) -> tuple[RecordingWindows, DropLog]:
    """Preprocess epochs as `prepare` does, but drop none.

    Parameters
    ----------
    data : ndarray of shape (n_epochs, n_channels, n_times)
        The samples, in volts unless `preprocessing.unit` says otherwise.
    info : mne.Info
        Their channels and rate.
    preprocessing : Preprocessing
        The window, filter, montage, channels and unit.
    sfreq : float
        The rate of the windows, in Hz.
    name : str
        What messages call these epochs.
    screen : bool
        Whether to leave out channels that are noisy, disconnected or bridged.
    timings : list of Timing, optional
        One for each epoch, all with the same `tmin`. Without them, the rows of `data` are windows.

    Returns
    -------
    RecordingWindows
        One window for each epoch, with the onsets that they would have end to end.
    DropLog
        The channels that were left out.
    """
    preprocessing.check_band(min(sfreq, info["sfreq"]))
    with error_context(name):
        recording = _open(
            name,
            data,
            info,
            preprocessing.montage,
            preprocessing.channels,
            preprocessing.unit,
            screen,
        )
        samples = _samples(data, recording)
        recording.check_unit()
    log = recording.drop_log()
    still = np.ptp(samples, axis=2) == 0
    if (still.any(axis=0) & ~still.all(axis=0)).any():
        note = "Epochs with a flat channel were used as they are, and their results mean little"
        log = log.model_copy(update={"notes": (*log.notes, note)})
    size, rate = data.shape[2], recording.sfreq
    onsets = (np.arange(len(data)) * size / rate).tolist()
    facts, first, start = facts_of(info), 0.0, 0.0
    if timings:
        first = timings[0].tmin
        start = start_in_epochs(first, size, rate, preprocessing)
        origins = (at - first - each.grid_time for at, each in zip(onsets, timings, strict=True))
        facts = facts_of(info, origins)
        if facts.high_passed(preprocessing.band[0]):
            samples = without_offsets(samples, timings[0].baselined)
    recording = replace(recording, epoch_facts=facts)
    if any(band_to_apply(recording, preprocessing)) or preprocessing.notch or sfreq != rate:
        samples = filter_epochs(recording, samples, start - first, preprocessing, sfreq)
    else:
        n_times = round(preprocessing.window * rate)
        skipped = min(round((start - first) * rate), size - n_times)
        samples = np.ascontiguousarray(samples[..., skipped : skipped + n_times])
    samples *= recording.scale[:, None].astype(np.float32)
    baseline_corrected(samples, preprocessing, sfreq)
    _from_raws(samples, recording, info, timings, start, preprocessing, sfreq)
    windows = RecordingWindows(
        name, recording.cap, Computed.of(samples), onsets, looks_like=log.looks_like
    )
    return windows, log


def _from_raws(
    windows: np.ndarray,
    recording: OpenRecording,
    info: mne.Info,
    timings: Sequence[Timing],
    start: float,
    preprocessing: Preprocessing,
    sfreq: float,
) -> None:
    """Replace windows by those of the Raw that their Epochs hold, where it is unbroken there."""
    held = [(row, *each.held) for row, each in enumerate(timings) if each.held]
    if not held:
        return
    length, labels = preprocessing.window, [info.ch_names[row] for row in _rows(recording)]
    for own in grouped(held, lambda each: id(each[1])).values():
        own.sort(key=lambda each: each[3])
        _, raw, picks, _ = own[0]
        copy = bare_copy(raw, picks, info)
        whole = open_recording(copy, montage=preprocessing.montage, channels=labels, asked=())
        if whole.cap.names != recording.cap.names:
            continue
        onsets = np.array([round(each[3] + start, 7) for each in own])
        usable = Windowing(length).usable(onsets, whole, Counter())
        if usable.any():
            whole = replace(whole, scale=recording.scale)
            blocks = filter_windows(whole, onsets[usable].tolist(), length, preprocessing, sfreq)
            windows[np.array([each[0] for each in own])[usable]] = np.concatenate(list(blocks))


def resolve_cap(
    data: np.ndarray,
    info: mne.Info,
    montage: Montage | None,
    channels: tuple[str, ...] | None = None,
    *,
    name: str = "epochs",
    screen: bool = True,
) -> tuple[Cap, list[int]]:
    """Return the cap of epochs (epochs, channels, times), and the row of each of its channels.

    The samples show which channels are bad. Their unit does not matter.
    """
    with error_context(name):
        recording = _open(name, data, info, montage, channels, None, screen)
        _samples(data, recording)
    return recording.cap, _rows(recording)


def _open(
    name: str,
    data: np.ndarray,
    info: mne.Info,
    montage: Montage | None,
    channels: tuple[str, ...] | None,
    unit: str | None,
    screen: bool,
) -> OpenRecording:
    if data.ndim != 3 or data.shape[1] != len(info.ch_names) or not data.size:
        raise UsageError(
            f"Epochs must have the shape (epochs, {len(info.ch_names)} channels, times), "
            f"not {data.shape}."
        )
    raw = end_to_end(data, info, np.float32)  # as in the FIF file that `prepare` keeps
    return open_recording(
        raw,
        montage=montage,
        channels=channels,
        unit=unit,
        name=name,
        epoch=data.shape[2],
        screen=screen,
    )


def _samples(data: np.ndarray, recording: OpenRecording) -> np.ndarray:
    """Return a float32 copy of the cap's channels, all of whose samples are finite."""
    with np.errstate(over="ignore"):
        samples = np.ascontiguousarray(data[:, _rows(recording)], np.float32)
    if len(broken := np.flatnonzero(~np.isfinite(samples).all(axis=(1, 2)))):
        raise UsageError(
            f"There are NaN or infinite samples in the epochs {listed(broken)} (counted "
            "from 0). Drop those epochs, or mark their channels as bad."
        )
    return samples


def _rows(recording: OpenRecording) -> list[int]:
    rows = {each.channel.name: row for row, each in enumerate(recording.labels) if each.channel}
    return [rows[name] for name in recording.cap.names]
