"""Finding one recording under two names."""

from collections.abc import Iterator, Sequence

import numpy as np

from eegadapt_cli.datasets.record import Recording
from eegadapt_cli.errors import EegadaptError

_SAME_SIGNAL = 0.9999  # correlation of two sketches


def copies(hashes: Sequence[str], sketches: Sequence[Sequence[float]]) -> Iterator[tuple[int, int]]:
    """Yield each pair of recordings, earlier first, with the same bytes or the same signal."""
    first: dict[str, int] = {}
    for index, sha256 in enumerate(hashes):
        if (original := first.setdefault(sha256, index)) != index:
            yield original, index
    points = np.array(sketches, np.float32)
    for start in range(0, len(points), 256):
        alike = points[start : start + 256] @ points[start:].T > _SAME_SIGNAL
        for row, column in np.argwhere(np.triu(alike, 1)).tolist():
            yield start + row, start + column


def without_copies(
    recordings: Sequence[Recording],
) -> tuple[list[Recording], list[str], set[tuple[str, str]]]:
    """Count a recording once. Refuse copies that could land in two splits or that disagree.

    Also return notes, and the pairs of subjects that share a recording.
    """
    notes: dict[int, str] = {}
    linked = set()
    hashes, sketches = [i.sha256 for i in recordings], [i.sketch for i in recordings]
    for first, second in copies(hashes, sketches):
        one, other = recordings[first], recordings[second]
        a, b = one.source, other.source
        same = f"{one.name} ({a.subject}) and {other.name} ({b.subject}) are the same recording"
        if a.split != b.split or (a.subject != b.subject and a.split is None):
            splits = f"in the splits {a.split} and {b.split}" if a.split else "under two subjects"
            raise EegadaptError(f"{same}, {splits}. Remove one of them.")
        if a.subject != b.subject:
            linked.add((a.subject, b.subject))
        if not set(one.onsets) & set(other.onsets):
            continue  # different parts of one file
        if set(one.targets) != set(other.targets):
            raise EegadaptError(f"{same}, with different labels. Remove one of them.")
        notes.setdefault(second, f"{same}; it is counted once.")
    kept = [item for index, item in enumerate(recordings) if index not in notes]
    return kept, [*notes.values()], linked
