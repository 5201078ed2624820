"""One pass over the samples: where they are missing or flat, and how large they are.

Intervals are (n, 2) arrays of first and one-past-last sample.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

MISSING, FLAT = "NaN or infinite samples", "flat signal"
FLAT_SECONDS = 0.75
PIECE_VALUES = 1 << 21
_SECONDS_MEASURED = 400

Read = Callable[[int, int], np.ndarray]


@dataclass(frozen=True)
class Quality:
    """Each field has one item a channel."""

    missing: list[np.ndarray]  # intervals of NaN or infinite samples
    flat: list[np.ndarray]  # intervals of one value
    amplitude: np.ndarray  # the median standard deviation within a second; 0 if there is none
    swing: np.ndarray  # for each second, the peak-to-peak amplitude
    roughness: np.ndarray  # for each second, the mean step between samples about 10 ms apart


def merged(intervals: Iterable[np.ndarray]) -> np.ndarray:
    """Return the union of intervals, in order. Empty ones stay, as points."""
    if not (parts := [part for part in intervals if len(part)]):
        return np.empty((0, 2), np.int64)
    every = np.concatenate(parts)
    if len(every) == 1:
        return every
    starts, stops = every[np.argsort(every[:, 0])].T
    stops = np.maximum.accumulate(stops)
    apart = starts[1:] > stops[:-1]
    return np.column_stack([starts[np.r_[True, apart]], stops[np.r_[apart, True]]])


def length(intervals: np.ndarray) -> int:
    """Return how many samples merged intervals cover."""
    return int((intervals[:, 1] - intervals[:, 0]).sum()) if len(intervals) else 0


def between(intervals: Iterable[np.ndarray], n_times: int) -> np.ndarray:
    """Return the intervals that these leave of a recording."""
    rest = np.array([0, *merged(intervals).ravel(), n_times]).reshape(-1, 2)
    return rest[rest[:, 1] > rest[:, 0]]


def _runs(mask: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def scan(read: Read, n_channels: int, n_times: int, sfreq: float) -> Quality:
    """Read a recording piece by piece, and measure it. No measure depends on an offset."""
    second, shortest = min(round(sfreq), n_times), math.ceil(FLAT_SECONDS * sfreq)
    piece = max(1, PIECE_VALUES // (n_channels * second)) * second
    stride = shortest // 16  # which no flat stretch can hide from
    every = math.ceil(n_times / second / _SECONDS_MEASURED)
    missing: list[list[np.ndarray]] = [[] for _ in range(n_channels)]
    flat: list[list[np.ndarray]] = [[] for _ in range(n_channels)]
    spreads = []
    swing, roughness = np.empty((2, n_channels, math.ceil(n_times / second)), np.float32)
    for start in range(0, n_times, piece):
        # Pieces overlap, so that a flat stretch across their border is whole in one of them.
        data = read(start, min(start + piece + shortest, n_times))
        # Such a stretch covers a whole cell of half its length; few channels have one.
        sparse = data[:, ::stride]
        cells = _cells(sparse[:, 1:] == sparse[:, :-1], shortest // stride // 2)
        still = np.asarray(cells.all(axis=2))
        for row in np.flatnonzero(still.any(axis=1)):
            runs = _runs(data[row, 1:] == data[row, :-1]) + np.array([start, start + 1])
            flat[row].append(runs[runs[:, 1] - runs[:, 0] >= shortest])
        seconds = _cells(data[:, :piece], second)[:, -(start // second) % every :: every]
        with np.errstate(invalid="ignore", over="ignore"):
            spreads.append(_deviation(seconds))
            own = slice(start // second, (start + piece) // second)
            swing[:, own], roughness[:, own] = _each_second(data[:, : piece + 1], piece, second)
        for row in np.flatnonzero(~np.isfinite(swing[:, own]).all(axis=1)):
            missing[row].append(_runs(~np.isfinite(data[row])) + start)
    amplitude = _live_median(np.concatenate(spreads, axis=1))
    return Quality(list(map(merged, missing)), list(map(merged, flat)), amplitude, swing, roughness)


def _deviation(values: np.ndarray) -> np.ndarray:
    """Return the standard deviation along the last axis, in half the passes of `np.std`."""
    near, count = values - values[..., :1], values.shape[-1]
    return np.sqrt(np.vecdot(near, near) / count - (np.einsum("...i->...", near) / count) ** 2)


def _live_median(values: np.ndarray) -> np.ndarray:
    """Return each row's median of its finite positive values, or 0."""
    live = np.isfinite(values) & (values > 0)
    ordered, count = np.sort(np.where(live, values, np.inf)), live.sum(axis=1, keepdims=True)
    middle = np.take_along_axis(ordered, np.hstack([(count - 1) // 2, count // 2]), axis=1)
    return np.where(count > 0, middle, 0).mean(axis=1).astype(float)


def _each_second(data: np.ndarray, piece: int, second: int) -> tuple[np.ndarray, np.ndarray]:
    """Return swing and roughness. A swing takes in the next sample, so that no step is missed."""
    starts = np.arange(0, min(piece, data.shape[1]), second)
    following = data[:, np.minimum(starts + second, data.shape[1] - 1)]
    highest = np.maximum(np.maximum.reduceat(data, starts, axis=1), following)
    lowest = np.minimum(np.minimum.reduceat(data, starts, axis=1), following)
    stride = max(second // 100, 1)
    sparse = data[:, ::stride]
    steps = np.zeros(sparse.shape, np.float32)
    np.subtract(sparse[:, 1:], sparse[:, :-1], out=steps[:, :-1])
    firsts = starts // stride
    sums = np.add.reduceat(np.abs(steps, out=steps), firsts, axis=1)
    return highest - lowest, sums / (np.append(firsts[1:], sparse.shape[1]) - firsts)


def _cells(data: np.ndarray, size: int) -> np.ndarray:
    count = data.shape[1] // size
    return data[:, : count * size].reshape(len(data), count, size)


def unusable_channels(quality: Quality, rows: list[int], n_times: int) -> dict[int, str]:
    """Say which of these channels are dead for most of the time that others work, or off scale."""
    dead = {row: length(merged([quality.missing[row], quality.flat[row]])) for row in rows}
    least = min(dead.values())
    reasons = {}
    for row in rows:
        if 2 * (dead[row] - least) > n_times - least or not quality.amplitude[row]:
            mostly_missing = 2 * length(quality.missing[row]) > dead[row]
            reasons[row] = "NaN or infinite" if mostly_missing else "flat"
    live = [row for row in rows if row not in reasons]
    usual = np.median(quality.amplitude[live]) if live else 0
    for row in live:
        if quality.amplitude[row] < usual / 300:
            reasons[row] = "nearly flat"
        elif quality.amplitude[row] > usual * 300:
            reasons[row] = "over 300 times larger than the others"
    return reasons
