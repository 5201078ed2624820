"""The overlaps among many recordings, in time that grows with their total length.

Landmarks are sorted by hash. Equal ones vote for a pair of recordings and a lag, and only where
votes agree are the two signals compared.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from eegadapt_cli.datasets.copies import Overlap
from eegadapt_cli.datasets.overlaps.coherence import COHERENT, shared_signal
from eegadapt_cli.datasets.overlaps.derivations import choose_derivations
from eegadapt_cli.datasets.overlaps.landmarks import landmarks
from eegadapt_cli.datasets.overlaps.piles import Piles
from eegadapt_cli.preprocessing.trace import Trace
from eegadapt_cli.progress import track

_LANDMARK = np.dtype([("key", "u8"), ("recording", "u4"), ("time", "f4")])
_VOTE = np.dtype([("key", "u8"), ("time", "f4"), ("lag", "f4")])
_PER_SECOND = 2  # landmarks of a derivation, about
_NEIGHBOURS = 8  # a landmark that many recordings have links each to the next few only
_FEWEST_VOTES = 3
_SAME_LAG = 0.1  # seconds
_SILENCE = 20.0  # seconds without a vote, which end an overlap
_LANDMARK_SECONDS = 2.5
_COMPARED = 12.0  # seconds at a time
_TRIES = 3


def find_overlaps(traces: Sequence[Trace]) -> list[Overlap]:
    """Return the stretches that two of these share. Many copies of one are linked in a chain."""
    chosen = choose_derivations([trace.names for trace in traces])
    expected = _PER_SECOND * sum(trace.duration * len(chosen[trace.names]) for trace in traces)
    with TemporaryDirectory() as folder, track("Looking for copies", len(traces)) as advance:
        marks = Piles(Path(folder, "landmarks"), _LANDMARK, expected)
        for index, trace in enumerate(traces):
            for hashes, times in landmarks(trace, chosen[trace.names]):
                marks.add(key=hashes, recording=index, time=times)
            advance(1)
        votes = Piles(Path(folder, "votes"), _VOTE, expected)
        for pile in marks:
            _vote(pile, len(traces), votes)
        found = (
            _confirmed(traces, *divmod(int(run["key"][0]), len(traces)), run)
            for pile in votes
            for run in _agreeing(pile)
        )
        return sorted(filter(None, found))


def _vote(marks: np.ndarray, count: int, votes: Piles) -> None:
    """Add a vote for each two recordings with the same landmark. Its key stands for the pair."""
    keys = np.sort(marks["key"])
    if not len(repeated := keys[1:][keys[1:] == keys[:-1]]):
        return
    marks = marks[np.argsort(marks["key"], kind="stable")]
    marks = marks[repeated[np.searchsorted(repeated[:-1], keys)] == keys]
    for step in range(1, _NEIGHBOURS + 1):
        a, b = marks[:-step], marks[step:]
        same = (a["key"] == b["key"]) & (a["recording"] != b["recording"])
        a, b = a[same], b[same]
        pair = a["recording"].astype(np.uint64) * count + b["recording"]
        votes.add(key=pair, time=a["time"], lag=b["time"] - a["time"])


def _agreeing(votes: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the runs of votes for one pair and lag, each in the order of time."""
    if not len(votes):
        return
    votes = votes[np.lexsort((votes["lag"], votes["key"]))]
    apart = (np.diff(votes["key"]) != 0) | (np.diff(votes["lag"]) > _SAME_LAG)
    votes = votes[np.lexsort((votes["time"], np.r_[0, np.cumsum(apart)]))]
    edges = np.flatnonzero(np.r_[True, apart | (np.diff(votes["time"]) > _SILENCE), True])
    for at in np.flatnonzero(np.diff(edges) >= _FEWEST_VOTES):
        yield votes[edges[at] : edges[at + 1]]


def _confirmed(
    traces: Sequence[Trace], first: int, second: int, votes: np.ndarray
) -> Overlap | None:
    one, other, times = traces[first], traces[second], votes["time"].tolist()
    lag = float(np.median(votes["lag"]))
    begin, end = times[0], times[-1] + _LANDMARK_SECONDS
    earliest, latest = max(0, -lag), min(one.duration, other.duration - lag)
    # Few votes may span too little to judge by.
    size = min(max(end - begin, _COMPARED / 2), _COMPARED)
    middles = {times[len(times) * (n + 1) // (_TRIES + 1)] for n in range(_TRIES)}
    starts = {max(min(at - size / 2, end - size, latest - size), earliest) for at in middles}
    if not any(shared_signal(one, other, at, at + size, lag) > COHERENT for at in sorted(starts)):
        return None
    begin = earliest if begin - earliest < _SILENCE / 4 else begin
    end = latest if latest - end < _SILENCE / 4 else end
    return Overlap(first, second, begin, end, lag)
