"""Scores from confusion matrices, whose rows are true classes and columns predicted ones.

They equal scikit-learn's. `benchmarks.libraries.metrics` times the two side by side.
"""

from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike

from eegadapt_cli.store.records import Result, Run

SettingValue = str | float | None


class RunRow(TypedDict):
    """A run as JSON and CSV give it. What it measured is None unless it is done."""

    run: str
    dataset: str
    model: str
    adapter: str
    regime: str
    seed: int
    weights: str
    balanced_accuracy: float | None
    macro_f1: float | None
    kappa: float | None
    val_balanced_accuracy: float | None
    one_class: bool | None
    status: str
    error: str | None
    fold: int | None
    bridge: bool
    settings: dict[str, SettingValue]
    candidate: dict[str, SettingValue]
    simulated: bool
    precision: str | None
    classes: list[str] | None
    confusion: list[list[int]] | None
    subjects: dict[str, float] | None
    data_id: str
    weights_id: str
    input_id: str | None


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


def subject_confusions(result: Result) -> dict[str, np.ndarray]:
    """Return the confusion matrix of each test subject that has windows."""
    matrices = np.array(list(result.test.values()))
    kept = matrices.sum((1, 2))
    return {s: m for s, m, keep in zip(result.test, matrices, kept, strict=True) if keep}


def run_row(run: Run) -> RunRow:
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
        "balanced_accuracy": balanced_accuracy(counts) if result else None,
        "macro_f1": macro_f1(counts) if result else None,
        "kappa": kappa(counts) if result else None,
        "val_balanced_accuracy": result.val_balanced_accuracy if result else None,
        "one_class": one_class(counts) if result else None,
        "status": run.status,
        "error": run.error,
        "fold": spec.fold,
        "bridge": spec.bridge,
        "settings": spec.settings(),
        "candidate": spec.candidate,
        "simulated": run.simulated,
        "precision": result.precision if result else None,
        "classes": list(result.classes) if result else None,
        "confusion": counts.tolist() if result else None,
        "subjects": {name: balanced_accuracy(m) for name, m in subjects.items()}
        if result
        else None,
        "data_id": run.data_id,
        "weights_id": run.weights_id,
        "input_id": run.input_id,
    }
