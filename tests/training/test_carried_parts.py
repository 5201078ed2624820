"""The parts of carrying a model to another cap, against independent references."""

import numpy as np
import pytest
import torch
from scipy.special import softmax
from scipy.stats import sem
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneGroupOut

from eegadapt_cli.adapters.group_covariance import TYPICAL, GroupCovariance
from eegadapt_cli.adapters.transport import Transport, restoring_power
from eegadapt_cli.backbones.description import TEN_TWENTY
from eegadapt_cli.cache import spool
from eegadapt_cli.conventional import ridge
from eegadapt_cli.conventional.calibration import platt_scaling, temperature_scaling
from eegadapt_cli.conventional.ridge import PENALTIES, group_ridge
from eegadapt_cli.evaluation.accuracy import Accuracy
from eegadapt_cli.model.confidence import (
    Confidence,
)
from eegadapt_cli.model.feature_range import feature_range, is_far
from eegadapt_cli.model.neural import tensors
from eegadapt_cli.montage.cap import Cap, Channel
from eegadapt_cli.montage.standard import standard_cap


@pytest.mark.parametrize("in_blocks", [False, True])
@pytest.mark.parametrize("width", [7, 90])
def test_group_ridge_equals_refitting_without_each_group(width, in_blocks, monkeypatch):
    if in_blocks:
        monkeypatch.setattr(spool, "BLOCK_BYTES", 4 * width * 13)
        monkeypatch.setattr(ridge, "LARGE_GRAM", 0)
    rng = np.random.default_rng(width)
    x, group = rng.normal(3, 1, (60, width)).astype("f4"), np.sort(rng.integers(6, size=60))
    y, weights = x[:, :2] + rng.normal(size=(60, 2)), rng.uniform(0.5, 2, 60)
    groups = [np.flatnonzero(group == each) for each in range(6)]
    fit = group_ridge(x.copy(), y, weights, groups)

    def left_out(alpha):
        folds = LeaveOneGroupOut().split(x, groups=group)
        return np.concatenate(
            [Ridge(alpha).fit(x[a], y[a], weights[a]).predict(x[b]) for a, b in folds]
        )

    unit = weights @ np.square(x - np.average(x, 0, weights)).sum(1) / min(x.shape)
    best = min(PENALTIES * unit, key=lambda a: weights @ np.square(left_out(a) - y).sum(1))
    np.testing.assert_allclose(fit.held_out, left_out(best), atol=2e-3)
    np.testing.assert_allclose(
        x @ fit.weight.T + fit.bias,
        Ridge(best).fit(x, y, weights).predict(x),
        atol=2e-3,
    )


@pytest.mark.parametrize("n_classes", [2, 5])
def test_temperature_scaling_undoes_overconfidence(n_classes):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(20_000, n_classes))
    classes = (rng.random((len(logits), 1)) > softmax(logits, 1).cumsum(1)).sum(1)
    found = temperature_scaling(40 * logits, classes, np.ones(len(logits)))
    assert float(found["sharpness"]) == pytest.approx(1 / 40, rel=0.05)


def test_a_few_right_answers_justify_no_certainty_and_wrong_ones_flip_no_label():
    logits, classes = 50 * torch.eye(2).repeat(4, 1), np.arange(8) % 2
    right, wrong = (
        Confidence(tensors(temperature_scaling(logits.numpy(), own, np.ones(8))))(logits).softmax(
            1
        )[0, 0]
        for own in (classes, 1 - classes)
    )
    assert right == pytest.approx(9 / 10) and 0.5 < wrong < 0.55


def test_the_feature_range_holds_new_rows_of_the_same_kind_alone():
    rows = np.random.default_rng(0).normal(size=(400, 30))
    known = feature_range(rows[:300])
    assert [is_far(each, known) for each in (rows[300:], rows[300:] + 2)] == [False, True]
    assert is_far(rows, {}) is None


def confusion(right, size=20):
    return [[right[0], size - right[0]], [size - right[1], right[1]]]


