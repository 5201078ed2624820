"""The reference electrode, which many files store as a channel of zeros."""

from collections.abc import Sequence

import numpy as np

from eegadapt_cli.montage.cap import Channel
from eegadapt_cli.preprocessing.quality import Quality, Read, length
from eegadapt_cli.preprocessing.spectra import Spectra

_USUAL = ("Cz", "FCz", "CPz", "A1", "A2", "M1", "M2")
_VERTEX, _LAST_OF_A_NET = ("vref", "vertex"), ("e33", "e65", "e129", "e257")  # EGI's names
_FEWEST = 7  # other channels
_NEIGHBOURS = 4
_RELATED = 0.3  # a usual channel's best correlation
_SMALLER, _CLEARLY_SMALLER = 0.95, 0.87  # the neighbours' amplitude, over the median channel's


def zero_rows(quality: Quality, read: Read, rows: Sequence[int], n_times: int) -> list[int]:
    """Return the rows that are zero throughout, but for the rounding of the file."""
    constant = [row for row in rows if length(quality.flat[row]) == n_times]
    constant = [
        row for row in constant if len(quality.flat[row]) == 1 and not quality.swing[row].any()
    ]
    if not constant:
        return []
    small = 0.05 * np.median(quality.amplitude[rows])
    return [row for row in constant if abs(read(0, 1)[row, 0]) <= small]


def is_reference(zero: Channel, others: Sequence[Channel], spectra: Spectra) -> bool:
    """Tell the reference from a dead channel, given the other channels and their spectra.

    Signals are small near their reference. Where they cannot show that, the name decides.
    """
    if zero.pair or len(others) < _FEWEST:
        return False
    values = spectra.values[..., spectra.band]
    sizes = np.median(np.linalg.norm(values, axis=2), axis=1)
    if np.median(np.linalg.norm(values.sum(axis=0), axis=1)) < 0.1 * np.median(sizes):
        return False  # the reference is their average
    name = zero.name.casefold()
    usual = name in _VERTEX or (zero.standard and zero.name in _USUAL)
    usual = usual or (name in _LAST_OF_A_NET and len(others) < int(name[1:]))
    placed = [row for row, channel in enumerate(others) if channel.position]
    related = np.median(np.abs(spectra.correlation).max(axis=1)) > _RELATED
    if not zero.position or len(placed) < _FEWEST or not related:
        return usual
    distances = np.linalg.norm(
        np.array([others[at].position for at in placed]) - zero.position, axis=1
    )
    near = np.median(sizes[placed][np.argsort(distances)[:_NEIGHBOURS]]) / np.median(sizes)
    midline = zero.standard and zero.name.endswith("z")
    return bool((usual and near < _SMALLER) or (midline and near < _CLEARLY_SMALLER))
