"""Epochs in memory as windows, exactly one for each."""

import mne
import numpy as np

from eegadapt_cli.cache.rows import Computed
from eegadapt_cli.errors import UsageError, error_context, listed
from eegadapt_cli.io.objects import end_to_end
from eegadapt_cli.montage.cap import Cap, Montage
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.preprocessing.drop_log import DropLog
from eegadapt_cli.preprocessing.filtering import filter_epochs
from eegadapt_cli.preprocessing.reading import open_recording
from eegadapt_cli.preprocessing.recording import OpenRecording
from eegadapt_cli.windows import RecordingWindows


def epochs_recording(
    data: np.ndarray,
    info: mne.Info,
    preprocessing: Preprocessing,
    sfreq: float,
    *,
    name: str,
    screen: bool = True,
) -> tuple[RecordingWindows, DropLog]:
    """Preprocess epochs as `prepare` does, but drop none.

    Parameters
    ----------
    data : ndarray of shape (n_epochs, n_channels, n_times)
        The samples, in volts unless `preprocessing.unit` says otherwise.
    info : mne.Info
        Their channels and rate.
    preprocessing : Preprocessing
        The filter, montage, channels and unit. Its `window` gives way to the epochs' length.
    sfreq : float
        The rate of the windows, in Hz.
    name : str
        What messages call these epochs.
    screen : bool
        Whether to leave out channels that are noisy, disconnected or bridged.

    Returns
    -------
    RecordingWindows
        One window for each epoch, with the onsets that they would have end to end.
    DropLog
        The channels that were left out.
    """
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
    if (np.ptp(samples, axis=2) == 0).any():
        note = "Epochs with a flat channel were used as they are, and their results mean little"
        log = log.model_copy(update={"notes": (*log.notes, note)})
    length = data.shape[2] / recording.sfreq
    if any(preprocessing.band) or preprocessing.notch or sfreq != recording.sfreq:
        samples = filter_epochs(recording, samples, preprocessing, sfreq)
    samples *= recording.scale[:, None].astype(np.float32)
    onsets = (np.arange(len(data)) * length).tolist()
    windows = RecordingWindows(
        name, recording.cap, Computed.of(samples), onsets, looks_like=log.looks_like
    )
    return windows, log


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
    raw = end_to_end(data, info)
    for channel in raw.info["chs"]:  # as in the FIF file that `prepare` keeps
        channel["loc"][:] = channel["loc"].astype(np.float32)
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
    rows = {label.channel: row for row, label in enumerate(recording.labels)}
    return [rows[channel] for channel in recording.cap.channels]
