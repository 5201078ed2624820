"""MNE Epochs as a recording with events, so that their windows are those of their Raw."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import mne
import numpy as np
from mne.io import BaseRaw

from eegadapt_cli.errors import UsageError
from eegadapt_cli.io.channels import channel_types, has_positions
from eegadapt_cli.io.mne_private import event_rate, unloaded_raw, with_samples
from eegadapt_cli.io.source import EpochFacts

LARGEST_OBJECT = 2e9  # bytes as float32, beyond which MNE splits a file
_OFFSET = 5  # standard deviations; a mean beyond that is no part of a high-passed signal


@dataclass(frozen=True)
class ArrayEpochs:
    """Epochs that follow each other, without the cost of MNE's. `tmin` is that of each."""

    data: np.ndarray  # (epochs, channels, times)
    info: mne.Info
    tmin: float


@dataclass(frozen=True)
class Laid:
    """A Raw that holds some epochs."""

    raw: BaseRaw
    events: list[float]  # each epoch's time zero, in seconds from the first sample of `raw`
    epoch: int | None  # samples in each epoch, if they are end to end
    facts: EpochFacts
    extent: tuple[float, int, float]  # an epoch's first time, its samples, and their rate
    times: np.ndarray  # as in `event_times`
    names: list[str]  # as in `event_names`


def lay(epochs: mne.BaseEpochs | ArrayEpochs, high_pass: float | None) -> Laid:
    """Return the Raw that the Epochs still hold, or else the epochs end to end."""
    info, tmin, raw = epochs.info, epochs.tmin, None
    rate = info["sfreq"]
    if isinstance(epochs, ArrayEpochs):
        data, tmin, baselined = np.asarray(epochs.data, float), round(tmin * rate) / rate, False
        grid, times = np.zeros(len(data)), np.arange(len(data)) * data.shape[2] / rate
        names = ["1"] * len(data)  # as MNE names them
    else:
        data = epochs.get_data(copy=False, verbose="error")  # which drops those to be rejected
        raw, baselined = held_raw(epochs), epochs.baseline is not None
        grid, times, names = grid_times(epochs), event_times(epochs), event_names(epochs)
    size = data.shape[2]
    described = (tmin, size, rate), times, names
    if len(data) and raw:
        assert isinstance(epochs, mne.BaseEpochs)
        copy = bare_copy(raw, epochs.picks, info)
        return Laid(copy, times.tolist(), None, EpochFacts(), *described)
    events = np.arange(len(data)) * size / rate - tmin
    whole_seconds = not tmin and not (grid % 1).any()
    facts = facts_of(info, () if whole_seconds else (events - grid).tolist())
    if facts.high_passed(high_pass):
        data = without_offsets(data, baselined)
    return Laid(end_to_end(data, info), events.tolist(), size, facts, *described)


def held_raw(epochs: mne.BaseEpochs) -> BaseRaw | None:
    """Return the Raw of Epochs that are not loaded yet, unless they project it or it is huge."""
    raw = unloaded_raw(epochs)
    if not isinstance(raw, BaseRaw) or 4 * raw.n_times * len(epochs.ch_names) > LARGEST_OBJECT:
        return None
    active = [sum(each["active"] for each in own.info["projs"]) for own in (epochs, raw)]
    return raw if active[0] == active[1] else None


def times_in(raw: BaseRaw, epochs: mne.BaseEpochs) -> list[float]:
    """Return the events of Epochs in seconds from the first sample of their Raw."""
    return ((epochs.events[:, 0] - raw.first_samp) / raw.info["sfreq"]).tolist()


def event_times(epochs: mne.BaseEpochs) -> np.ndarray:
    """Return each event's time. Events that only count the epochs put them end to end."""
    if raw := held_raw(epochs):
        return np.array(times_in(raw, epochs))
    samples = epochs.events[:, 0]
    if len(samples) > 1 and np.median(np.diff(np.sort(samples))) <= 1:
        return np.arange(len(samples)) * len(epochs.times) / epochs.info["sfreq"] - epochs.tmin
    return samples / event_rate(epochs)


def grid_times(epochs: mne.BaseEpochs) -> np.ndarray:
    """Return each event's time since the sample from which its Raw is resampled, or 0.

    The events of an `EpochsArray` are made up, or shifted by concatenation.
    """
    if isinstance(epochs, mne.EpochsArray):
        return np.zeros(len(epochs.events))
    return epochs.events[:, 0] / event_rate(epochs)


def event_names(epochs: mne.BaseEpochs) -> list[str]:
    """Return the name of each epoch's event."""
    names = {code: str(name) for name, code in epochs.event_id.items()}
    return [names[code] for code in epochs.events[:, 2]]


