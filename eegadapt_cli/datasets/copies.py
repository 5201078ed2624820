"""One recording under two names, and what becomes of it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from eegadapt_cli.datasets.record import Recording
from eegadapt_cli.errors import EegadaptError
from eegadapt_cli.grouping import grouped

SHORTEST_OVERLAP = 8.0  # seconds; a shorter one may be missed
_SAME_SIGNAL = 0.9999  # correlation of two sketches
_TABLES, _BITS = 10, 24  # two sketches that alike meet in no table once in 10¹⁰ times
_MOST_OF_IT = 0.9  # of a recording's windows
_NAMED = 5


class Overlap(NamedTuple):
    """Seconds `begin` to `end` of the recording `first` recur in `second`, `lag` seconds later."""

    first: int
    second: int
    begin: float
    end: float
    lag: float


def copies(hashes: Sequence[str], sketches: Sequence[Sequence[float]]) -> list[tuple[int, int]]:
    """Return each pair of recordings, earlier first, with the same bytes or the same samples."""
    same = grouped(range(len(hashes)), hashes.__getitem__).values()
    pairs = {pair for group in same for pair in combinations(group, 2)}
    points = np.array(sketches, np.float32)
    live = np.flatnonzero(points.any(axis=1))
    for planes in np.random.default_rng(0).standard_normal((_TABLES, points.shape[1], _BITS)):
        cells = (points[live] @ planes > 0) @ (1 << np.arange(_BITS))
        _, which, counts = np.unique(cells, return_inverse=True, return_counts=True)
        crowded = np.flatnonzero(counts[which] > 1).tolist()
        for group in grouped(crowded, which.__getitem__).values():
            members = live[group]
            alike = np.triu(points[members] @ points[members].T > _SAME_SIGNAL, 1)
            pairs.update((a, b) for a, b in members[np.argwhere(alike)].tolist())
    return sorted(pairs)


def without_copies(
    recordings: Sequence[Recording], overlaps: Iterable[Overlap], window: float
) -> tuple[list[Recording], list[str], set[tuple[str, str]]]:
    """Count a recording once. Refuse copies that could land in two splits or that disagree.

    Also return notes, and the pairs of subjects that share a recording.
    """
    exact = copies([each.sha256 for each in recordings], [each.sketch for each in recordings])
    shared: dict[tuple[int, int], list[Overlap]] = {pair: [] for pair in exact}
    shared = grouped(overlaps, lambda overlap: (overlap.first, overlap.second)) | shared
    dropped: dict[int, str] = {}
    linked, refusals, partial = set(), [], {}
    for (first, second), spans in sorted(shared.items(), key=lambda item: (bool(item[1]), item[0])):
        one, other = recordings[first], recordings[second]
        a, b, same = one.source, other.source, _described(one, other, spans)
        if a.split != b.split or (a.subject != b.subject and a.split is None):
            splits = f"in the splits {a.split} and {b.split}" if a.split else "under two subjects"
            refusals.append(f"{same}, {splits}.")
            continue
        if a.subject != b.subject:
            linked.add((a.subject, b.subject))
        ours, theirs = _twins(one, other, spans, window)
        if not (ours or theirs):
            continue  # different parts of one file
        agreeing = sum(one.targets[at] == other.targets[twin] for at, twin in ours.items())
        if agreeing < (len(ours) / 2 if spans else len(ours)):
            refusals.append(f"{same}, with different labels.")
        elif not spans and len(theirs) == len(other.onsets):
            dropped.setdefault(second, f"{same}; it is counted once.")
        elif not {first, second} & dropped.keys():
            covered = {second: len(theirs), first: len(ours)}
            if spare := [
                at for at, n in covered.items() if n >= _MOST_OF_IT * len(recordings[at].onsets)
            ]:
                lesser = min(spare, key=lambda at: _size(recordings[at]))
                dropped[lesser] = f"{same}; it is counted once, without {recordings[lesser].name}."
            else:
                partial[first, second] = (
                    f"{same}, so {max(covered.values())} windows count twice. Crop one of them."
                )
    if refusals:
        raise EegadaptError(_refusal(refusals))
    notes = [note for pair, note in partial.items() if not dropped.keys() & pair]
    kept = [item for index, item in enumerate(recordings) if index not in dropped]
    return kept, [*dropped.values(), *notes], linked


def linked_to(known: Iterable[int], pairs: Iterable[tuple[int, int]]) -> set[int]:
    """Return these recordings, and all that a chain of pairs leads to."""
    neighbours = defaultdict(list)
    for a, b in pairs:
        neighbours[a].append(b)
        neighbours[b].append(a)
    found = set(known)
    waiting = list(found)
    while waiting:
        new = set(neighbours[waiting.pop()]) - found
        found |= new
        waiting += new
    return found


def _size(recording: Recording) -> tuple[int, int]:
    return len(recording.onsets), len(recording.cap.names)


def _described(one: Recording, other: Recording, spans: Sequence[Overlap]) -> str:
    both = f"{one.name} ({one.subject}) and {other.name} ({other.subject})"
    if not spans:
        return f"{both} are the same recording"
    _, _, begin, end, lag = max(spans, key=lambda span: span.end - span.begin)
    more = ", and more" if len(spans) > 1 else ""
    return (
        f"{both} hold the same signal ({begin:.0f} to {end:.0f} s of the first is "
        f"{max(begin + lag, 0):.0f} to {end + lag:.0f} s of the second{more})"
    )


def _twins(
    one: Recording, other: Recording, spans: Sequence[Overlap], window: float
) -> tuple[dict[int, int], dict[int, int]]:
    """For each of two recordings, map its windows to those of the other with half their signal."""
    if not spans:  # the same samples, so the same onsets
        _, here, there = np.intersect1d(one.onsets, other.onsets, return_indices=True)
        return dict(zip(here, there, strict=True)), dict(zip(there, here, strict=True))
    ours: dict[int, int] = {}
    theirs: dict[int, int] = {}
    for _, _, begin, end, lag in spans:
        a, b = np.array(one.onsets) + window / 2, np.array(other.onsets) + window / 2 - lag
        ours.update(_nearest(a, b, begin, end, window))
        theirs.update(_nearest(b, a, begin, end, window))
    return ours, theirs


def _nearest(
    middles: np.ndarray, others: np.ndarray, begin: float, end: float, window: float
) -> Iterator[tuple[int, int]]:
    nearest = np.searchsorted((others[1:] + others[:-1]) / 2, middles)
    close = np.abs(others[nearest] - middles) <= 0.51 * window
    found = np.flatnonzero(close & (middles >= begin) & (middles <= end))
    return zip(found.tolist(), nearest[found].tolist(), strict=True)


def _refusal(findings: Sequence[str]) -> str:
    if len(findings) == 1:
        return f"{findings[0]} Remove one of them."
    rest = [f"And {len(findings) - _NAMED} more."] if len(findings) > _NAMED else []
    head = f"{len(findings)} pairs of recordings are copies. Remove one of each pair."
    return "\n".join([head, *findings[:_NAMED], *rest])
