import uuid

import numpy as np
from published_trees import stored, windows
from scipy.signal import welch
from sklearn.linear_model import LogisticRegression

from eegadapt_cli.backbones.description import TEN_TWENTY
from eegadapt_cli.datasets.builtin.simulation import SFREQ, WINDOW, simulate
from eegadapt_cli.datasets.registry import listing


def test_two_caps_see_the_same_sources():
    small, large = simulate(["Pz", "C3"], 3, noise=0), simulate(TEN_TWENTY, 3, noise=0)
    np.testing.assert_allclose(small.get_data(), large.get_data(["Pz", "C3"]), atol=1e-12)
    assert list(small.annotations.description) == list(large.annotations.description)
    other = simulate(["Pz", "C3"], 4, noise=0)
    assert abs(np.corrcoef(small.get_data()[0], other.get_data()[0])[0, 1]) < 0.2


def test_imagery_lowers_the_mu_rhythm_on_the_opposite_side():
    raw = simulate(["C3", "C4"], 1)
    trials = np.array([raw.get_data(tmin=t, tmax=t + WINDOW) for t in raw.annotations.onset])
    frequencies, power = welch(trials, SFREQ)
    mu = power[..., (frequencies > 8) & (frequencies < 13)].sum(-1)
    left = raw.annotations.description == "left"
    c3, c4 = mu[left].mean(0) / mu[~left].mean(0)
    assert c3 > 2 and c4 < 0.5


def test_the_files_are_the_same_on_another_computer(tmp_path, monkeypatch):
    def written(address):
        monkeypatch.setattr(uuid, "getnode", lambda: address)
        [source] = listing("simulated", tmp_path / str(address), subjects="2").sources
        return source.path.read_bytes()

    assert written(0x0123456789AB) == written(0xBA9876543210)


def test_the_classes_can_be_told_apart_in_new_subjects(cli):
    summary = cli.json("prepare", "simulated")
    assert (summary["n_windows"], summary["n_subjects"]) == (640, 20)
    dataset = stored(cli, "simulated")
    assert dataset.simulated and not set(dataset.recordings[0].cap.names) <= set(TEN_TWENTY)
    x = np.log(np.vstack(windows(cli, dataset, 200)).var(-1))
    y = np.concatenate([r.targets for r in dataset.recordings])
    train = np.concatenate(
        [
            [dataset.split_by_subject[r.subject] == "train"] * len(r.targets)
            for r in dataset.recordings
        ]
    )
    assert LogisticRegression().fit(x[train], y[train]).score(x[~train], y[~train]) > 0.8


def test_subjects_are_honoured_and_a_path_is_refused(cli, tmp_path):
    assert cli.json("prepare", "simulated", "--subjects", "2-3,20")["n_windows"] == 96
    assert set(stored(cli, "simulated").split_by_subject) == {"sim002", "sim003", "sim020"}
    assert "--path" in cli.error("prepare", "simulated", "--path", tmp_path, code=2)
