"""Noise in a segment of a channel, told from the large events of real EEG.

These are PREP's criteria of deviation and high-frequency noise (Bigdely-Shamlo et al. 2015,
doi:10.3389/fninf.2015.00016), as ratios instead of z-scores, which need many channels.
"""

import math

import numpy as np
from scipy import fft

from eegadapt_cli.preprocessing.spectra import BAND, Spectra, median

NOISY = 5  # times the usual amplitude
_HIGH_FREQUENCY, _MAINS = 2.5, 10  # times the amplitude of the EEG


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
    band = spectra.band
    relative = spectra.values[..., band] / np.sqrt(usual[:, None, band])
    over_frequency = median(np.abs(relative)) / math.sqrt(math.log(2))
    # Tapering the band keeps a spike short. Over time, only the middle of the Hann taper counts.
    count = relative.shape[2]
    taper = np.hanning(count + 2)[1:-1].astype(np.float32)
    envelope = np.abs(fft.ifft(relative * taper, 64, norm="forward")[..., 16:48])
    envelope /= np.sin(np.pi * np.arange(16, 48, dtype=np.float32) / 64) ** 2
    over_time = median(envelope) / math.sqrt(math.log(2) * (taper @ taper) * 8 / 3)
    return np.minimum(over_frequency, over_time)


def interference(spectra: Spectra, usual: np.ndarray) -> dict[str, np.ndarray]:
    """Return, by kind, the segments in which what lies above the band swamps the EEG."""
    eeg = usual[:, spectra.band].sum(axis=1, keepdims=True)
    high = (spectra.frequencies > BAND[1]) & ~spectra.mains
    found = {}
    if spectra.mains.any():
        power = spectra.power[..., spectra.mains].sum(axis=2)
        expected = usual[:, spectra.mains].sum(axis=1, keepdims=True)
        found["mains noise"] = power > np.maximum(_MAINS**2 * eeg, NOISY**2 * expected)
    if high.any():
        power = median(spectra.power[..., high]) / math.log(2) * high.sum()
        expected = median(usual[:, high])[:, None] * high.sum()
        found["high-frequency noise"] = power > np.maximum(
            _HIGH_FREQUENCY**2 * eeg, NOISY**2 * expected
        )
    return found
