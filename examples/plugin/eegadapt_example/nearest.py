"""A spatial adapter: each target copies the nearest measured electrode."""

import numpy as np

from eegadapt_cli.adapters.sites import angles
from eegadapt_cli.montage.cap import Cap


def nearest(source: Cap, target: Cap) -> np.ndarray:
    """Return the (targets, sources) matrix."""
    return np.eye(len(source.channels))[angles(source, target).argmin(axis=1)]
