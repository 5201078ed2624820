"""Spheres and alignments of electrode positions."""

import numpy as np

from eegadapt_cli.montage.cap import Position

HEAD_RADIUS = 0.095  # metres


def rounded(point: np.ndarray) -> Position:
    """Round to 0.01 mm, far above the precision that file formats lose."""
    x, y, z = (np.round(point, 5) + 0.0).tolist()
    return x, y, z


def fit_sphere(points: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the centre and radius of the least-squares sphere through (n, 3) points.

    Points near one plane, such as a headband's, leave the sphere open. They get the sphere of a
    usual head through their circle, on the side where the origin is.
    """
    mean = points.mean(axis=0)
    _, spread, axes = np.linalg.svd(points - mean, full_matrices=False)
    planar = len(points) < 4 or spread[2] < 0.1 * spread[0]
    basis = axes[:2] if planar else axes
    local = (points - mean) @ basis.T
    design = np.column_stack([2 * local, np.ones(len(local))])
    *middle, offset = np.linalg.lstsq(design, (local**2).sum(axis=1))[0]
    centre, radius = mean + middle @ basis, float(np.sqrt(offset + np.dot(middle, middle)))
    if planar and radius < HEAD_RADIUS:
        outward = axes[2] * np.copysign(1, axes[2] @ mean)
        return centre - outward * np.sqrt(HEAD_RADIUS**2 - radius**2), HEAD_RADIUS
    return centre, radius


def align(points: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Move points by the rotation, shift and scaling that best take `source` to `target`."""
    origin, destination = source.mean(axis=0), target.mean(axis=0)
    source, target = source - origin, target - destination
    left, _, right = np.linalg.svd(source.T @ target)
    left[:, -1] *= np.sign(np.linalg.det(left @ right))  # never a mirror image
    scale = np.linalg.norm(target) / np.linalg.norm(source)
    return scale * (points - origin) @ left @ right + destination
