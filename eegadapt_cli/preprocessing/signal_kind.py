"""Whether a recording is EEG at all."""

from itertools import pairwise

import numpy as np

from eegadapt_cli.preprocessing.drop_log import EEG
from eegadapt_cli.preprocessing.spectra import Spectra, median

_MAINS_ONLY = 300  # times the amplitude in the band
_EDGES = (2, 8, 16, 28, 45, 75, 100)  # Hz, of the bands in which white noise has one power
_FEWEST_CHANNELS = 6  # for independence; fewer electrodes on a head can be unrelated
_FEWEST_SECONDS = 2
_WHITE_NEEDS, _INDEPENDENT_NEEDS = 30, 60  # seconds, summed over the channels


def without_channels(spectra: Spectra) -> str | None:
    """Name a signal whose channels cannot be told apart, so that none is to be called bad."""
    power, count = spectra.median_power, len(spectra.values)
    hum, rest = power[:, spectra.mains].sum(axis=1), power[:, spectra.band].sum(axis=1)
    if np.mean(hum > _MAINS_ONLY**2 * rest) > 0.5:
        return "mains hum"
    # Two or three real electrodes may be bridged.
    if count > 1 and (spectra.correlation + np.eye(count)).min() > (
        0.998 if count > 3 else 0.99999
    ):
        return "one signal in all channels"
    return None


def signal_kind(spectra: Spectra) -> str | None:
    """Return `EEG`, or what most channels hold instead, or None if there is too little to say."""
    if kind := without_channels(spectra):
        return kind
    summed = len(spectra.values) * spectra.seconds
    if spectra.seconds < _FEWEST_SECONDS or summed < _WHITE_NEEDS:
        return None
    if _is_white(spectra):
        return "white noise"
    if summed >= _INDEPENDENT_NEEDS and _is_independent(spectra):
        return "independent noise in each channel"
    return EEG


def _is_white(spectra: Spectra) -> bool:
    """Whether the spectrum is level within its sampling error. A rhythm on top does not count."""
    power = spectra.power.mean(axis=1)
    usable = spectra.between(0, 0.4 * spectra.sfreq) & ~spectra.mains
    bands = [usable & spectra.between(low, high - 0.1) for low, high in pairwise(_EDGES)]
    levels = np.log([median(power[:, band]) + 1e-20 for band in bands if band.sum() > 1])
    if len(levels) < 3:
        return False
    spread = np.ptp(median(levels - levels.mean(axis=0)))
    return bool(spread < 0.05 + 3.5 / np.sqrt(len(power) * spectra.seconds))


def _is_independent(spectra: Spectra) -> bool:
    """Whether most channels, or all of a small cap, follow no other by more than chance."""
    count = len(spectra.values)
    chance = 1 / np.sqrt(spectra.values.shape[1] * spectra.band.sum())
    # An average reference gives independent channels a correlation of -1 / (count - 1).
    related = np.maximum(spectra.correlation, -spectra.correlation - 1 / max(count - 1, 1))
    limit = 0.02 + chance * np.sqrt(2 * np.log(2 * count))
    found = np.median(related.max(axis=1)) if count >= 2 * _FEWEST_CHANNELS else related.max()
    return bool(count >= _FEWEST_CHANNELS and found < limit)
