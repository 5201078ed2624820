"""A recording's trace: its band around 16 Hz, at about 20 complex samples a second.

Nearly every filter and rate leaves that band, so a processed copy is recognised by it.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from tempfile import SpooledTemporaryFile
from typing import IO, TYPE_CHECKING

import numpy as np

from eegadapt_cli.cache.entries import Cache, Entry
from eegadapt_cli.preprocessing.quality import FLAT, MISSING, PIECE_VALUES, Read, merged

if TYPE_CHECKING:
    from eegadapt_cli.preprocessing.recording import OpenRecording

CENTRE = 16.0  # Hz
REACH = 7.5  # Hz on each side of it, where half of the amplitude is left
_RATE = 20  # Hz, at least
_SPAN = 0.6  # seconds, of the filter
_VALUES_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Trace:
    """A cached trace. Its entry holds µV as (times, channels, 2), and 0 for no signal."""

    entry: Entry
    names: tuple[str, ...]
    rate: float
    start: float  # the time of its first sample in the recording

    @classmethod
    def of(cls, entry: Entry) -> "Trace":
        return cls(entry, tuple(entry.attrs["names"]), entry.attrs["rate"], entry.attrs["start"])

    @property
    def duration(self) -> float:
        """The length of the recording in seconds."""
        return 2 * self.start + self.entry.shape[0] / self.rate

    def read(self, begin: float, end: float, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the times between two, and there the sums of channels that `weights` has as rows.

        The signal is shifted down by CENTRE Hz.
        """
        edges = np.ceil((np.array([begin, end]) - self.start) * self.rate)
        first, last = edges.clip(0, self.entry.shape[0]).astype(int).tolist()
        times, used = self.start + np.arange(first, last) / self.rate, weights.any(axis=0)
        parts = self.entry.rows(first, last)[:, used].astype(np.float32, order="C")
        sums = weights[:, used] @ parts.view(np.complex64)[..., 0].T
        return times, sums * np.exp(-2j * np.pi * CENTRE * times).astype(np.complex64)


class Tracer:
    """Computes a trace from the samples that pass through its `read`, and reads any others itself.

    `scale` takes each channel to volts, `blank` are the intervals of samples that are no signal,
    and `spool` holds the result meanwhile.
    """

    def __init__(
        self,
        read: Read,
        n_times: int,
        sfreq: float,
        scale: np.ndarray,
        blank: np.ndarray,
        spool: IO[bytes],
    ) -> None:
        self._read, self._blank, self._spool, self._done = read, blank, spool, 0
        self._scale = (1e6 * scale).astype(np.float32)[:, None, None]
        self._kernel = _kernel(sfreq)
        self._taps, self._step = len(self._kernel) // 2, self._kernel.shape[1]
        self.length = max(n_times // self._step - self._taps + 1, 0)
        self.rate, self.start = sfreq / self._step, (self._taps * self._step - 1) / 2 / sfreq

    @classmethod
    def of(cls, recording: "OpenRecording", spool: IO[bytes]) -> "Tracer":
        spans = merged(recording.unusable[why] for why in (MISSING, FLAT))
        return cls(
            recording.read, recording.n_times, recording.sfreq, recording.scale, spans, spool
        )

    def read(self, start: int, stop: int) -> np.ndarray:
        """Return samples of the recording."""
        self._catch_up(min(math.ceil(start / self._step), self.length))
        data = self._read(start, stop)
        if start <= self._done * self._step:
            self._filter(data[:, self._done * self._step - start :])
        return data

    def store(self, cache: Cache, key: str, names: Sequence[str]) -> Trace:
        """Finish the trace and cache it."""
        attrs = {"names": names, "rate": self.rate, "start": self.start}
        return Trace.of(cache.put(key, max(self.length, 1), self._blocks(), attrs))

    def _blocks(self) -> Iterator[np.ndarray]:
        if not self.length:  # shorter than the filter
            yield np.zeros((1, len(self._scale), 2), np.float16)
        self._catch_up(self.length)
        self._spool.seek(0)
        while block := self._spool.read(4 * len(self._scale) * 4096):
            yield np.frombuffer(block, np.float16).reshape(-1, len(self._scale), 2)

    def _catch_up(self, goal: int) -> None:
        most = max(PIECE_VALUES // (len(self._scale) * self._step), self._taps)
        while self._done < goal:
            stop = min(self._done + most, goal) + self._taps - 1
            self._filter(self._read(self._done * self._step, stop * self._step))

    def _filter(self, data: np.ndarray) -> None:
        taps, step, count = self._taps, self._step, data.shape[1] // self._step
        cells = data[:, : count * step].reshape(len(data), count, step).transpose(0, 2, 1)
        most = max(_VALUES_AT_ONCE // (2 * taps * len(data)), 8 * taps)
        for at in range(0, count - taps + 1, most):
            size = min(most, count - taps + 1 - at)
            with np.errstate(invalid="ignore", over="ignore"):
                parts = self._kernel @ cells[..., at : at + size + taps - 1]
                sums = parts[:, :2, :size].copy()
                for tap in range(1, taps):
                    sums += parts[:, 2 * tap : 2 * tap + 2, tap : tap + size]
                sums *= self._scale
            sums[~(np.abs(sums) < np.finfo(np.float16).max)] = 0
            firsts, (starts, stops) = (self._done + np.arange(size)) * step, self._blank.T
            begun = np.searchsorted(starts, firsts + taps * step)
            sums[..., begun > np.searchsorted(stops, firsts, "right")] = 0
            self._spool.write(sums.transpose(2, 0, 1).astype(np.float16, order="C").tobytes())
            self._done += size


def spool() -> IO[bytes]:
    """Return a temporary file for a `Tracer`, which stays in memory while it is small."""
    return SpooledTemporaryFile(16 << 20)


@lru_cache(maxsize=16)
def _kernel(sfreq: float) -> np.ndarray:
    """Return a complex band-pass in polyphase form: each tap is a real and an imaginary row."""
    step = max(int(sfreq / _RATE), 1)
    size = math.ceil(_SPAN * sfreq / step) * step
    time = (np.arange(size) - (size - 1) / 2) / sfreq
    angle = 2 * np.pi * (time / _SPAN).clip(-0.5, 0.5)
    blackman = 0.42 + 0.5 * np.cos(angle) + 0.08 * np.cos(2 * angle)
    low_pass = np.sinc(2 * REACH * time) * blackman
    taps = low_pass / low_pass.sum() * np.exp(-2j * np.pi * CENTRE * time)
    taps = (taps - blackman * taps.sum() / blackman.sum()).reshape(-1, step)  # blind to an offset
    return np.stack([taps.real, taps.imag], axis=1).reshape(-1, step).astype(np.float32)
