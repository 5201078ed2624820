"""The permutation tests against SciPy, and against enumeration written out the slow way."""

from itertools import permutations, product

import numpy as np
import pytest
from scipy import stats

from eegadapt_cli.analysis import permutation
from eegadapt_cli.analysis.permutation import chance_test, difference_test, units_for_chance

BOTH = (0, 1)


def confusions(design, seed, n_cells=1):
    """Counts with unequal windows, and predictions that lean to the truth."""
    generator = np.random.default_rng(seed)
    n_classes = max(map(max, design)) + 1
    counts = np.zeros((n_cells, len(design), n_classes, n_classes))
    for unit, classes in enumerate(design):
        for c in classes:
            rates = generator.dirichlet(2 + np.eye(n_classes)[c], n_cells)
            counts[:, unit, c] = generator.multinomial(generator.integers(20, 200), rates)
    return counts


def flipped(values, alternative):
    return stats.permutation_test(
        (values,), np.mean, permutation_type="samples", n_resamples=np.inf, alternative=alternative
    ).pvalue


@pytest.mark.parametrize("seed", range(3))
def test_two_classes_per_person_equal_scipys_paired_test(seed):
    counts = confusions([BOTH] * 9, seed)
    scores = (counts[0].diagonal(0, 1, 2) / counts[0].sum(2)).mean(1)
    assert chance_test(counts, None).alone == pytest.approx([flipped(scores - 0.5, "greater")])
    found = difference_test(scores[:, None] - 0.55, (BOTH,) * 9, None)
    assert found.alone == pytest.approx([flipped(scores - 0.55, "two-sided")])


@pytest.mark.parametrize("seed", range(3))
def test_one_label_per_person_equals_scipys_two_sample_test(seed):
    labels = np.array([0, 1, 1, 0, 1, 1, 0, 1, 0, 1])
    counts = confusions([(c,) for c in labels], seed)
    said_one = counts[0].sum(1)[:, 1] / counts[0].sum((1, 2))
    expected = stats.ttest_ind(
        said_one[labels == 1],
        said_one[labels == 0],
        equal_var=False,
        alternative="greater",
        method=stats.PermutationMethod(np.inf),
    )
    assert chance_test(counts, None).alone == pytest.approx([expected.pvalue])


def slow_statistic(counts, design, labels):
    """`labels` says, for each unit, which label each of its blocks gets."""
    rows = [[counts[u, c] / counts[u, c].sum() for c in own] for u, own in enumerate(design)]
    groups = {}
    for blocks, given in zip(rows, labels, strict=True):
        usual = np.mean([row for own in rows if len(own) == len(given) for row in own], 0)
        gain = sum(
            (row[c] - usual[c]) / sum(c in own for own in design)
            for row, c in zip(blocks, given, strict=True)
        )
        groups.setdefault(frozenset(given), []).append(gain)
    variance = sum(len(g) * np.var(g, ddof=1) if len(g) > 1 else g[0] ** 2 for g in groups.values())
    return sum(map(sum, groups.values())) / np.sqrt(variance)


def step_down(observed, null):
    adjusted = [np.mean(null[:, observed <= t].max(1) >= t - 1e-9) for t in observed]
    return [max(p for p, u in zip(adjusted, observed, strict=True) if u >= t) for t in observed]


@pytest.mark.parametrize(
    "design",
    [
        [(0, 1, 2)] * 3,
        [(0,), BOTH, (1,), BOTH, (0,), BOTH, (1,)],
        [(0, 2), (1,), (1, 2), (2,), (0, 2), (1,)],
        [(0,), (1,), (2,)] * 2,
    ],
)
def test_any_design_equals_enumeration(design, monkeypatch):
    counts = confusions(design, 0, n_cells=3)
    dealt = {d for d in permutations(design) if list(map(len, d)) == list(map(len, design))}
    every = [labels for sets in dealt for labels in product(*map(permutations, sets))]
    null = np.array([[slow_statistic(cell, design, each) for cell in counts] for each in every])
    observed = np.array([slow_statistic(cell, design, design) for cell in counts])
    found = chance_test(counts, None)
    assert found.least == 1 / len(every)
    assert found.alone == pytest.approx((null >= observed - 1e-9).mean(0))
    assert found.adjusted == pytest.approx(step_down(observed, null))

    monkeypatch.setattr(permutation, "MOST_ENUMERATED", 0)
    monkeypatch.setattr(permutation, "_relabellings", permutation._relabellings.__wrapped__)
    assert chance_test(counts, None).adjusted == pytest.approx(found.adjusted, abs=0.025)


@pytest.mark.parametrize(("folds", "factor"), [(None, 1), (5, 2**0.5)])
def test_many_pairs_equal_the_enumerated_maximum_of_t(folds, factor):
    leads = np.random.default_rng(0).normal([0.2, 1.5, -0.9, 0.6], 1, (10, 4))
    signs = np.array(list(product((1, -1), repeat=10)))
    null = np.abs(stats.ttest_1samp(signs[:, :, None] * leads, 0, axis=1).statistic)
    found = difference_test(leads, (BOTH,) * 10, folds)
    assert found.adjusted == pytest.approx(step_down(null[0] / factor, null))


def test_random_permutations_approach_the_t_test_and_never_give_zero():
    leads = np.random.default_rng(0).normal([0.2, 5], 1, (80, 2))
    weak, strong = difference_test(leads, (BOTH,) * 80, None).alone
    assert weak == pytest.approx(stats.ttest_1samp(leads[:, 0], 0).pvalue, abs=0.01)
    assert strong == 1 / 5000


@pytest.mark.parametrize(
    ("kinds", "folds", "needed"),
    [([BOTH], None, 5), ([BOTH], 3, 6), ([(0,), (1,)], None, 6), ([(0,), (1,)], 3, 8)],
)
def test_perfect_predictions_pass_with_the_people_named_and_no_fewer(kinds, folds, needed):
    assert units_for_chance(tuple(kinds), folds, 0.05) == needed
    perfect = np.array([[np.diag(np.isin(BOTH, own) * 9.0) for own in (kinds * 8)[:needed]]])
    assert chance_test(perfect, folds).alone[0] <= 0.05
    assert chance_test(perfect[:, :-1], folds).alone[0] > 0.05


def test_a_constant_prediction_has_p_one():
    counts = confusions([BOTH] * 4 + [(0,), (1,)] * 3, 0)
    counts[..., 0], counts[..., 1] = counts.sum(3), 0
    assert chance_test(counts, None).alone == [1]
