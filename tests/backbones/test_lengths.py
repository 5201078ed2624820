"""Every model takes windows of any length: short ones padded, long ones in pieces."""

from dataclasses import replace

import mne
import numpy as np
import pytest
import torch
from standins import relative_error

import eegadapt_cli
from eegadapt_cli import Classifier, UsageError, load_encoder, load_model
from eegadapt_cli.backbones import description
from eegadapt_cli.backbones.lengths import padded, take_in_pieces
from eegadapt_cli.backbones.loading import build_encoder
from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.backbones.scaling import build_scaling
from eegadapt_cli.model.config import ModelConfig, tell_crop
from eegadapt_cli.model.network import FeatureExtractor
from eegadapt_cli.montage.standard import standard_cap
from eegadapt_cli.preprocessing.config import Preprocessing

THREE = ("C3", "Cz", "Pz")
SHORTEST = {
    "bendr": (512, 4),
    "neurogpt": (1024,),
    "neurogpt-encoder": (1, 1080),
    "eegpt": (1, 4, 512),
    "luna": (1, 256),
    "luna-large": (1, 576),
    "cbramod": (3, 1, 200),
    "labram": (3, 1, 200),
    "reve": (3, 1, 512),
    "eegnet": (16, 1, 1),
}


def noise(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def test_no_sample_of_a_long_window_is_lost_and_other_lengths_are_cropped_as_ever():
    random = np.random.default_rng(0)
    for _ in range(2000):
        least, stride, more, n_times = map(int, random.integers(2, [40, 40, 90, 500]))
        backbone = replace(MODELS["labram"], min_times=least, stride=stride, max_times=least + more)
        valid, pieces = range(least, least + more + 1, stride), backbone.pieces(n_times)
        assert pieces.length in valid
        assert backbone.pieces(backbone.crop(n_times)) == pieces  # a model stores what is taken
        if n_times < least:
            assert pieces == description.Pieces(n_times, least, (0,))
        elif n_times <= least + more:
            longest = max(length for length in valid if length <= n_times)
            assert pieces == description.Pieces(longest, longest, (0,))
        else:
            covered = {start + at for start in pieces.starts for at in range(pieces.length)}
            assert covered == set(range(n_times))
            assert (len(pieces.starts) - 1) * valid[-1] < n_times
            shorter = pieces.length - stride
            assert shorter < least or shorter * len(pieces.starts) < n_times


@pytest.mark.parametrize("model", SHORTEST)
def test_a_short_window_is_padded_and_a_long_one_is_the_mean_of_its_pieces(model):
    backbone = MODELS[model]
    channels = THREE if backbone.any_montage else backbone.electrodes
    rows, least = len(channels) + (model == "bendr"), backbone.min_times
    short = round(0.1 * backbone.sfreq)
    encoder = build_encoder(model, n_times=short, channels=channels).eval().requires_grad_(False)
    x, long = noise(2, rows, short) + 1, noise(2, rows, 2 * least + 6)
    found = encoder(x)
    assert found.shape == (2, *SHORTEST[model]) and found.isfinite().all()
    by_numpy = np.pad(x.numpy(), [(0, 0), (0, 0), (0, least - short)], "mean")
    assert relative_error(found, encoder.forward(torch.from_numpy(by_numpy))) < 1e-4

    encoder._forward_pre_hooks.clear()
    each = [encoder(long[..., start : start + least]) for start in (0, least // 2 + 3, least + 6)]
    take_in_pieces(encoder, replace(backbone, max_times=least).pieces(long.shape[-1]))
    assert relative_error(encoder(long), sum(each) / 3) < 1e-4


@pytest.mark.parametrize(("seconds", "starts", "length"), [(30, [0, 15], 15), (17, [0, 8], 9)])
def test_labram_and_its_gradients_equal_plain_autograd_over_the_pieces(seconds, starts, length):
    whole, one = (
        load_encoder("labram", weights="random", n_times=200 * n, channels=THREE)
        for n in (seconds, length)
    )
    x = noise(2, 3, 200 * seconds).requires_grad_()
    found = whole(x)
    expected = sum(one(x[..., 200 * start : 200 * (start + length)]) for start in starts) / 2
    assert found.shape == (2, 3, length, 200)
    assert relative_error(found, expected) < 1e-5
    assert relative_error(gradients(found, x, whole), gradients(expected, x, one)) < 1e-4
    with pytest.raises(UsageError, match=f"{200 * seconds} samples, not 3000"):
        whole(x[..., :3000])


def gradients(features, x, module):
    inputs = [x, *(p for p in module.parameters() if p.requires_grad)]
    return torch.cat(
        [g.flatten() for g in torch.autograd.grad(features, inputs, noise(*features.shape))]
    )


def test_padding_leaves_the_scaling_and_bendrs_range_channel_as_they_are():
    x = 1e-5 * noise(2, 3, 205) + 1e-4
    zscored = padded(build_scaling("zscore", 3)(x), 289)
    assert zscored[..., 205:].abs().max() < 1e-5
    torch.testing.assert_close(zscored[..., :205].std(-1, correction=0), torch.ones(2, 3))
    scaling = build_scaling("bendr", 3)
    scaling.fit([3 * x])
    level = padded(scaling(x), 289)[:, -1]
    torch.testing.assert_close(level, scaling(x)[:, -1, :1].expand(-1, 289))


def extractor(model, seconds):
    cap, sfreq = standard_cap(THREE), MODELS[model].sfreq
    config = ModelConfig(
        model=model,
        preprocessing=Preprocessing(window=seconds),
        sfreq=sfreq,
        n_times=round(seconds * sfreq),
        caps=(cap,),
        target=cap,
        scaling="zscore",
    )
    torch.manual_seed(0)
    return FeatureExtractor(config, None)


@pytest.mark.parametrize(
    ("model", "tuning", "passes"),
    [("labram", "all", 3), ("labram", "lora", 3), ("luna", "frozen", 3), ("eegnet", "all", 1)],
)
def test_long_windows_in_several_passes_give_the_same_gradients(model, tuning, passes, monkeypatch):
    results, predicted, kept = [], [], []
    for budget in 1e12, 1:
        monkeypatch.setattr(description, "PASS_BYTES", budget)
        network = extractor(model, 20)
        network.tune(tuning)
        x, matrix = 1e-5 * noise(3, 3, network.n_times), noise(3, 3).requires_grad_()
        calls, saved = [], []
        network.encoder.register_forward_hook(lambda *_, calls=calls: calls.append(1))
        with torch.autograd.graph.saved_tensors_hooks(
            lambda tensor, saved=saved: saved.append(tensor.numel()) or tensor, lambda t: t
        ):
            features = network.train()(x, matrix)
        assert len(calls) == (passes if budget == 1 else 1)
        results.append(gradients(features, matrix, network))
        kept.append(sum(saved))
        with torch.no_grad():
            predicted.append(network.eval()(x, matrix))
    assert relative_error(*results) < 1e-3 and relative_error(*predicted) < 1e-4
    assert kept[1] < kept[0] / 10 or passes == 1


@pytest.mark.parametrize("model", [name for name in SHORTEST if MODELS[name].deterministic])
def test_a_deterministic_encoder_trains_as_it_predicts(model):
    n_times = MODELS[model].min_times
    encoder, x = build_encoder(model, n_times=n_times, channels=THREE), noise(2, 3, n_times)
    with torch.no_grad():
        assert relative_error(encoder.train()(x)[:1], encoder.eval()(x[:1])) < 1e-4


@pytest.mark.parametrize(
    ("n_times", "words"),
    [(160, "padded"), (380, "the first 200 of the 380"), (6000, "2 pieces of 3000"), (400, None)],
)
def test_the_user_is_told_what_is_done(n_times, words, caplog):
    tell_crop("labram", n_times, "lab")
    assert [words in message for message in caplog.messages] == ([True] if words else [])


def planted(seconds, width, count, seed):
    """Noise, and in every second window a wave of `width` seconds that ends with it."""
    random, size = np.random.default_rng(seed), round(200 * width)
    data, y = 1e-5 * random.normal(size=(count, 3, round(200 * seconds))), np.arange(count) % 2
    wave = np.hanning(size) * np.cos(2 * np.pi * 3 * np.linspace(-width / 2, width / 2, size))
    data[y == 1, 2, -size:] += 1e-4 * wave
    return mne.EpochsArray(data, mne.create_info(list(THREE), 200, "eeg"), verbose="error"), y


@pytest.mark.parametrize(
    ("model", "seconds", "width"),
    [
        *((model, 0.8, 0.2) for model in ("bendr", "neurogpt-encoder", "cbramod", "labram")),
        *(pytest.param(model, 0.8, 0.2, marks=pytest.mark.slow) for model in ("neurogpt", "reve")),
        ("labram", 17, 1),
    ],
)
def test_a_response_at_the_windows_end_is_learned_and_kept_in_a_file(
    model, seconds, width, tmp_path
):
    (train, y), (test, truth) = (planted(seconds, width, n, seed=n) for n in (60, 20))
    adapter = "native" if MODELS[model].any_montage else "spline"
    classifier = Classifier(model=model, adapter=adapter, regime="ridge", weights="random")
    classifier.fit(train, y, validation=np.arange(60) >= 46)
    assert classifier.score(test, truth) >= 0.9
    classifier.model_.save(tmp_path / "model.safetensors", spares=False)
    loaded = load_model(tmp_path / "model.safetensors")
    np.testing.assert_allclose(
        loaded.predict_proba(test), classifier.model_.predict_proba(test), atol=1e-6
    )
    if MODELS[model].scaling != "recording":  # with which each recording has its own matrix
        x = 1e-5 * noise(2, 3, loaded.config.n_times)
        torch.testing.assert_close(loaded(x), classifier.model_(x))


@pytest.mark.parametrize(
    ("model", "regime", "seconds"),
    [("bendr", "sft", 0.8), pytest.param("labram", "lora", 17, marks=pytest.mark.slow)],
)
def test_a_run_predicts_and_exports_as_onnx(model, regime, seconds, tmp_path):
    import onnxruntime

    at, (epochs, y) = (
        {"workspace": tmp_path},
        zip(*(planted(seconds, 0.2, 4, n) for n in range(3)), strict=True),
    )
    labels, splits = [list(map(str, each)) for each in y], ["train", "val", "test"]
    eegadapt_cli.prepare(
        "lab", epochs, subjects=list("abc"), labels=labels, splits=splits, window=seconds, **at
    )
    adapter = "native" if MODELS[model].any_montage else "spline"
    [row] = eegadapt_cli.train(
        model=model, adapter=adapter, regime=regime, weights="random", epochs=1, seeds=1, **at
    )
    for name in "model.onnx", "model.safetensors":
        about = eegadapt_cli.export(row["run"], out=tmp_path / name, spares=False, **at)
    assert about["n_times"] == round(seconds * MODELS[model].sfreq)
    x = 1e-5 * noise(5, 3, about["n_times"])
    [found] = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(
        None, {"windows": x.numpy()}
    )
    expected = load_model(tmp_path / "model.safetensors")(x).softmax(-1)
    np.testing.assert_allclose(found, expected, atol=1e-4)
