"""The linear head that is fitted for another cap, with its cross-validated outputs."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from eegadapt_cli.evaluation.task import Regression
from eegadapt_cli.model.network import pooled
from eegadapt_cli.training.data import TrainingData
from eegadapt_cli.training.group_ridge import LinearFit, group_ridge
from eegadapt_cli.training.regimes import REGIMES
from eegadapt_cli.training.solvers import logistic_regression, ridge_targets

FOLDS = 5  # of the logistic regression, which has no shortcut for leaving people out


def fit_head(
    data: TrainingData, rows: np.ndarray, features: Tensor, groups: list[np.ndarray]
) -> LinearFit:
    """Fit a head on the features (rows, ...) of these rows, holding out each group in turn.

    It is a ridge regression. A model whose own head is a logistic regression gets the mean of the
    two, which is less often worse than training for the cap.
    """
    ridge = _ridge(data, rows, features, groups)
    if REGIMES[data.config.regime].solver != "logistic" or isinstance(data.task, Regression):
        return ridge
    logistic = _logistic(data, rows, features.flatten(1), groups)
    return ridge if logistic is None else ridge.blended(logistic)


def _ridge(
    data: TrainingData, rows: np.ndarray, features: Tensor, groups: list[np.ndarray]
) -> LinearFit:
    """Regress on all features and, with the same weight, on their mean over the tokens."""
    pool = partial(pooled, data.config.model)
    views = [features.flatten(1), pool(features)] if features.ndim > 2 else [features]
    scale = torch.cat([_scale(view) for view in views])
    fit = group_ridge(torch.cat(views, 1).mul_(scale), *ridge_targets(data, rows), groups)
    weight, *of_means = (fit.weight * scale).split([view.shape[1] for view in views], 1)
    if of_means:  # pooling is linear, so its transpose spreads these weights over the tokens
        tokens = weight.new_zeros(len(weight), *features.shape[1:])
        weight = weight + torch.autograd.functional.vjp(pool, tokens, of_means[0])[1].flatten(1)
    return replace(fit, weight=weight)


def _scale(view: Tensor) -> Tensor:
    """Return factors that even out the features' variances part of the way, to a sum of 1."""
    variance = view.var(0, correction=0)
    inverse = 1 / (variance + variance.mean()).clamp(min=1e-30)
    return (inverse / (variance @ inverse).clamp(min=1e-6)).sqrt()


def _logistic(
    data: TrainingData, rows: np.ndarray, features: Tensor, groups: list[np.ndarray]
) -> LinearFit | None:
    """Fit as `train` would. None if too few people leave some fold without a class."""
    x, classes, weights = features.numpy(), data.targets[rows], data.weights[rows]
    train = np.flatnonzero(np.isin(rows, data.split.train))
    folds = [np.concatenate(groups[at::FOLDS]) for at in range(min(FOLDS, len(groups)))]
    fitted = [train, *(np.setdiff1d(train, fold) for fold in folds)]
    if any(len(set(classes[own])) < data.task.n_outputs for own in fitted):
        return None
    final, *others = (logistic_regression(x[own], classes[own], weights[own]) for own in fitted)
    outputs = torch.zeros(len(rows), data.task.n_outputs, dtype=torch.float64)
    for fold, (weight, bias) in zip(folds, others, strict=True):
        outputs[fold] = F.linear(features[fold].double(), weight, bias)
    return LinearFit(*final, outputs[np.concatenate(groups)])
