"""Which channels of two caps are the same, and where a cap's electrodes are."""

import math
from collections.abc import Iterable, Mapping
from functools import lru_cache

import numpy as np

from eegadapt_cli.grouping import grouped
from eegadapt_cli.montage.cap import Cap, Channel

# Vendors reuse names such as E12 for other places. Digitised copies of one net differ by less.
SAME_PLACE_DEGREES = 20


def electrodes_of(channel: Channel) -> tuple[Channel, ...]:
    return channel.pair or (channel,)


def is_located(channel: Channel) -> bool:
    return all(map(is_located, channel.pair)) if channel.pair else bool(channel.position)


def directions(cap: Cap) -> np.ndarray:
    """Return the unit vectors (electrodes, 3) from the centre of the head."""
    positions = np.array([channel.position for channel in cap.channels], dtype=float).reshape(-1, 3)
    return positions / np.linalg.norm(positions, axis=1, keepdims=True)


def angles(source: Cap, target: Cap) -> np.ndarray:
    """Return the degrees (targets, sources) between electrodes, seen from the head's centre."""
    return np.degrees(np.arccos(np.clip(directions(target) @ directions(source).T, -1, 1)))


def _same_site(one: Channel, other: Channel) -> bool:
    if one.standard != other.standard:
        return False
    if one.standard or not (one.position and other.position):
        return True
    dot = sum(a * b for a, b in zip(one.position, other.position, strict=True))
    cosine = dot / math.hypot(*one.position) / math.hypot(*other.position)
    return cosine > math.cos(math.radians(SAME_PLACE_DEGREES))


@lru_cache(maxsize=64)
def matches(source: Cap, target: Cap) -> Mapping[int, int]:
    """Return the source row of each target row that was measured."""
    rows = {name: row for row, name in enumerate(source.names)}
    return {
        index: rows[channel.name]
        for index, channel in enumerate(target.channels)
        if channel.name in rows and _same_site(source.channels[rows[channel.name]], channel)
    }


def rows_of(cap: Cap, among: Cap) -> list[int | None]:
    """Return the row of each channel in `among`, where one name may stand for several places."""
    named = grouped(enumerate(among.channels), lambda pair: pair[1].name)
    return [
        next((row for row, other in named.get(own.name, ()) if _same_site(own, other)), None)
        for own in cap.channels
    ]


def union(caps: Iterable[Cap]) -> Cap:
    """Return every site that one of the caps has, once."""
    found = Cap(channels=())
    for cap in caps:
        pairs = zip(cap.channels, rows_of(cap, found), strict=True)
        found = Cap(channels=found.channels + tuple(own for own, row in pairs if row is None))
    return found


def by_name(source: Cap, target: Cap) -> np.ndarray:
    """Copy the targets that were measured, and leave the others zero."""
    matrix = np.zeros((len(target.channels), len(source.channels)))
    found = matches(source, target)
    matrix[list(found), list(found.values())] = 1
    return matrix


def copy_measured(matrix: np.ndarray, source: Cap, target: Cap) -> np.ndarray:
    """Replace the rows of an interpolation whose target was measured by a copy."""
    copies = by_name(source, target)
    return np.where(copies.any(axis=1, keepdims=True), copies, matrix)


def overlap(one: Cap, other: Cap) -> float:
    """Return the share of two caps' channels that both have: 1 for the same layout."""
    shared = len(matches(one, other))
    return shared / (len(one.channels) + len(other.channels) - shared)


def layouts(caps: Iterable[Cap]) -> tuple[Cap, ...]:
    """Return one whole cap for each set that differs only in bad channels or digitisation."""
    found: list[Cap] = []
    for cap in dict.fromkeys(caps):
        whole = cap.whole()
        if all(overlap(whole, known) < 1 for known in found):
            found.append(whole)
    return tuple(found)
