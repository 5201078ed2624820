"""Scores from confusion matrices, whose rows are true classes and columns predicted ones.

They equal scikit-learn's. `benchmarks.libraries.metrics` times the two side by side.
"""

import numpy as np
from numpy.typing import ArrayLike


def mean_recall(hits: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Return the mean of hits / totals along the last axis, where totals are not zero."""
    return (hits / np.maximum(totals, 1)).sum(-1) / (totals > 0).sum(-1)


def balanced_accuracy(confusion: ArrayLike) -> float:
    """Return the mean recall over the classes that occur."""
    counts = np.asarray(confusion)
    return float(mean_recall(counts.diagonal(), counts.sum(1)))


def macro_f1(confusion: ArrayLike) -> float:
    """Return the mean F1 over the classes that occur or are predicted."""
    counts = np.asarray(confusion)
    sizes = counts.sum(0) + counts.sum(1)
    return float(mean_recall(2 * counts.diagonal(), sizes))


def kappa(confusion: ArrayLike) -> float | None:
    """Return Cohen's kappa. It is undefined where labels and predictions are all one class."""
    counts = np.asarray(confusion, float)
    total = counts.sum()
    expected = counts.sum(0) @ counts.sum(1) / total
    return None if expected == total else float((counts.trace() - expected) / (total - expected))


def one_class(confusion: ArrayLike) -> bool:
    """Tell whether every window got the same prediction."""
    return int(np.count_nonzero(np.sum(confusion, 0))) == 1
