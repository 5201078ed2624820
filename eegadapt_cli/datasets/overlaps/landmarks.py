"""Hashes of the bursts in a trace, which stay the same if it is cut, scaled or filtered.

A landmark is a run of peaks of the envelope. Its hash holds the times and the turns of phase from
each peak to the next. A filter delays and turns all peaks alike, so it changes neither.
"""

import zlib
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import fft

from eegadapt_cli.datasets.overlaps.derivations import Derivation, weights
from eegadapt_cli.preprocessing.trace import Trace

_HALF_WIDTH = 5.0  # Hz
_OVERSAMPLING = 3
_ALONE = 0.25  # seconds on each side, in which a peak is the highest
_STEPS = 5  # from peak to peak in a landmark, each worth about 6 bits
_TICK = 0.04  # seconds
_TURNS = 6  # parts of a circle
_PIECE, _MARGIN = 300.0, 10.0  # seconds
_MIX = np.uint64(0x9E3779B97F4A7C15)


def landmarks(
    trace: Trace, derivations: Sequence[Derivation]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield hashes and their times, piece by piece. A hash that repeats in a piece is left out."""
    matrix = weights(trace.names, derivations)
    salts = np.array([zlib.crc32("-".join(each).encode()) for each in derivations], np.uint64)
    for begin in np.arange(0, trace.duration, _PIECE).tolist():
        times, signal = trace.read(begin - _MARGIN, begin + _PIECE + _MARGIN, matrix)
        if len(times) < trace.rate:
            continue
        rows, at, phases = _peaks(signal, trace.rate)
        ticks = np.diff(at) // _TICK
        turns = np.diff(phases) / (2 * np.pi) % 1 * _TURNS // 1
        steps = (np.abs(ticks) * _TURNS + turns).astype(np.uint64)
        count = max(len(at) - _STEPS, 0)
        hashes, onsets = salts[rows[:count]] * _MIX, times[0] + at[:count]
        for step in range(_STEPS):
            hashes = (hashes + steps[step : step + count]) * _MIX
        _, which, repeats = np.unique(hashes, return_inverse=True, return_counts=True)
        keep = (rows[:count] == rows[_STEPS:]) & (repeats[which] == 1)
        keep &= (onsets >= begin) & (onsets < begin + _PIECE)
        yield hashes[keep], onsets[keep]


def _peaks(signal: np.ndarray, rate: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the row, the seconds from the first sample and the phase of each envelope peak."""
    size = fft.next_fast_len(signal.shape[1] + round(rate))
    frequencies = fft.fftfreq(size, 1 / rate)
    band = np.flatnonzero(np.abs(frequencies) < _HALF_WIDTH)
    gain = np.cos(np.pi / 2 * frequencies[band] / _HALF_WIDTH).astype(np.float32)
    spectrum = np.zeros((len(signal), _OVERSAMPLING * size), np.complex64)
    spectrum[:, np.where(band > size // 2, band - size, band)] = (
        fft.fft(signal, size)[:, band] * gain
    )
    fine = fft.ifft(spectrum, overwrite_x=True)[:, : _OVERSAMPLING * signal.shape[1]]
    envelope = np.abs(fine)
    middle = envelope[:, 1:-1]
    rows, at = np.nonzero((middle > envelope[:, :-2]) & (middle > envelope[:, 2:]))
    before, top, after = (envelope[rows, at + step].astype(float) for step in range(3))
    shift = (before - after) / (2 * (before - 2 * top + after))  # to the top of a parabola
    heights = top - (before - after) * shift / 4
    times = (at + 1 + shift) / (_OVERSAMPLING * rate)
    keep = signal[rows, (at + 1) // _OVERSAMPLING] != 0
    for step in (1, 2):
        near = (rows[step:] == rows[:-step]) & (times[step:] - times[:-step] < _ALONE)
        keep[step:] &= ~near | (heights[step:] > heights[:-step])
        keep[:-step] &= ~near | (heights[:-step] > heights[step:])
    rows, at, shift = rows[keep], at[keep] + 1, shift[keep]
    values = fine[rows, at] + shift * (fine[rows, at + 1] - fine[rows, at - 1]) / 2
    return rows, times[keep], np.angle(values)
