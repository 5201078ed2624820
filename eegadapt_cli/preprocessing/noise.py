"""Noise in a segment of a channel, told from the large events of real EEG.

These are PREP's criteria of deviation and high-frequency noise (Bigdely-Shamlo et al. 2015,
doi:10.3389/fninf.2015.00016), as ratios instead of z-scores, which need many channels.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import fft

from eegadapt_cli.preprocessing.spectra import BAND, Spectra, median

NOISY = 5  # times the usual amplitude
_HIGH_FREQUENCY, _MAINS = 2.5, 4  # times the amplitude of the EEG
_MORE_MAINS = 16  # times the usual mains, which differs widely between sound electrodes


def noise_level(spectra: Spectra, usual: np.ndarray) -> np.ndarray:
    """Return the factor by which each segment exceeds the usual at most frequencies and times.

    A rhythm raises few frequencies, and a spike or a blink few moments; noise raises both.

    Parameters
    ----------
    spectra : Spectra
    usual : ndarray of shape (channels or 1, bins)
        The power to compare with.

    Returns
    -------
    ndarray of shape (channels, segments)
    """
    white = spectra.values[..., spectra.band] / np.sqrt(usual[:, None, spectra.band])
    sizes = np.abs(white)
    over_frequency = median(sizes) / math.sqrt(math.log(2))
    # Rhythms are notched out, which leaves of a burst only its short edges.
    peaks = np.maximum(sizes / (2 * over_frequency[..., None] + 1e-20), 1)
    return np.minimum(over_frequency, _over_time(white / peaks**2))


def _over_time(values: np.ndarray) -> np.ndarray:
    """Return the amplitude per bin that spectra have at three quarters of their moments."""
    n_times, taper, middle, hann, unit = _envelope_terms(values.shape[-1])
    envelope = np.abs(fft.ifft(values * taper, n_times, norm="forward")[..., middle])
    envelope /= hann
    return np.sort(envelope)[..., len(hann) // 4] / unit


@lru_cache(maxsize=8)
def _envelope_terms(count: int) -> tuple[int, np.ndarray, slice, np.ndarray, float]:
    taper = np.hanning(count + 2)[1:-1].astype(np.float32)  # keeps a spike short
    n_times = 64 * math.ceil(count / 64)
    middle = slice(n_times // 4, 3 * n_times // 4)  # of the segment's own Hann taper
    hann = (np.sin(np.pi * np.arange(n_times)[middle] / n_times) ** 2).astype(np.float32)
    return n_times, taper, middle, hann, math.sqrt(math.log(4 / 3) * (taper @ taper) * 8 / 3)


def interference(spectra: Spectra, usual: np.ndarray) -> dict[str, np.ndarray]:
    """Return, by kind, the segments in which what lies above the band swamps the EEG."""
    eeg, mains = usual[:, spectra.band].sum(axis=1, keepdims=True), spectra.mains
    above = spectra.frequencies > BAND[1]
    if not (high := above & ~mains).any():
        return {}
    floor = median(spectra.power[..., high]) / math.log(2)
    limit = np.maximum(
        _HIGH_FREQUENCY**2 * eeg / high.sum(), NOISY**2 * median(usual[:, high])[:, None]
    )
    hiss = floor > limit
    if hiss.any():
        steady = _over_time((spectra.values[hiss] * high)[:, above]) ** 2
        hiss[hiss] = steady > np.broadcast_to(limit, hiss.shape)[hiss] / 4
    hum = spectra.power[..., mains].sum(axis=2)
    limit = np.maximum(_MAINS**2 * eeg, _MORE_MAINS**2 * usual[:, mains].sum(axis=1, keepdims=True))
    # A spike or the harmonics of a rhythm reach the mains' bins too, but raise others more.
    others = np.maximum(
        spectra.power[..., spectra.band].sum(axis=2), NOISY**2 * floor * mains.sum()
    )
    return {
        "mains noise": hum > np.maximum(limit, others),
        "high-frequency noise": hiss,
    }
