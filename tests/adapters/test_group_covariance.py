"""Kriging learns from the training people how to complete a smaller cap."""

from dataclasses import replace

import mne
import numpy as np
import pytest
from made_caps import (
    BANANA,
    EIGHT,
    FULL,
    applied,
    bipolar,
    cap_of,
    fitted,
    matrix_of,
    on_sphere,
    recording_of,
    relative_error,
    windows_of,
)

from eegadapt_cli.adapters import group_covariance
from eegadapt_cli.adapters.fitted import FittedAdapter
from eegadapt_cli.adapters.registry import Recipe
from eegadapt_cli.adapters.storage import from_arrays, to_arrays
from eegadapt_cli.backbones.description import TEN_TWENTY
from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.cache.entries import Cache
from eegadapt_cli.errors import EegadaptError
from eegadapt_cli.windows import Windows

WHOLE, SMALL = cap_of(FULL), cap_of(EIGHT)
MIXING = np.random.default_rng(0).normal(size=(19, 19)) * np.geomspace(1, 0.2, 19)  # not smooth


def signal(person, cap=WHOLE, mixing=MIXING, n=8):
    sources = np.random.default_rng(person).normal(0, 1e-5, (n, 19, 200))
    return (mixing @ sources)[:, [WHOLE.names.index(name) for name in cap.names]]


def group(people, cap=WHOLE, **options):
    return [recording_of(cap, signal(person, cap, **options), f"p{person}") for person in people]


def learned(recordings, rows=None, name="kriging"):
    recipe, caps = Recipe.parse(name, reference="recorded"), [each.cap for each in recordings]
    return FittedAdapter.fit(recipe, None, caps, Windows(tuple(recordings), 200), rows)


def completion(adapter, cap=SMALL):
    """It is given no signal."""
    return adapter.adapt(Windows.of_caps([cap], 200)).matrices[0]


def error(matrix):
    truth = signal(999)[:, [WHOLE.names.index(name) for name in TEN_TWENTY]]
    return relative_error(matrix @ signal(999, SMALL), truth)


def least_squares():
    """Regress every electrode on the small cap, both against the small cap's first electrode."""
    rows = [WHOLE.names.index(name) for name in SMALL.names]
    against = MIXING - MIXING[rows[0]]
    weights = np.linalg.lstsq(against[rows[1:]].T, against.T)[0].T
    matrix = np.column_stack([1 - weights.sum(axis=1), weights])
    return matrix[[WHOLE.names.index(name) for name in TEN_TWENTY]]


@pytest.fixture
def unshrunk(monkeypatch):
    monkeypatch.setattr(group_covariance, "TYPICAL_PEOPLE", 1e-6)


def test_many_people_give_the_regression_of_their_true_covariance(unshrunk):
    assert relative_error(completion(learned(group(range(200)))), least_squares()) < 0.02
    assert relative_error(completion(learned(group([0]), np.arange(0))), least_squares()) > 0.5


def test_one_short_window_does_little_harm():
    typical = fitted("kriging", [WHOLE], None, reference="recorded")
    short = recording_of(WHOLE, signal(0, n=1)[:, :, :9])  # of lower rank than the cap
    assert error(completion(learned([short]))) < 1.1 * error(completion(typical))


def test_small_caps_do_not_dilute_what_the_full_ones_tell(unshrunk):
    full, small = group(range(30)), group(range(30, 130), SMALL)
    alone = completion(learned(full))
    np.testing.assert_allclose(completion(learned(small + full)), alone, atol=0.02)
    assert error(alone) < 1.001 * error(least_squares())


def test_people_who_each_lack_an_electrode_teach_it_together(unshrunk):
    caps = [WHOLE.with_bad([WHOLE.names[person % 19]]) for person in range(57)]
    recordings = [each for person, cap in enumerate(caps) for each in group([person], cap)]
    assert error(completion(learned(recordings))) < 1.03 * error(least_squares())


def test_a_persons_reference_amplitude_and_length_do_not_count():
    usual, odd = group(range(3)), signal(3, mixing=MIXING[::-1])
    expected = completion(learned([*usual, recording_of(WHOLE, odd, "odd")]))
    other = 1e3 * np.concatenate([odd - odd[:, :1]] * 5)
    other[0] *= 1e3
    found = completion(learned([*usual, recording_of(WHOLE, other, "odd")]))
    np.testing.assert_allclose(found, expected, atol=1e-9)
    assert relative_error(completion(learned(usual)), expected) > 0.05


