"""The signal that prepared recordings share, from their cached traces."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.cache.entries import Cache, Entry
from eegadapt_cli.datasets.copies import SHORTEST_OVERLAP, Overlap, copies, linked_to
from eegadapt_cli.datasets.record import Dataset, Recording
from eegadapt_cli.errors import EegadaptError, listed
from eegadapt_cli.identity import digest
from eegadapt_cli.io.files import identify
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.preprocessing.quality import between
from eegadapt_cli.preprocessing.trace import CENTRE, Trace, Tracer, spool
from eegadapt_cli.progress import notice
from eegadapt_cli.store.windows import open_source, thread_map, trace_key, window_key
from eegadapt_cli.store.workspace import Workspace

_SEARCH = 1  # raise it with any change to what the search finds
_NEEDED = 4  # Hz on each side of a trace's centre, which windows must hold to stand in for a file


def cached_overlaps(
    workspace: Workspace, recordings: Sequence[tuple[Recording, Preprocessing]]
) -> tuple[list[Overlap], list[int]]:
    """Return the overlaps among recordings, and the indices of those that could not be checked."""
    cache = Cache(workspace.cache, "traces")
    if entry := cache.get(digest(_SEARCH, [trace_key(each.key) for each, _ in recordings])):
        return _overlaps(entry.read()), []
    with TemporaryDirectory() as folder:
        writable = os.access(cache.root if cache.root.exists() else workspace.root, os.W_OK)
        into = cache if writable else Cache(Path(folder), cache.kind)
        traces = thread_map("Reading traces", lambda item: _trace(cache, into, *item), recordings)
        key = digest(_SEARCH, [trace and trace.entry.key for trace in traces])
        rows = entry.read() if (entry := cache.get(key)) else into.array(key, lambda: _rows(traces))
    return _overlaps(rows), [index for index, trace in enumerate(traces) if not trace]


def subjects_with_copies(
    workspace: Workspace, own: Dataset, seen: Collection[str], other: Dataset
) -> set[str]:
    """Return the subjects of `other` who share signal with the subjects `seen` of `own`."""
    both = [(each, data.preprocessing) for data in (own, other) for each in data.recordings]
    recordings, count = [each for each, _ in both], len(own.recordings)
    overlaps, unchecked = cached_overlaps(workspace, both)
    pairs = copies([each.sha256 for each in recordings], [each.sketch for each in recordings])
    pairs += [(overlap.first, overlap.second) for overlap in overlaps]
    trained = [at for at in range(count) if recordings[at].subject in seen]
    if names := [
        recordings[at].name for at in unchecked if at >= count or recordings[at].subject in seen
    ]:
        notice(
            f"Could not check whether {other.name} has processed copies of recordings of "
            f"{own.name}. If it has, the scores are too high. These files have changed or gone, "
            f"and their cached windows are gone or too short: {listed(names, 3)}. Put them back, "
            "or `prepare` them where they are now."
        )
    # A person's other recordings are that person too.
    for start, dataset in ((0, own), (count, other)):
        first: dict[str, int] = {}
        for at, each in enumerate(dataset.recordings, start):
            pairs.append((first.setdefault(each.subject, at), at))
    return {recordings[at].subject for at in linked_to(trained, pairs) if at >= count}


def _rows(traces: Sequence[Trace | None]) -> np.ndarray:
    """Search, and return a row for each overlap, after one of zeros that any entry needs."""
    from eegadapt_cli.datasets.overlaps.search import find_overlaps  # which needs SciPy

    there = [index for index, trace in enumerate(traces) if trace]
    found = find_overlaps([trace for trace in traces if trace])
    spans = [(there[first], there[second], *span) for first, second, *span in found]
    return np.array([(0.0,) * len(Overlap._fields), *spans])


def _overlaps(rows: np.ndarray) -> list[Overlap]:
    return [Overlap(int(first), int(second), *span) for first, second, *span in rows[1:].tolist()]


def _trace(
    cache: Cache, into: Cache, recording: Recording, preprocessing: Preprocessing
) -> Trace | None:
    """Return a trace from the cache, else from the file, else from the cached windows."""
    key = trace_key(recording.key)
    if entry := cache.get(key):
        return Trace.of(entry)
    with suppress(EegadaptError, PermissionError), spool() as file:
        if identify(recording.path, {recording.stamp: recording.sha256})[1] == recording.sha256:
            opened = open_source(recording.source, preprocessing)
            return Tracer.of(opened, file).store(into, key, opened.cap.names)
    if entry := cache.get(key := digest(key, "of windows")):
        return Trace.of(entry)
    low, high = preprocessing.band
    if (low or 0) > CENTRE - _NEEDED or (high or np.inf) < CENTRE + _NEEDED:
        return None
    for sfreq in sorted({model.sfreq for model in MODELS.values()}):
        if entry := Cache(cache.root, "windows").get(window_key(recording.key, sfreq)):
            return _trace_of_windows(into, key, recording, entry, sfreq)
    return None


def _trace_of_windows(
    cache: Cache, key: str, recording: Recording, windows: Entry, sfreq: float
) -> Trace | None:
    """Lay the windows where they were in the recording. Short stretches are of no use."""
    _, n_channels, size = windows.shape
    firsts = np.round(np.array(recording.onsets) * sfreq).astype(np.int64)
    n_times = int(firsts[-1]) + size
    blank = between([np.column_stack([firsts, firsts + size + 1])], n_times)
    stretches = between([blank], n_times)
    if np.diff(stretches).max() < SHORTEST_OVERLAP * sfreq:
        return None

    def read(start: int, stop: int) -> np.ndarray:
        data = np.zeros((n_channels, stop - start + 2 * size), np.float32)
        low, high = np.searchsorted(firsts, [start - size, stop]).tolist()
        for row in range(low, high):
            at = firsts[row] - start + size
            data[:, at : at + size] = windows.rows(row, row + 1)[0]
        return data[:, size:-size]

    with spool() as file:
        tracer = Tracer(read, n_times, sfreq, np.ones(n_channels), blank, file)
        return tracer.store(cache, key, recording.cap.names)
