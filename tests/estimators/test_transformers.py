"""`ChannelAdapter` and `Embedder`."""

import copy

import mne
import numpy as np
import pytest
import torch
from made_epochs import EIGHT, people, person
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import eegadapt_cli
from eegadapt_cli import ChannelAdapter, Embedder, SubjectKFold, UsageError
from eegadapt_cli.backbones.registry import MODELS


@pytest.mark.parametrize("name", ["ssi", "kriging", "riemannian", "omneeg", "conv1d", "zero-fill"])
def test_the_matrix_is_what_transform_and_the_layer_apply(name):
    x = person(0)[0].get_data()
    adapter = ChannelAdapter(name, model="cbramod", channels=EIGHT).fit(x)
    assert adapter.matrix_.shape == (19, 8)
    assert (adapter.channels_, adapter.targets_) == (EIGHT, list(MODELS["cbramod"].electrodes))
    expected = adapter.matrix_ @ x
    np.testing.assert_allclose(adapter.transform(x), expected, atol=1e-12)
    np.testing.assert_allclose(adapter.transform(x[:1]), expected[:1], atol=1e-12)
    np.testing.assert_allclose(adapter(torch.tensor(x).float()).detach(), expected, atol=1e-9)


def test_measured_electrodes_pass_through_and_other_channels_get_no_weight():
    epochs, _ = person(0, channels=[*EIGHT, "Cz", "ECG"])
    epochs.info["bads"] = ["Cz"]
    adapter = ChannelAdapter("ssi", reference="recorded").fit(epochs)
    assert not adapter.matrix_[:, -2:].any()
    rows = [adapter.targets_.index(name) for name in EIGHT]
    np.testing.assert_allclose(
        adapter.transform(epochs)[:, rows], epochs.get_data(EIGHT), atol=1e-12
    )


def test_the_matrix_is_that_of_the_adapt_command(tmp_path):
    epochs, y, groups = people(3)
    names = ["p0", "p1", "p2"]
    parts = [epochs[groups == name] for name in names]
    labels = [list(y[groups == name]) for name in names]
    options = {"window": 2, "band": "none,none", "workspace": tmp_path}
    eegadapt_cli.prepare("lab", parts, subjects=names, labels=labels, **options)
    arrays = eegadapt_cli.adapt("lab", "kriging+euclidean", model="luna", workspace=tmp_path)[
        "arrays"
    ]
    adapter = ChannelAdapter("kriging+euclidean", "luna").fit(epochs)
    assert adapter.groups_ == names
    columns = [EIGHT.index(name) for name in arrays["source"]]
    np.testing.assert_allclose(adapter.matrix_[..., columns], arrays["matrix"], atol=1e-4)
    with pytest.raises(UsageError, match="a layer has one matrix"):
        adapter(torch.zeros(1, 8, 10))


def test_it_goes_in_front_of_a_network_and_learns_there():
    x = torch.tensor(person(0)[0].get_data() * 1e5).float()
    fixed = torch.nn.Sequential(ChannelAdapter(channels=EIGHT), torch.nn.Conv1d(19, 2, 3))
    assert fixed(x).shape == (12, 2, 510)
    assert len(list(fixed.parameters())) == 2
    with pytest.raises(UsageError, match="optimizer"):
        ChannelAdapter("conv1d", channels=EIGHT)(x)
    layer = ChannelAdapter("conv1d", channels=EIGHT).fit()
    before, untrained = layer.matrix_, copy.deepcopy(layer)
    optimizer = torch.optim.SGD(layer.parameters(), lr=0.1)
    layer(x).square().mean().backward()
    optimizer.step()
    assert np.linalg.norm(layer.matrix_) < np.linalg.norm(before)
    np.testing.assert_allclose(layer(x).detach(), layer.matrix_ @ x.numpy(), atol=1e-4)
    untrained.load_state_dict(layer.state_dict())
    np.testing.assert_array_equal(untrained.matrix_, layer.matrix_)


