"""The windows of a new recording, cut as those of a training set were."""

import os
from collections.abc import Iterable
from dataclasses import replace

import mne
import numpy as np
from mne.io import BaseRaw

from eegadapt_cli.errors import EegadaptError
from eegadapt_cli.io.mne_private import event_rate
from eegadapt_cli.io.objects import end_to_end
from eegadapt_cli.preprocessing.artifacts import find_artifacts
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.preprocessing.drop_log import EEG, summarise
from eegadapt_cli.preprocessing.options import reject_of
from eegadapt_cli.preprocessing.reading import examine
from eegadapt_cli.preprocessing.recording import OpenRecording
from eegadapt_cli.preprocessing.sketch import sketch
from eegadapt_cli.preprocessing.windowing import check_has_windows, cut_recording
from eegadapt_cli.progress import notice
from eegadapt_cli.windows import RecordingWindows


def open_windows(
    source: str | os.PathLike[str] | BaseRaw | mne.BaseEpochs,
    preprocessing: Preprocessing,
    sfreq: float,
    *,
    montage: str | os.PathLike[str] | None = None,
    unit: str | None = None,
    channels: str | Iterable[str] | None = None,
    reject: str | float | None = None,
) -> RecordingWindows:
    """Tile a recording with windows, or take one from the start of each epoch.

    The windows are computed as they are read. Those of `Epochs` have their events' times as onsets.
    The options are as a user types them. Where one is absent, the training set's holds if it suits
    this recording, as `reading.open_recording` describes.

    Unless `reject` is "none", bad channels are left out, and a recording that is no EEG is refused
    if the training set is known to be EEG. Without `reject`, artifacts are dropped as they were
    from the training set; if it kept them, they are kept and counted.
    """
    screen = reject is None or reject_of(reject) is not None
    if reject is not None:
        preprocessing = preprocessing.model_copy(update={"reject": reject_of(reject)})
    continuous, name, epoch = source, None, None
    if isinstance(source, mne.BaseEpochs):
        continuous = end_to_end(source.get_data(verbose="error"), source.info)
        name, epoch = "epochs", len(source.times)
    recording = examine(
        continuous,
        montage=montage,
        channels=channels,
        unit=unit,
        trained=preprocessing,
        name=name,
        epoch=epoch,
        screen=screen,
    )
    windows, log = cut_recording(recording, preprocessing, sfreq)
    if screen:
        _check_is_eeg(windows, preprocessing)
    for note in summarise({recording.name: log}):
        notice(note)
    check_has_windows(recording, windows, log, preprocessing)
    if screen and not preprocessing.reject:
        _tell_kept(recording, windows, preprocessing.window)
    windows = replace(windows, sketch=sketch(recording))
    if isinstance(source, mne.BaseEpochs):
        kept = np.round(np.array(windows.onsets) * recording.sfreq / len(source.times)).astype(int)
        return replace(windows, onsets=(source.events[kept, 0] / event_rate(source)).tolist())
    return windows


def _check_is_eeg(windows: RecordingWindows, trained: Preprocessing) -> None:
    if windows.looks_like in (EEG, None) or trained.noise_like:
        return
    finding = f"{windows.name} is no EEG: it looks like {windows.looks_like}."
    if trained.noise_like is None:
        notice(f"{finding} Unless it is generated data, its results mean nothing.")
    else:
        raise EegadaptError(
            f"{finding} Check the file and the amplifier, or use it anyway with --reject none."
        )


def _tell_kept(recording: OpenRecording, windows: RecordingWindows, length: float) -> None:
    if artifacts := find_artifacts(recording, windows.onsets, length, "auto"):
        notice(
            f"{recording.name} has an artifact in {len(artifacts)} of {len(windows.onsets)} "
            "windows. They are kept, as they were in training; --reject auto drops them."
        )
