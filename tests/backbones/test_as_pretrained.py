"""Each model gets the scaling and the band of its pretraining."""

import mne
import numpy as np
import pandas as pd
import pytest
import torch
from made_lab import recording, stored
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace

import eegadapt_cli
from eegadapt_cli.backbones.description import Backbone, Checkpoint
from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.backbones.scaling import build_scaling
from eegadapt_cli.errors import UsageError
from eegadapt_cli.store import spec
from eegadapt_cli.store.model_parts import read_config
from eegadapt_cli.study.definition import read_study


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    """Registers a model whose features are its input."""
    source = "import torch\nclass Encoder(torch.nn.Module):\n    def __init__(self, given):\n"
    source += "        super().__init__()\n        self.gain = torch.nn.Parameter(torch.ones(1))\n"
    (tmp_path / "mirror_model.py").write_text(
        source + "    forward = lambda self, x: self.gain * x\n"
    )
    monkeypatch.syspath_prepend(tmp_path)

    def like(model):
        own, checkpoint = (
            MODELS[model],
            Checkpoint("nobody/mirror", "model.safetensors", None, "CC0"),
        )
        backbone = Backbone("Mirror", "mirror_model", 200, own.scaling, checkpoint, band=own.band)
        monkeypatch.setitem(MODELS._entries, "mirror", backbone)
        spec._defaults.cache_clear()

    return like


def input_of(raw, **options):
    found = eegadapt_cli.embed(raw, model="mirror", weights="random", window=2, **options)
    return found["features"].reshape(-1, 19, 400)


def test_eegpt_gets_average_referenced_millivolts(mirror):
    mirror("eegpt")
    raw = recording(0, "closed", seconds=60, sfreq=200)
    theirs = raw.copy().filter(0.1, None, verbose="error").set_eeg_reference(verbose="error")
    expected = theirs.get_data(units="mV")[:, 6000:6400]
    np.testing.assert_allclose(input_of(raw)[15], expected, atol=2e-5)


def test_cbramod_gets_its_band_unless_one_is_chosen(mirror):
    mirror("cbramod")
    raw = recording(0, "closed", seconds=60, sfreq=200)
    for band, options in (((0.3, 75), {}), ((4, 90), {"band": (4, 90)})):
        theirs = raw.copy().filter(*band, verbose="error").set_eeg_reference(verbose="error")
        expected = theirs.get_data(units="uV")[:, 6000:6400] / 100
        np.testing.assert_allclose(input_of(raw, **options)[15], expected, atol=2e-4)


def test_reve_is_z_scored_over_the_recording_so_changes_of_power_stay(mirror):
    mirror("reve")
    raw = recording(0, "open", seconds=60, sfreq=200)
    raw.apply_function(lambda signal: signal * np.where(raw.times < 30, 1, 2))
    found = input_of(raw)
    np.testing.assert_allclose(found.var(-1).mean(0), 1, rtol=1e-3)
    assert found[16:].std() / found[:14].std() == pytest.approx(2, rel=0.02)
    np.testing.assert_allclose(input_of(raw.apply_function(lambda x: 3 * x)), found, atol=1e-3)


def test_a_model_that_z_scores_recordings_predicts_as_it_was_tested(ready, mirror, lab, tmp_path):
    mirror("reve")
    [row] = ready.train("--model mirror --regime ridge")
    runs = stored(ready.workspace)
    table = runs.predictions(runs.done(row["run"])).query("recording == 'p3_open_raw.fif'")
    ready("export", row["run"], "--out", file := tmp_path / "m.safetensors", "--no-spares")
    raw = mne.io.read_raw(lab.with_name("p3_open_raw.fif"), verbose="error")
    found = eegadapt_cli.predict(file, raw, force=True)
    np.testing.assert_allclose(
        [r["probabilities"]["open"] for r in found], table["p(open)"], atol=1e-3
    )
    with pytest.raises(eegadapt_cli.UsageError, match="6 windows or more"):
        eegadapt_cli.predict(file, raw.crop(0, 5), force=True)


