"""Linear heads fitted without gradient descent. This module does not import torch.

A solver yields two heads: one of the training rows, to validate, and one with the validation rows.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import iadd

import numpy as np

from eegadapt_cli.cache.rows import Rows
from eegadapt_cli.cache.spool import Table, stacked
from eegadapt_cli.conventional.calibration import temperature_scaling
from eegadapt_cli.conventional.logistic import Linear, logistic_regression
from eegadapt_cli.errors import UsageError
from eegadapt_cli.evaluation.task import Classification, Regression
from eegadapt_cli.model.feature_range import feature_range
from eegadapt_cli.prefixes import add_prefix
from eegadapt_cli.progress import track
from eegadapt_cli.training.data import TrainingData
from eegadapt_cli.training.regimes import REGIMES

PENALTIES = np.logspace(-4, 4, 17)  # times the mean eigenvalue
MAX_RIDGE_SIZE = 20_000
BLOCK_BYTES = 256 << 20
BLOCK_ROWS = 1024

Features = Rows | Table


@dataclass(frozen=True)
class Solved:
    """A fitted head, and what it gives the held-out rows, as the task decodes them."""

    arrays: dict[str, np.ndarray]  # `head.*` and `confidence.*`
    val_score: float | None  # None without validation rows
    val_values: np.ndarray
    test_values: np.ndarray


def solve(
    features: Features, data: TrainingData, pooled: Callable[[np.ndarray], np.ndarray] = np.asarray
) -> Solved:
    """Fit the head of the data's regime. `pooled` takes features to their mean over the tokens."""
    task, (_, val, test) = data.task, data.split
    by_ridge = isinstance(task, Regression) or REGIMES[data.config.regime].solver == "ridge"
    with track("Fitting"):
        first, (weight, bias) = (ridge if by_ridge else logistic)(features, data)
    validated, tested = _outputs(features, val, *first), _outputs(features, test, weight, bias)
    confidence = feature_range(pooled(features[data.range_rows]))
    if isinstance(task, Classification) and len(val):
        confidence |= temperature_scaling(validated, data.targets[val], data.weights[val])
    head = {"weight": np.ascontiguousarray(weight, np.float32), "bias": bias.astype(np.float32)}
    return Solved(
        add_prefix("head.1", head) | add_prefix("confidence", confidence),
        float(task.score(validated, data.targets[val])) if len(val) else None,
        *(task.decode(own * confidence.get("sharpness", 1)) for own in (validated, tested)),
    )


def _outputs(
    features: Features, rows: np.ndarray, weight: np.ndarray, bias: np.ndarray
) -> np.ndarray:
    """Return the outputs of a head as it is stored, in float32."""
    weight, bias = weight.astype(np.float32), bias.astype(np.float32)
    outputs = np.empty((len(rows), len(bias)), np.float32)
    for at, block in _blocks(features, rows):
        outputs[at] = block @ weight.T + bias
    return outputs


def logistic(features: Features, data: TrainingData) -> Iterator[Linear]:
    for rows in (data.split.train, data.fitted):
        x = stacked((block for _, block in _blocks(features, rows)), len(rows))
        yield logistic_regression(x, data.targets[rows], data.weights[rows])


def ridge(features: Features, data: TrainingData) -> Iterator[Linear]:
    """Regress on numbers or one-hot classes, with the penalty that validates best.

    Class scores become logits by the softmax temperature that validates best.
    """
    from scipy.special import log_softmax

    task, (train, val, _) = data.task, data.split
    truth = data.targets[val]
    weights, biases = ridge_path(features, train, *ridge_targets(data, train))
    outputs = np.concatenate([block @ weights for _, block in _blocks(features, val)], 1) + biases
    scores = task.score(outputs, truth)
    best = np.flatnonzero(scores >= scores.max() - 1e-12)[-1]  # of equals, the smoothest
    factor = 1.0
    if isinstance(task, Classification):
        factor = max(
            np.logspace(0, 4, 81),
            key=lambda each: log_softmax(outputs[best] * each, 1)[range(len(val)), truth].mean(),
        )
    yield weights[best].T * factor, biases[best, 0] * factor
    weights, biases = ridge_path(features, data.fitted, *ridge_targets(data, data.fitted))
    yield weights[best].T * factor, biases[best, 0] * factor


def ridge_targets(data: TrainingData, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return these rows' numbers or one-hot classes (rows, outputs), and their weights."""
    task, encoded = data.task, data.targets[rows]
    classify = isinstance(task, Classification)
    targets = np.eye(task.n_outputs)[encoded] if classify else encoded[:, None].astype(float)
    return targets, data.weights[rows]


def ridge_path(
    features: Features, rows: np.ndarray, targets: np.ndarray, importance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return weights (penalties, features, targets) and biases (penalties, 1, targets).

    One eigendecomposition, of the smaller of XᵀX and XXᵀ, serves every penalty.
    """
    width = int(np.prod(features.shape[1:]))
    if min(len(rows), width) > MAX_RIDGE_SIZE:
        raise UsageError(
            f"ridge takes at most {MAX_RIDGE_SIZE:,} training windows when the features are wider "
            f"than that; here are {len(rows):,}. Use --regime probe."
        )
    share = importance / importance.sum()
    mean = _total(share[at] @ block for at, block in _blocks(features, rows))
    root, centre = np.sqrt(importance)[:, None], share @ targets
    y = (targets - centre) * root

    def centred() -> Iterator[tuple[slice, np.ndarray]]:
        for at, block in _blocks(features, rows):
            block -= mean
            block *= root[at]
            yield at, block

    if width <= len(rows):
        gram = _total(x.T @ x for _, x in centred())
        solved = _solutions(gram, _total(x.T @ y[at] for at, x in centred()))
    else:
        gram = np.zeros((len(rows), len(rows)))
        for at, x in centred():
            gram[at, at], earlier = x @ x.T, centred()
            for _ in range(at.start // (at.stop - at.start)):  # eigh reads only the lower triangle
                other, z = next(earlier)
                gram[at, other] = x @ z.T
        duals = _solutions(gram, y)
        solved = _total(x.T @ duals[at] for at, x in centred())
    weights = np.ascontiguousarray(solved.reshape(width, len(PENALTIES), -1).swapaxes(0, 1))
    return weights, (centre - mean @ weights)[:, None]


def _total(parts: Iterable[np.ndarray]) -> np.ndarray:
    return reduce(iadd, parts)


def _solutions(gram: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the solutions for all penalties, side by side."""
    values, vectors = np.linalg.eigh(gram)
    penalised = values.clip(0)[:, None] + PENALTIES * max(values.mean(), 1e-30)
    return vectors @ ((vectors.T @ right)[:, None] / penalised[..., None]).reshape(len(gram), -1)


def _blocks(features: Features, rows: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    size = np.clip(BLOCK_BYTES // (8 * int(np.prod(features.shape[1:]))), 1, BLOCK_ROWS)
    for start in range(0, len(rows), size):
        own = rows[(at := slice(start, start + size))]
        yield at, features[own].reshape(len(own), -1).astype(float)
