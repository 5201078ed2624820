"""The range of the features that a model has met. This module does not import torch."""

from collections.abc import Mapping
from statistics import median

import numpy as np

from eegadapt_cli.cache.spool import Table, moments, parts

USUAL = 0.99  # the share of training windows that count as inside the range
FAR = 1.1  # times the distance that holds them


def feature_range(vectors: Table) -> dict[str, np.ndarray]:
    """Return the `centre` and `scale` in which `USUAL` of these rows are at most 1 away."""
    centre, variance = moments(vectors)
    # Without the floor, a feature that hardly varies in training would decide alone.
    spread = np.sqrt(variance + variance.mean() + 1e-30)
    distances = [_distances(vectors[at], centre, spread) for at in parts(vectors)]
    reach = np.quantile(np.concatenate(distances), USUAL)
    return {"centre": centre, "scale": spread * np.float32(max(reach, 1e-3))}


def is_far(vectors: np.ndarray, known: Mapping[str, np.ndarray]) -> bool | None:
    """Tell whether most of a recording's rows lie outside a `feature_range`, if it is known."""
    if "centre" not in known:
        return None
    return bool(median(_distances(vectors, known["centre"], known["scale"]).tolist()) > FAR)


def _distances(vectors: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square((vectors - centre) / scale).mean(1))
