"""Channels that are noisy, disconnected or bridged, judged against the rest of their cap."""

import math
from collections.abc import Sequence

import numpy as np

from eegadapt_cli.montage.cap import Channel
from eegadapt_cli.preprocessing.noise import NOISY, interference, noise_level
from eegadapt_cli.preprocessing.spectra import Spectra, median

_TYPICAL = 10e-6  # volts, in the band
_DEAD = 0.1  # of the median channel's amplitude
_EVENTFUL = 4  # times the amplitude that a channel's noise level accounts for

# A channel's best correlation with another. PREP's 0.4 in 1% of seconds takes sound channels.
_COHERENT, _WEAK, _UNRELATED = 0.55, 0.3, 0.12
_RAISED = 2.5  # times the usual noise, which is a fault where the correlation is weak as well
_FEWEST_CHANNELS, _FEWEST_SECONDS = 7, 8  # with less, sound channels can be unrelated

# The amplitude of a pair's difference, over that between other neighbours and over their own.
_BRIDGED_TO_OTHERS, _BRIDGED_TO_OWN = 0.05, 0.045


def bad_channels(spectra: Spectra, channels: Sequence[Channel]) -> dict[int, str]:
    """Return the rows of the channels that are bad for most of the time, each with the reason."""
    if len(channels) < 2 or spectra.seconds < 0.9:
        return {}
    usual = median_channel(spectra)
    level = median(noise_level(spectra, usual))
    related = np.abs(spectra.correlation).max(axis=1)
    faults = {"noisy": level > NOISY}
    faults |= {kind: hit.mean(axis=1) > 0.5 for kind, hit in interference(spectra, usual).items()}
    amplitude = np.sqrt(spectra.usual[:, spectra.band].sum(axis=1) / usual[:, spectra.band].sum())
    faults["nearly flat"] = (amplitude < _DEAD) & (level < _DEAD * np.median(level))
    faults["nearly flat"] &= related < _COHERENT
    # Large events or rhythms make a channel unlike those without them, and like those with them.
    eventful = amplitude > _EVENTFUL * level
    enough = len(channels) >= _FEWEST_CHANNELS and spectra.seconds >= _FEWEST_SECONDS
    if enough and np.median(related) > _COHERENT:
        faults["noisy"] |= (level > _RAISED) & (related < _WEAK)
        faults["unrelated to the other channels"] = (related < _UNRELATED) & ~eventful
    reasons: dict[int, str] = {}
    for reason, mask in faults.items():
        for row in np.flatnonzero(mask).tolist():
            reasons.setdefault(row, reason)
    rows = [row for row in range(len(channels)) if row not in reasons]
    if not rows:
        return {}
    if len(rows := [row for row in rows if not eventful[row]]) > 2:
        bridged = _bridged(spectra.values[rows][..., spectra.band], [channels[r] for r in rows])
        reasons |= {rows[index]: reason for index, reason in bridged.items()}
    return reasons


def median_channel(spectra: Spectra) -> np.ndarray:
    """Return the median channel's usual power, as (1, bins).

    Where one half of a cap is far above the other, the half nearer the size of EEG is taken. A
    factor of 1,000 does not count in that, as the unit is not yet known.
    """
    ordered, count = np.sort(spectra.usual, axis=0), len(spectra.usual)
    lower, upper = ordered[(count - 1) // 2], ordered[count // 2]
    if np.median((upper / lower)[spectra.band]) < NOISY**2:
        return (np.sqrt(lower) * np.sqrt(upper))[None]

    def oddness(power: np.ndarray) -> float:
        decades = math.log10(math.sqrt(power[spectra.band].sum()) * spectra.unit / _TYPICAL)
        return abs(math.remainder(decades, 3))

    return min(lower, upper, key=oddness)[None]


def _bridged(values: np.ndarray, channels: Sequence[Channel]) -> dict[int, str]:
    """Of each group of channels with one signal, return all but the one whose site it suits.

    The measure is the electrical distance of Tenke and Kayser (2001): the power of the difference.
    """
    parts = np.ascontiguousarray(values).view(np.float32).astype(float)
    parts /= median(np.linalg.norm(parts, axis=2), axis=0)[:, None] + 1e-20
    rows = parts.reshape(len(parts), -1)
    products = rows @ rows.T
    own = np.diag(products)
    distance = own[:, None] + own - 2 * products
    np.fill_diagonal(distance, np.inf)
    neighbours = np.sort(distance.min(axis=1))[3 * len(own) // 4]
    close = distance < np.minimum(
        _BRIDGED_TO_OTHERS**2 * neighbours, _BRIDGED_TO_OWN**2 * np.minimum.outer(own, own)
    )
    reasons: dict[int, str] = {}
    free = np.flatnonzero(~close.any(axis=1))
    suspects = np.flatnonzero(close.any(axis=1)).tolist()
    for row in sorted(suspects, key=lambda row: _misfit(row, free, distance[row], channels)):
        if row not in reasons:
            for other in np.flatnonzero(close[row]).tolist():
                reasons.setdefault(other, f"bridged to {channels[row].name}")
    return reasons


def _misfit(
    row: int, others: np.ndarray, distance: np.ndarray, channels: Sequence[Channel]
) -> float:
    """Return the electrical distance to the electrodes around a channel's site, the near first."""
    site = channels[row].position
    placed = [other for other in others.tolist() if channels[other].position]
    if not site or not placed:
        return 0.0
    metres = np.linalg.norm(np.array([channels[other].position for other in placed]) - site, axis=1)
    return float(np.average(distance[placed], weights=(metres + 1e-3) ** -4))
