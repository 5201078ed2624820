"""Spherical spline interpolation."""

import numpy as np

from eegadapt_cli.adapters.sites import by_name, copy_measured, directions
from eegadapt_cli.montage.cap import Cap


def ssi(source: Cap, target: Cap) -> np.ndarray:
    """Interpolate with MNE's splines (Perrin et al., 1989): order 4, 50 terms, smoothing 1e-5."""
    copies = by_name(source, target)
    if copies.any(axis=1).all():
        return copies
    # MNE's public functions apply this matrix to a recording, but none returns it.
    from mne.channels.interpolation import _make_interpolation_matrix

    matrix = _make_interpolation_matrix(directions(source), directions(target))
    return copy_measured(matrix, source, target)
