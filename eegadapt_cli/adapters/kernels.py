"""Covariance functions over the scalp, between unit vectors in head axes."""

import numpy as np

# Front, back, right, left and top: where the activity may be stronger and finer than elsewhere.
REGIONS = np.array([[0, 1, 0], [0, -0.98, 0.2], [1, 0, 0], [-1, 0, 0], [0, 0, 1]])
EYES = np.array([[-0.35, 0.85, -0.55], [0.35, 0.85, -0.55]])
# The axes of both eyes' dipoles in a blink and in a sideways glance, and where each peaks.
GAZES = np.array([[0, 0.45, 0.89], [1, 0, 0]])
PEAKS = np.array([[0.29, 0.95, -0.11], [0.76, 0.63, -0.15]])

# The weights that `components` have before any data is seen; set on the tuning recordings.
EXPECTED = np.array([1.0, *[0.1] * len(REGIONS), 0.2, 0.03])


def matern(points: np.ndarray, length: float) -> np.ndarray:
    """Return the Matérn 3/2 covariance on chord distance."""
    distance = np.sqrt(3 * np.maximum(2 - 2 * points @ points.T, 0)) / length
    return (1 + distance) * np.exp(-distance)


def components(points: np.ndarray) -> np.ndarray:
    """Return the covariances (8, n, n) of a broad field, five regional ones and eye movements."""
    fine = matern(points, 0.75)
    regional = [np.outer(gain, gain) * fine for gain in np.exp(4 * (REGIONS @ points.T - 1))]
    ocular = _eye_fields(points) / np.diag(_eye_fields(PEAKS))
    return np.array([matern(points, 2.0), *regional, *(np.outer(eye, eye) for eye in ocular.T)])


def _eye_fields(points: np.ndarray) -> np.ndarray:
    """Return the potentials (n, gazes) of a dipole in each eye, in an unbounded conductor."""
    offsets = points[:, None] - EYES
    return (offsets / np.linalg.norm(offsets, axis=2, keepdims=True) ** 3).sum(axis=1) @ GAZES.T