def test_only_the_given_rows_are_read_also_from_the_cache(tmp_path):
    own, others = signal(0), signal(1, mixing=MIXING[::-1])
    mixed = np.concatenate([others, own, others]).astype("float32")
    computed = recording_of(WHOLE, mixed)
    cached = replace(computed, data=Cache(tmp_path, "windows").put("key", len(mixed), [mixed]))
    expected = completion(learned([recording_of(WHOLE, own)]))
    for recording in (computed, cached):
        adapter = learned([recording_of(WHOLE, others, "b"), recording], np.arange(16, 24))
        np.testing.assert_allclose(completion(adapter), expected, atol=1e-5)


def test_a_cap_with_all_the_groups_electrodes_has_the_same_matrix_in_every_fold():
    first, second = (completion(learned(group([person], SMALL))) for person in (0, 1))
    np.testing.assert_array_equal(first, second)


def test_a_lost_electrode_is_completed_before_the_others_are_interpolated():
    adapter, less = learned(group(range(9), SMALL)), SMALL.with_bad(["C3"])
    direct = completion(adapter, less)
    restored = direct[[TEN_TWENTY.index(name) for name in SMALL.names]]
    np.testing.assert_allclose(direct, completion(adapter) @ restored, atol=1e-9)


def test_pairs_flat_recordings_and_nets_that_share_names_can_be_pooled():
    points = np.random.default_rng(0).normal(size=(2, 12, 3))
    points *= 0.09 / np.linalg.norm(points, axis=2, keepdims=True)
    caps = [bipolar(BANANA), *map(on_sphere, points), cap_of("Cz"), WHOLE]
    recordings = [recording_of(cap, subject=str(at)) for at, cap in enumerate(caps)]
    adapter = learned([*recordings, recording_of(SMALL, np.zeros((2, 8, 200)), "flat")])
    typical, truth = fitted("kriging", caps, None, reference="recorded"), cap_of(FULL)
    truth = windows_of(truth)[:, [truth.names.index(name) for name in TEN_TWENTY]]
    for cap in (SMALL, *caps[1:3]):
        ours, plain = (completion(each, cap) @ windows_of(cap) for each in (adapter, typical))
        assert relative_error(ours, truth) < relative_error(plain, truth)


def test_the_stored_adapter_completes_a_new_cap_unless_the_code_has_changed(monkeypatch):
    adapter = learned(group(range(4)))
    stored = to_arrays(adapter)
    found = completion(from_arrays(*stored, MODELS["cbramod"]))
    np.testing.assert_array_equal(found, completion(adapter))
    kernel = replace(group_covariance.TYPICAL, weights=np.ones(9))
    monkeypatch.setattr(group_covariance, "TYPICAL", kernel)
    with pytest.raises(EegadaptError, match="no longer computes"):
        completion(from_arrays(*stored, MODELS["cbramod"]))


def test_without_a_group_only_a_cap_that_lacks_a_target_is_personal():
    adapter = FittedAdapter(replace(fitted("kriging", [WHOLE]).builder, group=None), None)
    result = applied(adapter, group([0, 1]) + group([2, 3], SMALL))
    assert result.groups == [(None, WHOLE), ("p2", SMALL), ("p3", SMALL)]
    adapter.remember(result)
    assert list(adapter.people) == result.groups[1:]
    assert learned(group([0]), name="kriging+riemannian").is_personal(WHOLE)


def test_cached_recentrings_are_not_shared_between_groups(tmp_path):
    own = signal(9, SMALL).astype("float32")
    entry = Cache(tmp_path, "windows").put("key", len(own), [own])
    recordings, cache = [replace(recording_of(SMALL, own), data=entry)], Cache(tmp_path, "matrices")
    for mixing in (MIXING, MIXING[::-1]):
        adapter = learned(group(range(3), mixing=mixing), name="kriging+euclidean")
        found = applied(adapter, recordings, (cache, 1)).matrices
        np.testing.assert_allclose(found, applied(adapter, recordings).matrices)


def test_a_lopsided_cap_keeps_its_measured_channels(data):
    raw = mne.io.read_raw_edf(data / "eegmat" / "Subject20_1.edf", preload=True)
    cap = cap_of("P3 Pz P4 O1 O2")
    windows = raw.filter(0.5, 45).get_data([f"EEG {name}" for name in cap.names])
    own, rows = windows - windows.mean(axis=0), [TEN_TWENTY.index(name) for name in cap.names]
    ssi, kriging = (
        np.median(np.corrcoef(own, matrix_of(name, cap, model=None)[rows] @ windows).diagonal(5))
        for name in ("ssi", "kriging")
    )
    assert ssi < 0.5 < 0.9 < kriging
