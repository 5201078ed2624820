"""Ridge regression with leave-one-group-out predictions, from one decomposition."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import iadd

import numpy as np

from eegadapt_cli.cache.spool import Table, parts, weighted_sums
from eegadapt_cli.conventional.calibration import platt_scaling

PENALTIES = np.logspace(-3, 3, 13)  # times the mean eigenvalue
LARGE_GRAM = 1000  # rows, from which a decomposition's memory counts


@dataclass(frozen=True)
class LinearFit:
    """A linear map, and what it gives each row when it is fitted without that row's group."""

    weight: np.ndarray  # (outputs, features)
    bias: np.ndarray
    held_out: np.ndarray  # (rows of the groups in order, outputs)

    def blended(self, other: "LinearFit") -> "LinearFit":
        """Return the sum of two classifiers, each scaled to the same spread of held-out logits."""
        a, b = (1 / max(np.sqrt(f.held_out.var(0, ddof=1).mean()), 1e-9) for f in (self, other))
        return LinearFit(
            a * self.weight + b * other.weight,
            a * self.bias + b * other.bias,
            a * self.held_out + b * other.held_out,
        )

    def calibrated(
        self, classes: np.ndarray, weights: np.ndarray, at_most: float = 1.0
    ) -> "LinearFit":
        """Return a classifier whose held-out logits are calibrated on these classes."""
        factor, offset = platt_scaling(self.held_out, classes, weights, at_most=at_most)
        return LinearFit(
            factor * self.weight, factor * self.bias + offset, factor * self.held_out + offset
        )


@dataclass(frozen=True)
class RidgePath:
    """The fields of `LinearFit`, with a first axis for the penalty."""

    weight: np.ndarray
    bias: np.ndarray
    held_out: np.ndarray


def group_ridge(
    features: Table, targets: np.ndarray, importance: np.ndarray, groups: Sequence[np.ndarray]
) -> LinearFit:
    """Fit with the penalty whose held-out squared error is least. See `exact_path`."""
    path, held = (
        exact_path(features, targets, importance, groups, PENALTIES),
        np.concatenate(groups),
    )
    best = (np.square(path.held_out - targets[held]).sum(2) @ importance[held]).argmin()
    return LinearFit(path.weight[best], path.bias[best], path.held_out[best])


def exact_path(
    features: Table,
    targets: np.ndarray,
    importance: np.ndarray,
    groups: Sequence[np.ndarray],
    penalties: np.ndarray,
) -> RidgePath:
    """Fit with each penalty, with all rows and without each group.

    With the hat matrix H and residuals r, a group g that is left out has the residuals
    (I - H_gg)⁻¹ r_g. That is exact, and includes the intercept, which has no penalty.

    Parameters
    ----------
    features : ndarray or Spool of shape (rows, features)
        In float32. They are overwritten.
    targets : ndarray of shape (rows, outputs)
    importance : ndarray of shape (rows,)
        Each row's weight in the squared error.
    groups : list of ndarray
        The rows that are held out together. Rows in no group are always fitted.
    penalties : ndarray
        As multiples of the mean eigenvalue.
    """
    share, root = importance / importance.sum(), np.sqrt(importance)[:, None]
    mean, centre = weighted_sums(share.astype(np.float32), features), share @ targets
    for at in parts(features):
        features[at] = (features[at] - mean) * root[at].astype(np.float32)
    x, y = features, (targets - centre) * root
    values, basis = _left_singular(x)
    penalised = values + penalties[:, None] * max(values.sum(), 1e-30) / min(x.shape)
    kept = values / penalised  # (penalties, components)
    projected = basis.T @ y
    residuals = y - basis @ (kept[..., None] * projected)
    hats = (np.c_[np.sqrt(share[rows]), basis[rows]] for rows in groups)  # H = hat diag(k) hatᵀ
    shrunk = np.c_[np.ones(len(kept)), kept]
    errors = [
        _left_out(hat, shrunk, residuals[:, rows]) for hat, rows in zip(hats, groups, strict=True)
    ]
    held = np.concatenate(groups)
    dual = (basis @ (projected / penalised[..., None])).mT.reshape(-1, len(x))
    weight = weighted_sums(dual, x).reshape(len(penalties), -1, x.shape[1])
    held_out = targets[held] - np.concatenate(errors, 1) / root[held]
    return RidgePath(weight, centre - weight @ mean, held_out)


def _left_out(own: np.ndarray, shrunk: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Return (I - own diag(k) ownᵀ)⁻¹ r for each penalty's k and r, by the smaller system."""
    identity = np.eye(min(own.shape))
    pairs = zip(shrunk, residuals, strict=True)
    if len(own) <= own.shape[1]:
        return np.stack([np.linalg.solve(identity - own * k @ own.T, r) for k, r in pairs])
    gram = own.T @ own  # Woodbury's identity
    solved = [k[:, None] * np.linalg.solve(identity - gram * k, own.T @ r) for k, r in pairs]
    return residuals + own @ np.stack(solved)


def _left_singular(x: Table) -> tuple[np.ndarray, np.ndarray]:
    """Return the squared singular values that are not rounding, and their left vectors."""
    wide = x.shape[1] > len(x)
    values, vectors = _decomposed(_of_rows(x) if wide else _of_columns(x))
    rounding = np.count_nonzero(values <= 1e-6 * max(values[-1], 1e-30))
    values, vectors = values[rounding:], vectors[:, rounding:]
    if wide:
        return values, vectors
    basis = np.empty((len(x), len(values)))
    for at in parts(x):
        basis[at] = x[at] @ vectors / np.sqrt(values)
    return values, basis


def _of_rows(x: Table) -> np.ndarray:
    """Return the lower triangle of XXᵀ."""
    gram, blocks = np.zeros((len(x), len(x)), order="F"), parts(x)
    for index, at in enumerate(blocks):
        block = x[at]
        gram[at, at] = block @ block.T
        for earlier in blocks[:index]:
            gram[at, earlier] = block @ x[earlier].T
    return gram


def _of_columns(x: Table) -> np.ndarray:
    """Return XᵀX."""
    blocks = (x[at] for at in parts(x))
    return reduce(iadd, (block.T @ block for block in blocks)).astype(float, order="F")


def _decomposed(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the eigenvalues and vectors of a lower triangle, which may be overwritten."""
    if len(gram) < LARGE_GRAM:
        return np.linalg.eigh(gram)
    from scipy.linalg import eigh  # it holds two such matrices, where NumPy's holds five

    return eigh(gram, overwrite_a=True, check_finite=False, driver="evr")