def test_features_are_the_encoders_on_the_adapted_windows():
    epochs, _ = person(0, sfreq=200)
    adapted = ChannelAdapter(model="cbramod").fit_transform(epochs)
    encoder = eegadapt_cli.load_encoder("cbramod", weights="random", n_times=400)
    expected = encoder(torch.tensor(adapted * 1e6 / 100).float()).detach()
    for pool, reduced in [("none", expected.flatten(1)), ("mean", expected.mean((1, 2)))]:
        embedder = Embedder("cbramod", weights="random", band=None, pool=pool)
        np.testing.assert_allclose(embedder.fit_transform(epochs), reduced, atol=1e-4)


@pytest.mark.parametrize(("model", "adapter"), [("bendr", "kriging"), ("tangent", "euclidean")])
def test_features_are_those_that_embed_writes(model, adapter):
    epochs, _ = person(0)
    options = {"model": model, "adapter": adapter, "weights": "random"}
    expected = eegadapt_cli.embed(epochs, window=2, **options)["features"]
    np.testing.assert_allclose(
        Embedder(**options).fit(epochs).transform(epochs), expected, atol=1e-4
    )


def test_a_fitted_scaling_never_sees_new_windows():
    epochs, _, groups = people(2)
    embedder = Embedder("tangent").fit(epochs[groups == "p0"])
    new = epochs[groups == "p1"]
    np.testing.assert_allclose(embedder.transform(new[:2]), embedder.transform(new)[:2], atol=1e-6)


@pytest.mark.parametrize("options", [{"model": "eegnet"}, {"adapter": "conv1d"}])
def test_what_needs_training_has_no_features(options):
    with pytest.raises(UsageError, match="train"):
        Embedder(**options).fit(person(0)[0])


def test_a_pipeline_is_cross_validated_on_real_recordings(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = sorted((data / "eegmat").glob("Subject0[0-7]_?.edf"))
    parts = [
        mne.make_fixed_length_epochs(mne.io.read_raw(file, verbose=0), 4, verbose=0)[:8]
        for file in files
    ]
    x = np.concatenate([epochs.get_data(verbose=0) for epochs in parts])
    y = np.repeat([file.stem[-1] for file in files], 8)
    groups = np.repeat([file.stem[:-2] for file in files], 8)
    described = {"channels": parts[0].ch_names, "sfreq": parts[0].info["sfreq"]}
    embedder = Embedder("neurogpt-encoder", weights="random", pool="mean", **described)
    pipeline = make_pipeline(embedder, StandardScaler(), LogisticRegression(max_iter=1000))
    features = make_pipeline(*pipeline[1:])
    folds = {"groups": groups, "cv": SubjectKFold(4)}
    np.testing.assert_allclose(
        cross_val_score(pipeline, x, y, error_score="raise", **folds),
        cross_val_score(features, embedder.fit_transform(x), y, **folds),
    )
    assert not list(tmp_path.iterdir())


def test_a_layer_never_keeps_a_matrix_that_no_longer_holds():
    x, other = (person(number)[0].get_data() for number in (0, 1))
    layer = ChannelAdapter("ssi", channels=EIGHT)
    expected = layer(torch.tensor(x))
    layer.set_params(channels=EIGHT[::-1])
    np.testing.assert_allclose(layer(torch.tensor(x).flip(1)), expected, atol=1e-12)
    first, second = (
        ChannelAdapter("euclidean", channels=EIGHT).fit(each) for each in (x, 3 * other)
    )
    second.load_state_dict(first.state_dict())
    np.testing.assert_array_equal(second(torch.tensor(x)), first(torch.tensor(x)))
    np.testing.assert_allclose(second.transform(x), first.transform(x), atol=1e-9)


def test_a_layer_never_reads_a_bad_channel():
    epochs, _ = person(0)
    epochs.info["bads"], epochs._data[:, 1] = ["C3"], np.nan
    assert ChannelAdapter().fit(epochs)(torch.tensor(epochs.get_data())).isfinite().all()


def test_features_come_as_a_table_if_asked():
    table = Embedder("tangent").set_output(transform="pandas").fit_transform(person(0)[0])
    assert list(table) == [f"feature_{number}" for number in range(19 * 20 // 2)]
