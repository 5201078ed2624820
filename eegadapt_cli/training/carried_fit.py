"""The linear head that is fitted to an encoder's features on another cap, without torch."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.cache.spool import Table, mapped, moments, parts, taken
from eegadapt_cli.conventional.ridge import LinearFit, group_ridge
from eegadapt_cli.conventional.stack import VARIANTS
from eegadapt_cli.evaluation.task import Classification
from eegadapt_cli.model.feature_range import feature_range
from eegadapt_cli.prefixes import add_prefix
from eegadapt_cli.training.data import TrainingData
from eegadapt_cli.training.logistic_head import logistic_head
from eegadapt_cli.training.regimes import REGIMES
from eegadapt_cli.training.solvers import ridge_targets
from eegadapt_cli.training.stacking import HeadFit


def fit_head(
    data: TrainingData,
    rows: np.ndarray,
    features: Table,
    fit: np.ndarray,
    groups: list[np.ndarray],
    test: np.ndarray,
    at_most: float,
) -> HeadFit:
    """Fit a head on the rows `fit` of `features`, which are `rows` of `data`.

    It is a ridge regression. A model whose own head is a logistic regression gets the mean of the
    two, which is less often worse than training for the cap. Its probabilities claim an accuracy
    of `at_most`.
    """
    own, held = taken(features, fit), np.concatenate(groups)
    places = [np.searchsorted(fit, group) for group in groups]
    head = ridge_head(data, rows[fit], own, places)
    if isinstance(data.task, Classification):
        if REGIMES[data.config.regime].solver == "logistic":
            logistic = logistic_head(data, rows[fit], mapped(_flat, own), places)
            head = head.blended(logistic) if logistic else head
        head = head.calibrated(data.targets[rows[held]], data.weights[rows[held]], at_most)
    weight, bias = (np.ascontiguousarray(part, np.float32) for part in (head.weight, head.bias))
    tokens = _token_axes(data, own)
    known = feature_range(mapped(lambda block: block.mean(tokens), own))
    tested = [_flat(features[test[at]]) @ weight.T + bias for at in parts(features, len(test))]
    return HeadFit(
        {"head.1.weight": weight, "head.1.bias": bias, **add_prefix("confidence", known)},
        held,
        dict.fromkeys(VARIANTS, data.task.decode(head.held_out)),
        dict.fromkeys(VARIANTS, data.task.decode(np.concatenate(tested))),
    )


def ridge_head(
    data: TrainingData, rows: np.ndarray, features: Table, groups: list[np.ndarray]
) -> LinearFit:
    """Regress on all features and, with the same weight, on their mean over the tokens."""
    tokens, shape = _token_axes(data, features), features.shape[1:]
    views: list[Callable[[np.ndarray], np.ndarray]] = [np.asarray]
    if tokens:
        views.append(lambda block: block.mean(tokens, keepdims=True))
    scales = [_scale(features), *(_scale(mapped(view, features)) for view in views[1:])]

    def scaled(block: np.ndarray) -> np.ndarray:
        return np.hstack([_flat(view(block) * by) for view, by in zip(views, scales, strict=True)])

    fit = group_ridge(mapped(scaled, features), *ridge_targets(data, rows), groups)
    weight = np.zeros((len(fit.weight), *shape))
    for own, by in zip(np.split(fit.weight, [scales[0].size], 1), scales, strict=False):
        # The tokens share the weight of their mean.
        weight += own.reshape(-1, *by.shape) * by * (by.size / scales[0].size)
    return replace(fit, weight=_flat(weight))


def _token_axes(data: TrainingData, features: Table) -> tuple[int, ...]:
    axes = list(range(1, len(features.shape)))
    del axes[MODELS[data.config.model].feature_axis]
    return tuple(axes)


def _flat(block: np.ndarray) -> np.ndarray:
    return block.reshape(len(block), math.prod(block.shape[1:]))


def _scale(view: Table) -> np.ndarray:
    """Return factors that even out the features' variances part of the way, to a sum of 1."""
    _, variance = moments(view)
    inverse = 1 / (variance + variance.mean()).clip(1e-30)
    return np.sqrt(inverse / (variance * inverse).sum().clip(1e-6))