def are_trials(parts: Sequence[mne.BaseEpochs]) -> bool:
    """Whether these are cut at events, and do not just tile runs of one class."""
    first = parts[0]
    events = np.concatenate([part.events for part in parts])
    if any(part.tmin for part in parts) or len(events) < 2:
        return any(part.tmin for part in parts)
    steps = np.abs(np.diff(events[:, 0]))
    usual = np.median(steps)
    length = (len(first.times) + 1) * event_rate(first) / first.info["sfreq"]
    changes = np.count_nonzero(np.diff(events[:, 2]))
    return bool(usual > length or changes > max(1, len(events) / 10))


def facts_of(info: mne.Info, origins: Iterable[float] = ()) -> EpochFacts:
    """Return the edges at which epochs have been filtered, with their origins."""
    high = info["lowpass"] if info["lowpass"] < info["sfreq"] / 2 else 0.0
    return EpochFacts(origins=tuple(origins), band=(info["highpass"], high))


def without_offsets(data: np.ndarray, baselined: bool) -> np.ndarray:
    """Remove from high-passed epochs the constant that a baseline or the amplifier added."""
    mean = data.mean(axis=2, keepdims=True)
    if not baselined:
        mean[np.abs(mean) <= _OFFSET * data.std(axis=2, keepdims=True)] = 0
    return data - mean


def covers(first: float, n_times: int, rate: float, tmin: float, length: float) -> bool:
    """Whether `n_times` samples from the time `first` hold a window from `tmin`."""
    start = round((tmin - first) * rate)
    stop = min(start + round(length * rate), round((tmin - first + length) * rate))
    return start >= 0 and stop <= n_times


def holds(epochs: mne.BaseEpochs, tmin: float, length: float) -> bool:
    """Whether each epoch holds a window from `tmin` after its event."""
    return covers(epochs.tmin, len(epochs.times), epochs.info["sfreq"], tmin, length)


def uncovered(first: float, last: float, tmin: float, length: float) -> UsageError:
    """Return the error for Epochs from `first` to `last` that lack some of the window."""
    return UsageError(
        f"The epochs last {last - first:.3g} s, from {first:.3g} to {last:.3g} s around their "
        f"events, but a window is {length:g} s, from {tmin:g} s. Cut them with tmin={tmin:g} and "
        f"tmax={tmin + length:g} or wider, or give the Raw."
    )


def end_to_end(data: np.ndarray, info: mne.Info, precision: type = np.float64) -> BaseRaw:
    """Lay epochs of shape (epochs, channels, times) one after the other.

    Positions are rounded to `precision`. The result's `info` is shared, and must not be changed.
    """
    if not len(data):
        raise UsageError("The Epochs object has no epoch left.")
    samples = np.concatenate(data, axis=1, dtype=np.float64)
    return _bare_raw(samples, info, info["sfreq"], _locations(info).astype(precision))


def bare_copy(raw: BaseRaw, picks: np.ndarray | None, info: mne.Info) -> BaseRaw:
    """Copy the channels that `info` describes, with their annotations, to start at time zero."""
    places = _locations(info) * (1 if has_positions(raw) else np.nan)
    copy, marks = _bare_raw(raw.get_data(picks), info, raw.info["sfreq"], places), raw.annotations
    concerned = [[name for name in own if name in copy.ch_names] for own in marks.ch_names]
    onsets = marks.onset - raw.first_time
    copied = mne.Annotations(onsets, marks.duration, marks.description, None, concerned)
    copied.delete([at for at, own in enumerate(marks.ch_names) if own and not concerned[at]])
    return copy.set_annotations(copied, verbose="error")


def _locations(info: mne.Info) -> np.ndarray:
    return np.array([channel["loc"] for channel in info["chs"]])


def _bare_raw(samples: np.ndarray, info: mne.Info, sfreq: float, places: np.ndarray) -> BaseRaw:
    """Copy the channels, and nothing about the person or the day."""
    names, types, bads = map(tuple, (info.ch_names, channel_types(info), info["bads"]))
    return with_samples(
        _empty_raw(names, sfreq, types, bads, places.astype(float).tobytes()), samples
    )


@lru_cache(maxsize=8)
def _empty_raw(
    names: tuple[str, ...],
    sfreq: float,
    types: tuple[str, ...],
    bads: tuple[str, ...],
    places: bytes,
) -> mne.io.RawArray:
    """MNE takes longer to make a Raw than we take to screen one window."""
    plain = plain_info(names, sfreq, types)
    raw = mne.io.RawArray(np.zeros((len(names), 1)), plain, verbose="error")  # which copies it
    for channel, place in zip(
        raw.info["chs"], np.frombuffer(places).reshape(len(names), -1), strict=True
    ):
        channel["loc"] = place.copy()
    raw.info["bads"] = list(bads)
    return raw


@lru_cache(maxsize=8)
def plain_info(names: tuple[str, ...], sfreq: float, types: tuple[str, ...]) -> mne.Info:
    """Describe channels without positions. The result is shared, and must not be changed."""
    return mne.create_info(list(names), sfreq, list(types), verbose="error")
