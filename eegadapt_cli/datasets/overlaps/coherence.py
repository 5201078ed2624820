"""Whether two traces hold the same signal at a given lag, and not just a source in common."""

import numpy as np
from scipy import fft

from eegadapt_cli.datasets.overlaps.derivations import common_derivations, weights
from eegadapt_cli.preprocessing.trace import Trace

COHERENT = 0.7
_DERIVATIONS = 8
_BINS = np.arange(-6, 7)  # Hz from the centre of a trace
_FEWEST_SEGMENTS = 7  # of 1 s, half a second apart
_LEAST_REST = 1e-4  # of the power; less is rounding
_PERIODIC = 0.8  # autocorrelation


def shared_signal(one: Trace, other: Trace, begin: float, end: float, lag: float) -> float:
    """Return the coherence, 0 to 1, of `one` from `begin` to `end` and `other` `lag` seconds later.

    It is the median over frequencies from 10 to 22 Hz and over derivations, which a few lines do
    not raise. It must hold without the strongest spatial components too, where mains, a
    stimulus or a calibration signal would lie. A signal that repeats itself gives 0.
    """
    derivations = common_derivations(one.names, other.names, _DERIVATIONS)
    begin = max(begin, one.start, other.start - lag)
    end = min(end, one.duration - one.start, other.duration - other.start - lag)
    centres = np.arange(begin + 0.5, end - 0.5, 0.5)
    if len(centres) < _FEWEST_SEGMENTS or not derivations:
        return 0.0
    times, signal = one.read(begin, end, weights(one.names, derivations))
    later, copy = other.read(begin + lag, end + lag, weights(other.names, derivations))
    a, b = _spectra(times, signal, centres), _spectra(later - lag, copy, centres)
    live = a.any(axis=(0, 2)) & b.any(axis=(0, 2))
    if live.sum() < _FEWEST_SEGMENTS:
        return 0.0
    a, b = a[:, live], b[:, live]
    each = _coherence(a, b)
    found = float(np.sort(each)[min(len(each) // 2, len(each) - 2)])  # of half, and of two
    if found > COHERENT and len(each) > 1:
        a, b, signal = (values[each > COHERENT] for values in (a, b, signal))
        flat = _levelled(a).reshape(len(a), -1)
        powers, patterns = np.linalg.eigh((flat @ flat.conj().T).real)
        weak = max(len(a) - len(each) // 2, 1)
        if powers[:weak].sum() < _LEAST_REST * powers.sum():
            return 0.0
        rest = patterns[:, :weak] @ patterns[:, :weak].T
        a, b, signal = (np.tensordot(rest, values, 1) for values in (a, b, signal))
        found = min(found, float(np.median(_coherence(a, b))))
    return 0.0 if found > COHERENT and _repeats(signal, one.rate) else found


def _spectra(times: np.ndarray, signal: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return (derivations, segments, bins) of the second around each centre, under a Hann taper."""
    taper = np.cos(np.pi * (times - centres[:, None]).clip(-0.5, 0.5)) ** 2
    taper[taper < 1e-9] = 0
    return (signal[:, None] * taper) @ np.exp(-2j * np.pi * times[:, None] * _BINS)


def _levelled(spectra: np.ndarray) -> np.ndarray:
    """Give each segment the same weight, so that one artifact decides nothing."""
    return spectra / (np.linalg.norm(spectra, axis=(0, 2), keepdims=True) + 1e-20)


def _coherence(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return each derivation's magnitude-squared coherence, as the median over bins."""
    a, b = (x / (np.linalg.norm(x, axis=2, keepdims=True) + 1e-20) for x in (a, b))
    powers = (np.abs(a) ** 2).sum(axis=1) * (np.abs(b) ** 2).sum(axis=1)
    return np.median(np.abs((a * b.conj()).sum(axis=1)) ** 2 / (powers + 1e-20), axis=1)


def _repeats(signal: np.ndarray, rate: float) -> bool:
    """Tell whether most rows correlate with themselves, from 0.5 s to half their length later."""
    size, fine = signal.shape[1], 4
    power = fft.fftshift(np.abs(fft.fft(signal, 2 * size)) ** 2, axes=1)
    products = np.abs(fft.ifft(power, 2 * size * fine)) * fine
    lags = np.arange(round(0.5 * rate), size // 2 + 1)
    energy = np.cumsum(np.abs(signal) ** 2, axis=1)
    norms = np.sqrt(energy[:, size - lags - 1] * (energy[:, -1:] - energy[:, lags - 1]))
    peaks = products[:, fine * lags[:, None] + np.arange(fine)].max(axis=2)
    return bool(np.median((peaks / (norms + 1e-20)).max(axis=1)) > _PERIODIC)
