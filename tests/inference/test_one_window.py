"""What is kept from call to call never hides a change."""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from functools import partial

import mne
import numpy as np
import pytest
import torch
from made_lab import recording
from torch import nn

from eegadapt_cli import Classifier, EegadaptError
from eegadapt_cli.backbones.description import TEN_TWENTY
from eegadapt_cli.model.fingerprint import fingerprint, tensors_of
from eegadapt_cli.model.inputs import Reader
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.preprocessing.spectra import median

DESCRIBED = {"channels": TEN_TWENTY, "sfreq": 256}
X = np.stack([recording(at, ("open", "closed")[at % 2], seconds=2).get_data() for at in range(20)])


@pytest.mark.parametrize("tmin", [None, -0.2, 0.3])
def test_an_array_gives_the_windows_of_an_epochs_array(tmin):
    steps = Preprocessing(window=2, tmin=tmin, locked=tmin is not None, noise_like=True)
    info, events = mne.create_info(list(TEN_TWENTY), 256, "eeg"), [[0, 0, 1], [512, 0, 1]]
    epochs = mne.EpochsArray(X[:2], info, np.array(events), tmin or 0, verbose="error")
    [ours] = Reader(**DESCRIBED).windows(X[:2], steps, 200).recordings
    [theirs] = Reader().windows(epochs, steps, 200).recordings
    assert (ours.onsets, ours.starts, ours.events) == (theirs.onsets, theirs.starts, theirs.events)
    np.testing.assert_array_equal(list(ours.data.blocks()), list(theirs.data.blocks()))


def test_a_changed_cap_is_noticed():
    steps, info = Preprocessing(window=2, noise_like=True), mne.create_info(19, 256, "eeg")
    mne.rename_channels(info, dict(zip(info.ch_names, TEN_TWENTY, strict=True)))
    epochs = mne.EpochsArray(X[:1], info, verbose="error").set_montage("easycap-M1")

    def cap():
        return Reader().windows(epochs, steps, 200).caps[0]

    first = cap()
    epochs.info["chs"][0]["loc"][0] += 0.01
    epochs.info["bads"] = ["Cz"]
    assert cap().channels[0].position != first.channels[0].position
    assert [each.name for each in cap().bad] == ["Cz"]
    assert not Reader(**DESCRIBED).windows(X[:1], steps, 200).caps[0].bad


def test_a_changed_weight_is_used_and_noticed():
    fitted = Classifier("bendr", weights="random", regime="ridge", device="cpu", **DESCRIBED)
    model = fitted.fit(X, [0, 1] * 10).model_
    before = np.log(fitted.predict_proba(X[:1]))
    model.predict(X[:1], force=True, **DESCRIBED)
    model.head[1].bias.data[0] += 1
    after, sharpness = np.log(fitted.predict_proba(X[:1])), model.confidence.sharpness.item()
    assert np.diff(before - after).item() == pytest.approx(sharpness, rel=1e-3)
    with pytest.raises(EegadaptError, match="has not been measured"):
        model.predict(X[:1], **DESCRIBED)


def test_the_fingerprint_samples_every_tensor_in_any_layout():
    network = nn.Sequential(nn.Conv2d(8, 40, 3, bias=False), nn.Sequential(nn.BatchNorm2d(40)))
    before = fingerprint(network)
    assert set(tensors_of(network)) == {*network.parameters(), *network.buffers()}
    assert fingerprint(network.to(memory_format=torch.channels_last)).equal(before)
    assert before[:240].equal(network[0].weight.flatten()[::12])
    network[1][0].bias = nn.Parameter(torch.ones(40))
    assert not fingerprint(network).equal(before)


def test_no_call_depends_on_earlier_ones_or_on_other_threads():
    fitted = Classifier("tangent", **DESCRIBED).fit(X, [0, 1] * 10)
    windows = [X[at : at + 1].copy() for at in range(12)]
    for at, window in enumerate(windows[1:]):  # more caps than are remembered
        window[:, at] = 0

    def embed(model, window):
        return model.embed(window, **DESCRIBED)

    model = fitted.model_
    model.carry = None
    expected = [embed(deepcopy(model), window) for window in windows]
    assert np.abs(expected[1] - embed(deepcopy(model), X[1:2])).max() > 1e-3
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(partial(embed, model), [w for w in windows for _ in range(2)]))
    np.testing.assert_array_equal(found, np.repeat(expected, 2, 0))


@pytest.mark.parametrize("count", range(1, 9))
def test_the_median_of_few_segments_is_numpys(count):
    values = np.random.default_rng(count).random((40, count, 70), np.float32)
    np.testing.assert_array_equal(median(values, 1), np.median(values, 1))
