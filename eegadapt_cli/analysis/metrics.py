"""Scores from confusion matrices, whose rows are true classes and columns predicted ones."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eegadapt_cli.store.records import Result, Run


def balanced_accuracies(confusions: np.ndarray) -> np.ndarray:
    """Return the mean recall over the classes that occur, for a stack (..., classes, classes)."""
    return mean_recall(confusions.diagonal(axis1=-2, axis2=-1), confusions.sum(-1))


def mean_recall(hits: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Return the mean of hits / totals along the last axis, where totals are not zero."""
    return (hits / np.maximum(totals, 1)).sum(-1) / (totals > 0).sum(-1)


def balanced_accuracy(confusion: ArrayLike) -> float:
    """Return the mean recall over the classes that occur."""
    return float(balanced_accuracies(np.asarray(confusion)))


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


def subject_confusions(result: Result) -> dict[str, np.ndarray]:
    """Return the confusion matrix of each test subject that has windows."""
    matrices = np.array(list(result.test.values()))
    kept = matrices.sum((1, 2))
    return {s: m for s, m, keep in zip(result.test, matrices, kept, strict=True) if keep}


def run_row(run: Run) -> dict[str, Any]:
    """Return a run as `train` and `eval` print it, and as `stats --results` reads it back."""
    spec = run.spec
    result = run.result if run.status == "done" else None
    subjects = subject_confusions(result) if result else {}
    counts = np.sum(list(subjects.values()), 0)
    return {
        "run": run.id,
        "dataset": spec.dataset,
        "model": spec.model,
        "adapter": spec.adapter,
        "regime": spec.regime,
        "seed": spec.seed,
        "weights": str(spec.weights),
        "balanced_accuracy": result and balanced_accuracy(counts),
        "macro_f1": result and macro_f1(counts),
        "kappa": result and kappa(counts),
        "val_balanced_accuracy": result and result.val_balanced_accuracy,
        "one_class": result and one_class(counts),
        "status": run.status,
        "error": run.error,
        "fold": spec.fold,
        "bridge": spec.bridge,
        "settings": spec.settings(),
        "candidate": spec.candidate,
        "simulated": run.simulated,
        "precision": result and result.precision,
        "classes": result and list(result.classes),
        "confusion": result and counts.tolist(),
        "subjects": result and {name: balanced_accuracy(m) for name, m in subjects.items()},
        "data_id": run.data_id,
        "weights_id": run.weights_id,
        "input_id": run.input_id,
    }