def test_a_study_searches_scalings_and_the_papers_keeps_its_own(ready, mirror):
    mirror("cbramod")
    rows = ready.train("--model mirror --regime ridge --scaling own,zscore,microvolts")
    assert [row["candidate"] for row in rows] == [{"scaling": "microvolts"}, {"scaling": "zscore"}]
    assert len(ready.json("stats")["cells"]) == 1
    runs = stored(ready.workspace)
    [plain] = ready.train("--model mirror --regime ridge --filter dataset")
    bands = [read_config(runs, runs.done(r["run"])).preprocessing.band for r in (rows[0], plain)]
    assert bands == [(0.3, 75), (0.1, None)] and plain["settings"] == {"filter": "dataset"}
    paper = read_study({}, name="paper").settings("eegpt")
    assert (paper.scaling, paper.filter) == (("zscore",), "dataset")


@pytest.mark.parametrize(("scaling", "estimator"), [("oas", "oas"), ("tangent", "lwf")])
def test_tangent_vectors_equal_pyriemanns(scaling, estimator):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6, 6)) @ rng.standard_t(5, size=(30, 6, 40))
    ours = build_scaling(scaling, 6)
    ours.fit([torch.tensor(1e-6 * x)])
    theirs = TangentSpace().fit_transform(Covariances(estimator).transform(x))
    np.testing.assert_allclose(ours(torch.tensor(1e-6 * x)), theirs, atol=1e-4)


@pytest.fixture
def people():
    """Epochs of four people, whose amplitudes are 1, 2, 1 and 4."""
    gains = np.repeat([1, 2, 1, 4], 12)[:, None, None]
    data = 1e-5 * gains * np.random.default_rng(0).normal(size=(48, 3, 200))
    metadata = pd.DataFrame({"subject": np.repeat(list("abcd"), 12)})
    info = mne.create_info(["C3", "Cz", "C4"], 200, "eeg")
    return mne.EpochsArray(data, info, metadata=metadata, verbose="error")


def test_an_estimator_z_scores_no_new_people_together(mirror, people):
    mirror("reve")
    described = {"channels": people.ch_names, "sfreq": 200, "weights": "random"}
    embedder = eegadapt_cli.Embedder("mirror", "native", pool="none", **described)
    x, groups = people.get_data(), people.metadata["subject"].to_numpy()
    embedder.fit(x[:24], groups=groups[:24])
    features = embedder.transform(x[24:], groups[24:])
    np.testing.assert_allclose(features.reshape(2, -1).std(1), 1, atol=0.02)
    with pytest.raises(UsageError, match="not known whose these are"):
        embedder.transform(x[24:])


def test_an_estimator_says_that_it_z_scores_unnamed_people_together(mirror, people, caplog):
    mirror("reve")
    embedder = eegadapt_cli.Embedder("mirror", "native", weights="random")
    embedder.fit(people)
    assert "No people are named" not in caplog.text
    people.metadata = None
    embedder.fit(people).transform(people)
    assert "No people are named" in caplog.text


def test_epochs_of_several_people_are_not_taken_for_one_recording(mirror, people):
    mirror("reve")
    classifier = eegadapt_cli.Classifier("mirror", "native", "ridge", weights="random")
    model = classifier.fit(people[:24], [0, 1] * 12).model_
    with pytest.raises(UsageError, match="these Epochs hold c, d"):
        model.predict_proba(people[24:], force=True)
    np.testing.assert_allclose(
        model.predict_proba([people[24:36], people[36:]], force=True),
        classifier.predict_proba(people[24:]),
        atol=1e-5,
    )
    with pytest.raises(UsageError, match="these Epochs hold c, d"):
        eegadapt_cli.embed(
            people[24:], model="mirror", adapter="native", weights="random", window=1
        )


def test_each_recording_of_a_person_is_embedded_with_its_own_z_score(mirror, tmp_path):
    mirror("reve")
    quiet, loud = (recording(0, state, seconds=30, sfreq=200) for state in ("open", "closed"))
    loud.apply_function(lambda signal: 3 * signal)
    described = {"subjects": ["p", "p"], "labels": ["open", "closed"], "window": 2}
    eegadapt_cli.prepare("lab", [quiet, loud], workspace=tmp_path, **described)
    found = eegadapt_cli.embed(
        dataset="lab", model="mirror", weights="random", pool="none", workspace=tmp_path
    )
    for label in described["labels"]:
        own = found["features"][found["label"] == label].reshape(-1, 19, 400)
        np.testing.assert_allclose(own.var(-1).mean(0), 1, rtol=1e-3)
