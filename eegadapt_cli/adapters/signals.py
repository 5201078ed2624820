"""What adapters may know of a recording: its cap and its windows, never its labels."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from eegadapt_cli.montage.cap import Cap

if TYPE_CHECKING:
    from eegadapt_cli.datasets.record import Dataset
    from eegadapt_cli.store.cache import Entry

BATCH_VALUES = 1 << 18  # a batch in float64 then stays in the processor's cache


@dataclass(frozen=True)
class Signals:
    """One recording's unlabelled windows. `key` hashes their content; None means not to cache."""

    subject: str
    cap: Cap
    blocks: Callable[[], Iterable[np.ndarray]]
    key: str | None = None
    train: bool = True

    def batches(self) -> Iterator[np.ndarray]:
        """Yield a few windows (n, channels, times) at a time, as float64 without their means."""
        for block in filter(len, self.blocks()):
            step = max(1, BATCH_VALUES // block[0].size)
            for start in range(0, len(block), step):
                batch = block[start : start + step].astype(np.float64)
                batch -= batch.mean(axis=2, keepdims=True)
                yield batch


@dataclass(frozen=True)
class Moments:
    """The mean covariance (channels, channels) of a person's windows through one cap."""

    cap: Cap
    covariance: np.ndarray
    n_windows: int


def moments(recordings: Sequence[Signals]) -> list[Moments]:
    """Pool one person's recordings by cap."""
    found = []
    for cap in dict.fromkeys(recording.cap for recording in recordings):
        total, count = np.zeros((len(cap.channels),) * 2), 0
        for batch in (b for each in recordings if each.cap == cap for b in each.batches()):
            total += (batch @ batch.mT).sum(axis=0) / batch.shape[2]
            count += len(batch)
        found.append(Moments(cap, total / max(count, 1), count))
    return found


def dataset_signals(
    dataset: "Dataset",
    entries: Sequence["Entry"],
    split_by_subject: Mapping[str, str] | None = None,
) -> list[Signals]:
    """Pair a dataset's recordings with their cached windows, under its own split or another."""
    splits = split_by_subject or {each.subject: each.split for each in dataset.recordings}
    return [
        Signals(each.subject, each.cap, entry.blocks, entry.key, splits[each.subject] == "train")
        for each, entry in zip(dataset.recordings, entries, strict=True)
    ]
