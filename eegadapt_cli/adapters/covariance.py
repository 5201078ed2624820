"""The covariances that adapters are fitted on. They never see a target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from eegadapt_cli.cache.entries import Entry
from eegadapt_cli.cache.rows import LazyArray, blocks_at
from eegadapt_cli.montage.cap import Cap
from eegadapt_cli.windows import RecordingWindows

BATCH_VALUES = 1 << 18  # a batch in float64 then stays in the processor's cache


@dataclass(frozen=True)
class Covariance:
    """The mean covariance (channels, channels) of a person's windows through one cap."""

    cap: Cap
    covariance: np.ndarray
    n_windows: int


def centred_batches(recording: RecordingWindows) -> Iterator[np.ndarray]:
    """Yield a few windows (n, channels, times) at a time, as float64 without their means."""
    for block in filter(len, recording.data.blocks()):
        step = max(1, BATCH_VALUES // block[0].size)
        for start in range(0, len(block), step):
            batch = block[start : start + step].astype(np.float64)
            batch -= batch.mean(axis=2, keepdims=True)
            yield batch


def sampled_covariances(recording: RecordingWindows, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the covariance of each of these windows. Of a cache entry, no others are read."""
    for window in _sampled(recording.data, rows):
        centred = window.astype(np.float64)
        centred -= centred.mean(axis=1, keepdims=True)
        yield centred @ centred.T / centred.shape[1]


def _sampled(data: LazyArray, rows: np.ndarray) -> Iterator[np.ndarray]:
    if isinstance(data, Entry):
        for row in rows:
            window = np.empty(data.shape[1:], data.dtype)
            data.read_into(window, int(row))
            yield window
        return
    for block in blocks_at(data, rows):
        yield from block


def mean_covariances(recordings: Sequence[RecordingWindows]) -> list[Covariance]:
    """Pool one person's recordings by cap."""
    found = []
    for cap in dict.fromkeys(recording.cap for recording in recordings):
        total, count = np.zeros((len(cap.channels),) * 2), 0
        for batch in (b for each in recordings if each.cap == cap for b in centred_batches(each)):
            total += (batch @ batch.mT).sum(axis=0) / batch.shape[2]
            count += len(batch)
        found.append(Covariance(cap, total / max(count, 1), count))
    return found