def test_the_standard_error_is_that_of_the_peoples_mean():
    right = np.array([[20, 18], [9, 12], [15, 19], [11, 8], [20, 13]])
    found = Accuracy.of(map(confusion, right))
    assert (found.value, found.standard_error) == pytest.approx(
        (right.mean() / 20, sem(right.mean(1) / 20))
    )
    assert Accuracy.of([[[3, 1], [0, 0]]]) is None


@pytest.mark.parametrize("diagnosis", [False, True])
@pytest.mark.parametrize("n_people", [6, 24])
def test_people_who_differ_by_luck_pass_no_more_often_than_stated(diagnosis, n_people):
    rng, passed = np.random.default_rng(0), []
    for _ in range(1000):
        counts = np.array([confusion(rng.binomial(20, rng.beta(1, 1, 2))) for _ in range(n_people)])
        if diagnosis:
            counts[::2, 0] = counts[1::2, 1] = 0
        passed.append(Accuracy.of(counts).above_chance)
    assert 0.02 < np.mean(passed) < 0.07


def test_a_simulated_cap_has_the_covariance_of_a_real_one():
    source, target = standard_cap(TEN_TWENTY[::2]), standard_cap(["FC1", "CP6", "Oz", "AF4", "Cz"])
    size, joint = (
        len(source.channels),
        TYPICAL.over(Cap(channels=source.channels + target.channels)),
    )
    signal = np.linalg.cholesky(joint) @ np.random.default_rng(0).normal(
        size=(50, len(joint), 2000)
    )
    made = (way := Transport.between(source, target, GroupCovariance())).sample(
        signal[:, :size], way.whitened(signal[:, :size]), seed=0
    )

    def covariance(windows):
        return np.cov(np.hstack(list(windows - windows.mean(1, keepdims=True))))

    np.testing.assert_allclose(
        covariance(made), covariance(signal[:, size:]), rtol=0.05, atol=0.002
    )


def test_measured_electrodes_and_their_pairs_arrive_exactly():
    source = standard_cap(TEN_TWENTY)
    c3, o1 = (source.channels[source.names.index(name)] for name in ("C3", "O1"))
    way = Transport.between(
        source, Cap(channels=(c3, Channel(name="C3-O1", pair=(c3, o1)))), GroupCovariance()
    )
    one, other = (np.eye(19)[source.names.index(name)] for name in ("C3", "O1"))
    np.testing.assert_allclose(way.matrix, [one, one - other], atol=1e-8)
    np.testing.assert_allclose(way.error, 0, atol=1e-6)


def test_one_person_for_each_class_proves_nothing():
    assert not Accuracy.of([[[50, 0], [0, 0]], [[0, 0], [0, 50]]]).above_chance


def test_platt_scaling_equals_a_logistic_regression():
    rng = np.random.default_rng(0)
    classes = (rng.random(5000) < 0.1).astype(int)
    score = 0.2 * (rng.normal(size=5000) + 1.5 * classes) + 3
    factor, offset = platt_scaling(np.c_[0 * score, score], classes, np.ones(5000))
    theirs = LogisticRegression(C=1e9, tol=1e-9).fit(score[:, None], classes)
    found = (factor, float(offset[1] - offset[0]))
    assert found == pytest.approx((theirs.coef_[0, 0], theirs.intercept_[0]), rel=0.01)


def test_a_close_cap_is_mapped_with_the_power_of_the_training_cap():
    source, target = standard_cap(TEN_TWENTY), standard_cap(["FC1", "CP6", "Oz", "C3", "Cz"])
    matrix, average = restoring_power(source, target, GroupCovariance()), np.eye(5) - 1 / 5
    mapped = average @ matrix @ TYPICAL.over(source) @ matrix.T @ average
    np.testing.assert_allclose(mapped, average @ TYPICAL.over(target) @ average, atol=1e-8)
    measured = np.eye(19)[[source.names.index(name) for name in ("C3", "Cz")]]
    rows = matrix[[target.names.index(name) for name in ("C3", "Cz")]]
    np.testing.assert_allclose(rows[0] - rows[1], measured[0] - measured[1], atol=1e-8)
