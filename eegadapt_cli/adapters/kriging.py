"""Gaussian-process interpolation over the scalp, and a kernel that is fitted to one person.

The kernel is a weighted sum of `kernels.components`, noise common to all electrodes, and each
electrode's own noise. The fit sees only differences between electrodes and the interpolation
leaves a constant free (ordinary kriging), so neither depends on the reference.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from eegadapt_cli.adapters.covariance import Covariance
from eegadapt_cli.adapters.kernels import EXPECTED, components
from eegadapt_cli.adapters.referencing import recover, unmeasured, wiring
from eegadapt_cli.adapters.sites import by_name, copy_measured, directions
from eegadapt_cli.montage.cap import Cap

NOISE = 0.01  # expected of the common noise and of each electrode's own, beside `EXPECTED`
PRIOR = 0.04  # how firmly weights hold to what is expected; it matters most for small caps
STEPS = 20
FLAT = 1e-13  # differences with less than this share of the power are rounding


@dataclass(frozen=True)
class Kernel:
    """A person's covariance over the scalp, up to the factor `scale`."""

    weights: np.ndarray  # of the components, then of the common noise
    noise: dict[str, float]  # by electrode
    scale: float = 0.0

    def over(self, cap: Cap, parts: np.ndarray | None = None) -> np.ndarray:
        """Return the covariance of electrodes. `parts` are their components, if at hand."""
        parts = components(directions(cap)) if parts is None else parts
        noise = np.array([self.noise.get(name, NOISE) for name in cap.names])
        return np.tensordot(self.weights[:-1], parts, 1) + np.diag(self.weights[-1] + noise)


def kriging(source: Cap, target: Cap, seen: Callable[[], Sequence[Covariance]]) -> np.ndarray:
    """Predict each target that was not measured by its expected value given those that were."""
    copies = by_name(source, target)
    if copies.any(axis=1).all():
        return copies
    return interpolation(fit(seen()).over, source, target)


def uncertainty(measured: Covariance, target: Cap) -> np.ndarray | None:
    """Return the root-mean-square error that kriging expects at each target, in the data's unit.

    Without two electrodes that differ there is nothing to go by, and the result is None.
    """
    kernel = fit([measured])
    if not kernel.scale:
        return None
    (source, potentials), wires = recover(measured.cap), wiring(measured.cap)[1]
    matrix = interpolation(kernel.over, source, target) @ potentials @ wires
    # Bipolar pairs lose the common level, which is no error.
    matrix += (1 - matrix.sum(axis=1, keepdims=True)) / len(source.channels)
    copies = by_name(source, target)
    errors = np.hstack([copies - matrix, np.diag(~copies.any(axis=1))])
    covariance = kernel.over(Cap(channels=source.channels + target.channels))
    return np.sqrt(kernel.scale * np.maximum(((errors @ covariance) * errors).sum(axis=1), 0))


def interpolation(over: Callable[[Cap], np.ndarray], source: Cap, target: Cap) -> np.ndarray:
    """Return the matrix (targets, sources), given what returns the covariance of electrodes."""
    copies = by_name(source, target)
    if copies.any(axis=1).all():
        return copies
    covariance = over(Cap(channels=source.channels + target.channels))
    return copy_measured(regression(covariance, len(source.channels)), source, target)


def regression(covariance: np.ndarray, size: int) -> np.ndarray:
    """Return the best weights of the first `size` electrodes for each other one. Rows sum to 1."""
    system = np.pad(covariance[:size, :size], (0, 1), constant_values=1)
    system[-1, -1] = 0
    wanted = np.pad(covariance[:size, size:], ((0, 1), (0, 0)), constant_values=1)
    return np.linalg.solve(system, wanted)[:size].T


def differences(cap: Cap) -> tuple[np.ndarray, np.ndarray]:
    """Return an orthonormal basis of the differences between electrodes that a cap measures.

    The basis is (electrodes, k). The second matrix (k, channels) reads them from the channels.
    """
    wires = wiring(cap)[1]
    unknown = np.column_stack([unmeasured(wires), np.ones(wires.shape[1])])
    contrasts = unmeasured(unknown.T)
    return contrasts, contrasts.T @ np.linalg.pinv(wires)


def fit(seen: Sequence[Covariance]) -> Kernel:
    """Return the most probable kernel given one person's covariances, through any of their caps.

    It minimises log|K| + tr(K⁻¹C) + PRIOR · Σ (w / w₀ + w₀ / w) by majorisation-minimisation. A
    fixed number of steps keeps the result a smooth function of the data.
    """
    views = [view for each in seen if (view := _View.of(each))]
    names = list(dict.fromkeys(name for view in views for name in view.electrodes.names))
    shared = len(EXPECTED) + 1
    expected = np.concatenate([EXPECTED, np.full(1 + len(names), NOISE)])
    places = [
        [*range(shared), *(shared + names.index(n) for n in v.electrodes.names)] for v in views
    ]
    shares = np.array([view.n_windows for view in views]) / sum(v.n_windows for v in views)

    weights, scale = expected, 0.0
    for _ in range(STEPS if views else 0):
        kernel = Kernel(weights[:shared], dict(zip(names, weights[shared:], strict=True)))
        explained, cost, scale = np.zeros_like(weights), np.zeros_like(weights), 0.0
        for view, place, share in zip(views, places, shares, strict=True):
            precision = view.precision(kernel)
            power = np.vdot(precision, view.covariance) / view.contrasts.shape[1]
            explained[place] += share * view.traces(precision @ view.covariance @ precision) / power
            cost[place] += share * view.traces(precision)
            scale += share * power
        weights = np.sqrt((weights**2 * explained + PRIOR * expected) / (cost + PRIOR / expected))
    return Kernel(weights[:shared], dict(zip(names, weights[shared:], strict=True)), scale)


@dataclass(frozen=True)
class _View:
    """What one cap tells about the differences between its electrodes."""

    electrodes: Cap
    contrasts: np.ndarray  # (electrodes, k): an orthonormal basis of the measured differences
    covariance: np.ndarray  # of the electrodes' potentials, within those differences
    parts: np.ndarray
    n_windows: int

    @classmethod
    def of(cls, measured: Covariance) -> "_View | None":
        """Return None if no two electrodes ever differ."""
        electrodes, (contrasts, reading) = wiring(measured.cap)[0], differences(measured.cap)
        within = contrasts @ reading
        covariance = within @ measured.covariance @ within.T
        if np.trace(covariance) <= FLAT * np.trace(measured.covariance):
            return None
        parts = components(directions(electrodes))
        return cls(electrodes, contrasts, covariance, parts, measured.n_windows)

    def precision(self, kernel: Kernel) -> np.ndarray:
        reduced = self.contrasts.T @ kernel.over(self.electrodes, self.parts) @ self.contrasts
        return self.contrasts @ np.linalg.solve(reduced, self.contrasts.T)

    def traces(self, matrix: np.ndarray) -> np.ndarray:
        """Return tr(matrix @ K) for the covariance K that each weight multiplies."""
        return np.concatenate(
            [np.tensordot(self.parts, matrix), [matrix.trace()], matrix.diagonal()]
        )
