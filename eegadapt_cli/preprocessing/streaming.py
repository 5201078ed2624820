"""The windows of a new recording, cut as those of a training set were."""

import os
from collections.abc import Iterable
from contextlib import suppress

import mne
import numpy as np
from mne.io import BaseRaw

from eegadapt_cli.cache.rows import Computed
from eegadapt_cli.errors import EegadaptError, UsageError, listed
from eegadapt_cli.io.objects import end_to_end
from eegadapt_cli.io.opening import open_recording
from eegadapt_cli.io.units import unit_name
from eegadapt_cli.montage.positions import load_montage
from eegadapt_cli.montage.resolve import find, layout
from eegadapt_cli.names import split_list
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.preprocessing.filtering import cut_windows
from eegadapt_cli.preprocessing.findings import Findings, summarise
from eegadapt_cli.preprocessing.reading import about, read_signal
from eegadapt_cli.preprocessing.windowing import place_windows, whole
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
    The options are as a user types them. Where one is absent, the training set's holds only if it
    suits this recording: its unit if the file's own is implausible, its montage if the numbered
    labels are the same, and its channels if most are there and it is not another net.
    """
    if isinstance(source, mne.BaseEpochs):
        opened = open_recording(end_to_end(source.get_data(verbose="error"), source.info))
        opened.name, opened.epoch = "epochs", len(source.times)
    else:
        opened = open_recording(source)
    labels = opened.raw.ch_names
    trained, chosen = preprocessing.montage, preprocessing.channels or ()
    if trained and layout(labels) not in trained.layouts:  # another net
        trained, chosen = None, ()
    positions = load_montage(montage) if montage else trained
    only = split_list(channels) or _those_there(chosen, labels)
    with about(opened.name):
        signal = read_signal(opened, positions, only, unit and unit_name(unit), preprocessing.unit)
        if signal.problem:
            raise EegadaptError(signal.problem)
        window = preprocessing.window
        starts, _, dropped = place_windows(signal, whole(signal, window), window)
        findings = Findings(
            cap=signal.cap,
            duration=signal.duration,
            onsets=tuple(starts),
            dropped=dropped,
            left_out=signal.left_out,
            notes=signal.notes,
        )
        for note in summarise({opened.name: findings}):
            notice(note)
        if not starts:
            raise EegadaptError(
                f"Its {signal.duration:.3g} s hold no usable window of {window:g} s."
            )
    onsets = np.array(starts)
    if isinstance(source, mne.BaseEpochs):
        kept = np.round(onsets * signal.sfreq / len(source.times)).astype(int)
        onsets = source.events[kept, 0] / np.asarray(source._raw_sfreq).item()
    shape = (len(starts), len(signal.cap.channels), round(window * sfreq))
    data = Computed(shape, lambda: cut_windows(signal, starts, preprocessing, sfreq))
    return RecordingWindows(opened.name, signal.cap, data, onsets.tolist())


def _those_there(chosen: tuple[str, ...], labels: list[str]) -> list[str] | None:
    """Return the training set's chosen channels that a file has, unless it is another cap."""
    there = []
    for name in chosen:
        with suppress(UsageError):
            find(labels, [name])
            there.append(name)
    most = 2 * len(there) > len(chosen)
    if lacking := [name for name in chosen if name not in there]:
        used = "the other chosen ones" if most else "all of its own"
        notice(
            f"A recording lacks {listed(lacking)} of the channels chosen for training, so {used} "
            "are used. --channels chooses otherwise."
        )
    return there if most else None
