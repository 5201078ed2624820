"""ROC and calibration of a cell, from the probabilities that its runs stored."""

from dataclasses import dataclass

import numpy as np
from safetensors import SafetensorError, safe_open
from sklearn.metrics import auc, roc_curve

from eegadapt_cli.analysis.cells import Cell
from eegadapt_cli.evaluation.predictions import probabilities
from eegadapt_cli.store.records import Run
from eegadapt_cli.store.runs import WEIGHTS, DamagedRun, Runs

FALSE_POSITIVE_RATES = np.linspace(0, 1, 201)
BINS = 10


@dataclass(frozen=True, eq=False)
class Calibration:
    """Windows in bins of confidence, which is the probability of the predicted class."""

    share: np.ndarray  # of all windows, for each bin that has some
    confidence: np.ndarray
    accuracy: np.ndarray

    @property
    def error(self) -> float:
        """The expected calibration error (Guo et al., 2017)."""
        return float(self.share @ np.abs(self.confidence - self.accuracy))


@dataclass(frozen=True, eq=False)
class ProbabilityScores:
    """How good a cell's probabilities are."""

    auc: float
    true_positive_rates: np.ndarray  # at FALSE_POSITIVE_RATES
    calibration: Calibration
    n_people: int
    scaled: frozenset[bool]  # whether each run's probabilities are temperature-scaled


def probability_scores(stored: Runs, cell: Cell) -> ProbabilityScores:
    """Join each seed's folds, then average the ROC over seeds and pool them for calibration."""
    areas, curves, confidence, correct = [], [], [], []
    people: set[str] = set()
    for folds in cell.seeds.values():
        tables = [stored.predictions(score.run) for score in folds if score.run]
        values = np.concatenate([probabilities(table) for table in tables]).astype(float)
        truth = np.concatenate([table["target"].cat.codes for table in tables])
        area, curve = roc(truth, values)
        areas.append(area)
        curves.append(curve)
        confidence.append(values.max(1))
        correct.append(values.argmax(1) == truth)
        people.update(*(table["subject"].unique() for table in tables))
    return ProbabilityScores(
        float(np.mean(areas)),
        np.mean(curves, 0),
        calibration(np.concatenate(confidence), np.concatenate(correct)),
        len(people),
        frozenset(_temperature_scaled(stored, run) for run in cell.runs),
    )


def roc(truth: np.ndarray, values: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the area under the ROC curve, and the curve at `FALSE_POSITIVE_RATES`.

    `values` is (windows, classes). Of two classes the second is the positive one. With more, each
    is set against the rest and they are averaged.
    """
    positives = [1] if values.shape[1] == 2 else np.unique(truth)
    curves = [roc_curve(truth == index, values[:, index])[:2] for index in positives]
    area = np.mean([auc(*curve) for curve in curves])
    return float(area), np.mean([np.interp(FALSE_POSITIVE_RATES, *curve) for curve in curves], 0)


def calibration(confidence: np.ndarray, correct: np.ndarray) -> Calibration:
    """Sort windows into bins of equal width, as scikit-learn's `calibration_curve` does."""
    bins = np.searchsorted(np.linspace(0, 1, BINS + 1)[1:-1], confidence)
    counts = np.bincount(bins)
    used = counts > 0
    return Calibration(
        counts[used] / len(bins),
        np.bincount(bins, confidence)[used] / counts[used],
        np.bincount(bins, correct)[used] / counts[used],
    )


def _temperature_scaled(stored: Runs, run: Run) -> bool:
    if run.spec.regime == "ridge":  # its solver fits a temperature in every version
        return True
    path = stored.folder(run.id) / WEIGHTS
    try:
        with safe_open(path, "numpy") as file:
            names = file.keys()
    except (FileNotFoundError, SafetensorError) as error:
        raise DamagedRun(path) from error
    return "confidence.sharpness" in names
