"""Short spectra of a recording, from which bad channels, noise and artifacts are told."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from itertools import groupby
from operator import or_

import numpy as np
from scipy import fft

from eegadapt_cli.preprocessing.quality import PIECE_VALUES, Read

BAND = (2, 40)  # Hz; above drift and most of a blink, below the mains
MAINS = (50, 60)  # Hz
_HIGHEST = 250  # Hz
_RUNS, _RUN_LENGTH = 16, 4  # of segments, which are read together
_FEW = 6  # values, which are sorted by exchanges between neighbours
_FEWEST_BINS = 8  # in the band
_EMPTY = 1e-3  # of a channel's mean power in the band: bins below it hold only leakage


@dataclass(frozen=True)
class Spectra:
    """Fourier coefficients of segments of up to a second, as (channels, segments, bins).

    Their squares sum to a segment's variance, in multiples of `unit` squared.
    """

    values: np.ndarray
    size: int  # samples in a segment
    sfreq: float
    unit: float

    @classmethod
    def of(cls, segments: np.ndarray, sfreq: float, unit: float) -> "Spectra":
        """Transform (channels, segments, times) under a Hann taper, without offset and slope."""
        size = segments.shape[2]
        fit, line, taper = _line_and_taper(size)
        with np.errstate(over="ignore", invalid="ignore"):
            data = (segments - segments[..., :1]) / np.float32(unit)
        data = data.clip(-1e8, 1e8, out=data).reshape(-1, size)
        data -= (data @ fit) @ line
        data *= taper
        values = fft.rfft(data)[:, : int(_HIGHEST * size / sfreq) + 1]
        return cls(values.reshape(*segments.shape[:2], -1), size, sfreq, unit)

    def scaled(self, factors: np.ndarray) -> "Spectra":
        """Return the spectra of the channels multiplied by these factors."""
        if np.all(factors == 1):
            return self
        common = float(np.median(factors))
        values = self.values * (factors / common).astype(np.float32)[:, None, None]
        return replace(self, values=values, unit=self.unit * common)

    @cached_property
    def frequencies(self) -> np.ndarray:
        return _frequencies(self.values.shape[2], self.sfreq, self.size)

    def between(self, low: float, high: float) -> np.ndarray:
        """Return a mask of the bins from `low` to `high` Hz."""
        return _between(self.values.shape[2], self.sfreq, self.size, low, high)

    @cached_property
    def band(self) -> np.ndarray:
        return self.between(BAND[0], min(BAND[1], 0.45 * self.sfreq))

    @cached_property
    def mains(self) -> np.ndarray:
        reach = 2 * self.frequencies[1]
        return reduce(or_, (self.between(line - reach, line + reach) for line in MAINS))

    @property
    def seconds(self) -> float:
        return self.values.shape[1] * self.size / self.sfreq

    @cached_property
    def power(self) -> np.ndarray:
        return self.values.real**2 + self.values.imag**2

    @cached_property
    def median_power(self) -> np.ndarray:
        """The mean power of steady noise, as (channels, bins). Passing events do not raise it."""
        return median(self.power, axis=1) / math.log(2)

    @cached_property
    def usual(self) -> np.ndarray:
        """That power, with a floor under the bins that a filter has emptied."""
        power = self.median_power
        return np.maximum(power, _EMPTY * power[:, self.band].mean(axis=1, keepdims=True) + 1e-20)

    @cached_property
    def correlation(self) -> np.ndarray:
        """The channels' correlations, with 0 on the diagonal.

        Every segment and every frequency of the band has the same weight, so that neither one
        artifact nor one rhythm decides them.
        """
        white = self.values[..., self.band] / np.sqrt(self.usual[:, None, self.band])
        parts = np.ascontiguousarray(white).view(np.float32)
        parts /= np.linalg.norm(parts, axis=2, keepdims=True) + 1e-20
        rows = parts.reshape(len(parts), -1)
        matrix = rows @ rows.T / parts.shape[1]
        np.fill_diagonal(matrix, 0)
        return matrix


def _frequencies(bins: int, sfreq: float, size: int) -> np.ndarray:
    return np.arange(bins) * sfreq / size


@lru_cache(maxsize=64)
def _between(bins: int, sfreq: float, size: int, low: float, high: float) -> np.ndarray:
    frequencies = _frequencies(bins, sfreq, size)
    mask = (frequencies > low - 0.01) & (frequencies < high + 0.01)
    mask.flags.writeable = False
    return mask


@lru_cache(maxsize=8)
def _line_and_taper(size: int) -> list[np.ndarray]:
    """Return what fits offset and slope (times, 2), those two (2, times), and the scaled taper."""
    time = np.linspace(-0.5, 0.5, size)
    taper = np.cos(np.pi * time) ** 2
    line = np.stack([np.ones(size), time])
    fit = line * taper / (line**2 @ taper)[:, None]
    scaled = taper * math.sqrt(2 / size / (taper @ taper))
    return [each.astype(np.float32) for each in (fit.T, line, scaled)]


def median(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """Return the median of finite values. On short axes, sorting beats `np.median`."""
    axis, count = axis % values.ndim, values.shape[axis]
    others = [each for each in range(values.ndim) if each != axis]
    if count <= _FEW and values.size > 64 * count**2:  # each row's sort would cost more than this
        ordered = list(values.transpose(axis, *others))
        for turn in range(count):
            for at in range(turn % 2, count - 1, 2):
                pair = ordered[at : at + 2]
                ordered[at : at + 2] = np.fmin(*pair), np.maximum(*pair)
        return (ordered[(count - 1) // 2] + ordered[count // 2]) / 2
    rows = values.transpose(*others, axis).copy()
    rows.sort()
    return (rows[..., (count - 1) // 2] + rows[..., count // 2]) / 2


def sample_spectra(
    read: Read, stretches: np.ndarray, sfreq: float, scale: np.ndarray, amplitude: float
) -> Spectra | None:
    """Return the spectra of up to 64 segments from all over the unbroken stretches.

    `scale` is each channel's factor, and `amplitude` the typical size after it. Stretches of under
    0.2 s say too little, and give None.
    """
    lengths = stretches[:, 1] - stretches[:, 0]
    size = min(round(sfreq), int(lengths.max(initial=0)))
    if size / sfreq * (min(BAND[1], 0.45 * sfreq) - BAND[0]) < _FEWEST_BINS:
        return None
    counts = lengths // size
    ends = np.cumsum(counts)
    chosen = _spread(int(ends[-1]))
    home = np.searchsorted(ends, chosen, "right")
    starts = stretches[home, 0] + (chosen - (ends - counts)[home]) * size
    parts, most = [], max(1, PIECE_VALUES // (len(scale) * size))
    common = float(median(scale))
    for _, pairs in groupby(enumerate(starts.tolist()), lambda pair: pair[1] - pair[0] * size):
        run = [start for _, start in pairs]
        for piece in (run[at : at + most] for at in range(0, len(run), most)):
            segments = read(piece[0], piece[-1] + size).reshape(len(scale), -1, size)
            parts.append(Spectra.of(segments, sfreq, amplitude / common).values.copy())
    return Spectra(np.concatenate(parts, axis=1), size, sfreq, amplitude / common).scaled(scale)


@lru_cache(maxsize=8)
def _spread(count: int) -> np.ndarray:
    """Return the numbers of the segments to read, of so many."""
    firsts = np.linspace(0, max(count - _RUN_LENGTH, 0), _RUNS).round().astype(int)
    return np.unique(np.minimum(firsts[:, None] + np.arange(_RUN_LENGTH), count - 1))
