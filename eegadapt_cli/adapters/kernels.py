"""Covariance functions over the scalp."""

import numpy as np


def matern(one: np.ndarray, other: np.ndarray, length: float) -> np.ndarray:
    """Return the Matérn 3/2 covariance of two sets of unit vectors, on their chord distance."""
    distance = np.sqrt(3 * np.maximum(2 - 2 * one @ other.T, 0)) / length
    return (1 + distance) * np.exp(-distance)
