"""Turning held-out scores into probabilities."""

import numpy as np

SPREADS = (0.05, 1e3)  # the least and the most that the calibrated logits may vary by


def platt_scaling(
    outputs: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    *,
    shift: bool = True,
    at_most: float = 1.0,
    tolerance: float = 1e-10,
) -> tuple[float, np.ndarray]:
    """Return the factor, and the offset of each class, that minimise the cross-entropy of logits.

    As in Platt (1999), n windows that are all right justify no more than a probability of
    (n + 1) / (n + 2). Logits that are right more often than `at_most` are not believed to be.
    """
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    logits = np.asarray(outputs, float)
    level = logits.mean(0) if shift else np.zeros(logits.shape[1])
    logits = logits - level
    logits -= logits.mean(1, keepdims=True)
    spread = np.sqrt(np.square(logits).mean()) or 1.0
    logits, (n_rows, n_classes) = logits / spread, logits.shape
    targets = (n_rows * np.eye(n_classes)[classes] + 1) / (n_rows + n_classes)
    shares = weights[:, None] / weights.sum()
    right, chance = shares[:, 0] @ (logits.argmax(1) == classes), 1 / n_classes
    if right > max(at_most, chance):
        targets = chance + (targets - chance) * max(at_most - chance, 0) / (right - chance)

    # NumPy sums over a short axis much faster if that is not the contiguous one.
    logits, wanted = np.asfortranarray(logits), np.asfortranarray(shares * targets)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(point[0] * logits + point[1:], 1)
        slopes = shares * np.exp(logs) - wanted
        return -(wanted * logs).sum(), np.r_[(slopes * logits).sum(), slopes.sum(0)]

    bounds = [SPREADS, *[(None, None) if shift else (0, 0)] * n_classes]
    start, tight = np.r_[1.0, np.zeros(n_classes)], {"ftol": 0, "gtol": tolerance}
    best = minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B", options=tight).x
    return float(best[0] / spread), best[1:] - best[0] / spread * level


def temperature_scaling(
    outputs: np.ndarray, classes: np.ndarray, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the `sharpness` that calibrates held-out logits (Guo et al., 2017), if finite."""
    if not np.isfinite(outputs).all():
        return {}
    sharpness, _ = platt_scaling(outputs, classes, weights, shift=False)
    return {"sharpness": np.array(sharpness, np.float32)}


def discriminant(
    estimates: np.ndarray, classes: np.ndarray, shares: np.ndarray, codes: np.ndarray, count: float
) -> np.ndarray:
    """Return the matrix of a linear discriminant on a regression's estimates of class codes.

    Least squares alone masks a class that lies between others (Hastie et al., 1994). The class
    means are shrunk towards a multiple of their codes, by as much as noise explains of the gap.

    Parameters
    ----------
    estimates : ndarray of shape (rows, contrasts)
        Their weighted mean is zero.
    shares : ndarray of shape (rows,)
        Weights that sum to one.
    codes : ndarray of shape (classes, contrasts)
    count : float
        The effective number of rows.
    """
    n_classes, size = codes.shape
    membership = np.eye(n_classes)[classes] * shares[:, None]
    totals = membership.sum(0)[:, None]
    means = membership.T @ estimates / (totals + 1e-30)
    residuals = estimates - means[classes]
    within = (shares[:, None] * residuals).T @ residuals
    plain = codes * (totals * means * codes).sum() / (totals * codes**2).sum()
    gap = (totals * (means - plain) ** 2).sum()
    doubt = min(np.trace(within) * size / count / (gap + 1e-30), 1)
    means = np.where(totals > 0, doubt * plain + (1 - doubt) * means, plain)
    doubt = min(doubt, size / (size + count))
    sphere = np.eye(size) * (np.trace(within) / size + 1e-12)
    return np.linalg.solve((1 - doubt) * within + (doubt + 1e-6) * sphere, means.T)
