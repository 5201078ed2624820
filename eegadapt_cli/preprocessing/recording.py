"""An opened recording: which channels and which stretches of time are usable signal."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eegadapt_cli.errors import EegadaptError
from eegadapt_cli.io.annotations import Annotation
from eegadapt_cli.io.source import EpochFacts
from eegadapt_cli.montage.cap import Cap, Channel
from eegadapt_cli.preprocessing.drop_log import DropLog
from eegadapt_cli.preprocessing.quality import Read, between, length
from eegadapt_cli.preprocessing.spectra import Spectra

_AS_RECORDED = EpochFacts()


class Resolution(NamedTuple):
    """What became of one channel label of the file."""

    label: str
    channel: Channel | None  # None if it is no part of the cap
    reason: str | None  # why it is not used; a bad channel has a channel and a reason
    amplitude: float | None  # volts, where measured


@dataclass(frozen=True)
class OpenRecording:
    """A recording with its channels resolved and its samples checked."""

    name: str
    sfreq: float
    n_times: int
    cap: Cap
    read: Read  # float32 samples of the cap's channels, from `start` to `stop`
    scale: np.ndarray  # by channel, the factor from those samples to volts
    unusable: dict[str, np.ndarray]  # intervals of samples, by reason
    swing: np.ndarray  # (channels, seconds), as in `Quality`
    roughness: np.ndarray
    spectra: Spectra | None  # of a sample of its seconds, in volts; None if it is too short
    looks_like: str | None  # `EEG`, or what it is instead; None if it is too short to say
    faulty: tuple[str, ...]  # the channels that screening left out
    epoch: int | None  # samples in each epoch, if it is epochs end to end
    labels: tuple[Resolution, ...]  # in the file's order
    layout: str  # `resolve.layout` of the labels as they are meant
    renamed: tuple[str, ...]  # the old names of --rename that it has
    positions: str  # where they come from: a montage's name, "file", "template" or "none"
    events: list[Annotation]
    events_outside: int  # how many more lie outside the data
    read_triggers: Callable[[], list[Annotation]]  # a pass over the trigger channel
    problem: str | None  # a wrong unit, which `inspect` shows and all else refuses
    notes: tuple[str, ...]
    epoch_facts: EpochFacts = _AS_RECORDED
    trials: tuple[float, ...] = ()  # the time zero of each epoch, if the file holds epochs
    paused: bool = False  # it has a BioSemi pause or a BIDS discontinuity

    @property
    def duration(self) -> float:
        return self.n_times / self.sfreq

    @property
    def amplitude(self) -> float:
        """The median channel's typical standard deviation within a second, in volts."""
        used = [label.amplitude or 0.0 for label in self.labels if label.reason is None]
        return float(np.median(used))

    def check_unit(self) -> None:
        """Raise an error unless the amplitude is that of EEG."""
        if self.problem:
            raise EegadaptError(self.problem)

    def event_counts(self) -> dict[str, int]:
        """Return how often each event occurs, or else each code of the trigger channel."""
        counts = Counter(event.value for event in self.events or self.read_triggers())
        return dict(sorted(counts.items()))

    def unusable_seconds(self) -> dict[str, float]:
        """Return how much of the recording is unusable, by reason."""
        seconds = {why: length(spans) / self.sfreq for why, spans in self.unusable.items()}
        return {why: time for why, time in seconds.items() if time}

    def stretches(self) -> np.ndarray:
        """Return the intervals of unbroken signal."""
        return between(self.unusable.values(), self.n_times)

    def drop_log(self) -> DropLog:
        """Return what is left out before any window is placed."""
        return DropLog(
            duration=self.duration,
            layout=self.layout,
            renamed=self.renamed,
            left_out={label.label: label.reason for label in self.labels if label.reason},
            notes=self.notes,
            faulty=self.faulty,
            looks_like=self.looks_like,
        )
