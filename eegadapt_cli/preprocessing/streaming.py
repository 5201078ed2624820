"""The windows of a new recording, cut as those of a training set were."""

import os
from collections.abc import Iterable
from dataclasses import replace

import mne
import numpy as np
from mne.io import BaseRaw

from eegadapt_cli.io.mne_private import event_rate
from eegadapt_cli.io.objects import end_to_end
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.preprocessing.drop_log import summarise
from eegadapt_cli.preprocessing.reading import examine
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
) -> RecordingWindows:
    """Tile a recording with windows, or take one from the start of each epoch.

    The windows are computed as they are read. Those of `Epochs` have their events' times as onsets.
    The options are as a user types them. Where one is absent, the training set's holds if it suits
    this recording, as `reading.open_recording` describes.
    """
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
    )
    windows, log = cut_recording(recording, preprocessing, sfreq)
    for note in summarise({recording.name: log}):
        notice(note)
    check_has_windows(recording, windows, preprocessing)
    if isinstance(source, mne.BaseEpochs):
        kept = np.round(np.array(windows.onsets) * recording.sfreq / len(source.times)).astype(int)
        return replace(windows, onsets=(source.events[kept, 0] / event_rate(source)).tolist())
    return windows
