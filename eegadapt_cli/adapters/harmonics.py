"""The scalp potential as 25 real spherical harmonics, of degree 0 to 4."""

import numpy as np

from eegadapt_cli.adapters.sites import directions
from eegadapt_cli.montage.cap import Cap, Channel

DEGREE, ORDER = np.array([(n, m) for n in range(5) for m in range(-n, n + 1)]).T
COEFFICIENTS = Cap(
    channels=tuple(Channel(name=f"Y({n},{m})") for n, m in zip(DEGREE, ORDER, strict=True))
)
SMOOTHING = 1e-3


def harmonics_at(cap: Cap) -> np.ndarray:
    """Return the harmonics' values (electrodes, 25); they are orthonormal over the sphere."""
    from scipy.special import sph_harm_y

    x, y, z = directions(cap).T[:, :, None]
    values = sph_harm_y(DEGREE, abs(ORDER), np.arctan2(np.hypot(x, y), z), np.arctan2(y, x))
    scale = np.where(ORDER == 0, 1, np.sqrt(2) * (-1.0) ** ORDER)
    return scale * np.where(ORDER < 0, values.imag, values.real)


def omneeg(source: Cap) -> np.ndarray:
    """Project onto the harmonics: (4π / n) Yᵀ, exact for n electrodes spread over a sphere."""
    return 4 * np.pi / len(source.channels) * harmonics_at(source).T


def harmonic_fit(source: Cap) -> np.ndarray:
    """Fit the harmonics by least squares, with a penalty on the squared surface Laplacian.

    The penalty stands against the mean squared error, not its sum, so that large and small caps
    are smoothed alike.
    """
    values = harmonics_at(source)
    roughness = np.diag((DEGREE * (DEGREE + 1.0)) ** 2)
    return np.linalg.solve(values.T @ values + len(values) * SMOOTHING * roughness, values.T)
