"""A logistic head, and what it gives the groups that it leaves out. This does not import torch."""

import numpy as np

from eegadapt_cli.cache.spool import Table, parts, taken
from eegadapt_cli.conventional.logistic import logistic_regression
from eegadapt_cli.conventional.ridge import LinearFit
from eegadapt_cli.training.data import TrainingData

FOLDS = 5  # there is no shortcut for leaving people out


def logistic_head(
    data: TrainingData, rows: np.ndarray, x: Table, groups: list[np.ndarray]
) -> LinearFit | None:
    """Fit as `train` would. None if too few people leave some fold without a class."""
    classes, weights, every = data.targets[rows], data.weights[rows], np.arange(len(rows))
    folds = [np.concatenate(groups[at::FOLDS]) for at in range(min(FOLDS, len(groups)))]
    fitted = [every, *(np.setdiff1d(every, fold) for fold in folds)]
    if any(len(set(classes[own])) < data.task.n_outputs for own in fitted):
        return None
    final, *others = (
        logistic_regression(taken(x, own, float), classes[own], weights[own]) for own in fitted
    )
    outputs = np.zeros((len(rows), data.task.n_outputs))
    for fold, (weight, bias) in zip(folds, others, strict=True):
        for at in parts(x, len(fold)):
            outputs[fold[at]] = x[fold[at]] @ weight.T + bias
    return LinearFit(final[0], final[1], outputs[np.concatenate(groups)])
