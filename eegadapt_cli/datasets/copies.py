"""Finding one recording under two names."""

from collections.abc import Iterator, Sequence

import numpy as np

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
