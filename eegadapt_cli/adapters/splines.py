"""Spherical spline interpolation."""

import numpy as np
from numpy.polynomial.legendre import legval

from eegadapt_cli.adapters.sites import by_name, copy_measured, directions
from eegadapt_cli.montage.cap import Cap

ORDER, TERMS, SMOOTHING = 4, 50, 1e-5  # as in MNE's `interpolate_bads`


def ssi(source: Cap, target: Cap) -> np.ndarray:
    """Interpolate with spherical splines. Targets that were measured are copied."""
    copies = by_name(source, target)
    if copies.any(axis=1).all():
        return copies
    return copy_measured(spline_matrix(directions(source), directions(target)), source, target)


def spline_matrix(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the spherical spline's matrix (targets, sources), for unit vectors (n, 3).

    The potential at r is c₀ + Σᵢ cᵢ g(r · rᵢ). For measured potentials v, the coefficients solve
    (G + λI) c + c₀ = v and Σᵢ cᵢ = 0, where Gᵢⱼ = g(rᵢ · rⱼ) (Perrin et al., 1989).
    """
    n = len(sources)
    system = np.ones((n + 1, n + 1))
    system[:n, :n] = _kernel(sources @ sources.T) + SMOOTHING * np.eye(n)
    system[n, n] = 0
    coefficients = np.linalg.solve(system, np.eye(n + 1, n))
    return _kernel(targets @ sources.T) @ coefficients[:n] + coefficients[n]


def _kernel(cosines: np.ndarray) -> np.ndarray:
    """Return g(x) = 1/(4π) Σₙ (2n + 1) / (n (n + 1))^ORDER Pₙ(x), for n from 1 to TERMS."""
    n = np.arange(1.0, TERMS + 1)
    return legval(cosines, [0, *((2 * n + 1) / (n * (n + 1)) ** ORDER)]) / (4 * np.pi)
