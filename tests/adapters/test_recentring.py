import mne
import numpy as np
import pytest
from made_caps import (
    EIGHT,
    FULL,
    built,
    cap_of,
    matrix_of,
    recording_of,
    relative_error,
    windows_of,
)
from pyriemann.geometry.base import invsqrtm
from pyriemann.geometry.covariance import covariances
from pyriemann.geometry.mean import mean_euclid, mean_riemann

from eegadapt_cli.adapters import recentring
from eegadapt_cli.adapters.recentring import AMPLITUDE
from eegadapt_cli.errors import EegadaptError
from eegadapt_cli.montage.standard import standard_cap


@pytest.mark.parametrize("reference", ["average", "recorded"])
def test_the_geometric_mean_of_real_recentred_covariances_is_the_identity(data, reference):
    raw = mne.io.read_raw_edf(data / "eegmmidb" / "S001" / "S001R04.edf", preload=True)
    cap = standard_cap(label.strip(".") for label in raw.ch_names)
    windows = mne.make_fixed_length_epochs(raw.filter(0.1, None), 3).get_data().astype("float32")
    splines = matrix_of("ssi", cap, reference=reference)
    matrix = matrix_of("riemannian", cap, windows, reference=reference)
    white = matrix @ np.linalg.pinv(splines, rtol=1e-9) / AMPLITUDE
    span = np.linalg.svd(splines)[0][:, : np.linalg.matrix_rank(splines, rtol=1e-9)]
    centred = span.T @ white @ covariances(splines @ windows, "lwf") @ white.T @ span
    np.testing.assert_allclose(mean_riemann(centred), np.eye(span.shape[1]), atol=1e-5)
    assert 10e-6 < (matrix @ windows).std(axis=2).mean() < 40e-6


@pytest.mark.parametrize(
    ("name", "mean"), [("riemannian", mean_riemann), ("euclidean", mean_euclid)]
)
def test_one_whitening_per_person_across_caps_and_bad_channels_as_pyriemann_gives(name, mean):
    caps = [cap_of(FULL), cap_of(FULL, bad="C3"), cap_of(EIGHT)]
    windows = [windows_of(cap, seed) * (1 + seed) for seed, cap in enumerate(caps)]
    recordings = [*map(recording_of, caps, windows), recording_of(caps[0], subject="b")]
    result = built(name, [recordings[0], recordings[3], *recordings[1:3]])
    splines = [matrix_of("ssi", cap) for cap in caps]
    pooled = np.concatenate([matrix @ each for matrix, each in zip(splines, windows, strict=True)])
    white = AMPLITUDE * invsqrtm(mean(covariances(pooled, "lwf")))
    for group, matrix in zip(result.group[[0, 2, 3]], splines, strict=True):
        assert result.groups[group][0] == "a"
        assert relative_error(result.matrices[group, :, : matrix.shape[1]], white @ matrix) < 1e-5
    np.testing.assert_allclose(result.matrices[result.group[1]], matrix_of(name, caps[0]))


def test_the_geometric_mean_converges_on_widely_scattered_covariances():
    random = np.random.default_rng(0)
    axes = np.linalg.qr(random.normal(size=(30, 12, 12)))[0]
    scattered = axes * np.exp(random.normal(0, 3, (30, 1, 12))) @ axes.mT
    found = recentring.geometric_mean(lambda: iter(np.split(scattered, 3)))
    assert relative_error(found, mean_riemann(scattered, maxiter=500)) < 1e-4


@pytest.mark.parametrize("name", ["riemannian", "euclidean"])
def test_an_empty_direction_is_not_amplified(name):
    cap = cap_of(FULL)
    windows = windows_of(cap)
    windows[:, 4] = 0
    windows[3] = 0
    matrix = matrix_of(name, cap, windows.astype("float32"), reference="recorded")
    assert np.abs(matrix[:, 4]).max() < 1e-9 * np.abs(matrix).max()
    assert 5e-6 < (matrix @ windows).std() < 40e-6


def test_a_person_without_signal_is_named():
    cap = cap_of(FULL)
    with pytest.raises(EegadaptError, match="Subject S7 cannot be re-centred"):
        built("riemannian", [recording_of(cap, np.zeros((3, 19, 100)), "S7")])


def test_covariances_past_the_memory_budget_give_the_same_matrix(monkeypatch):
    cap = cap_of(FULL)
    windows = windows_of(cap, n=150)
    expected = matrix_of("riemannian", cap, windows)
    monkeypatch.setattr(recentring, "MEMORY_BYTES", 1000)
    assert (matrix_of("riemannian", cap, windows) == expected).all()
