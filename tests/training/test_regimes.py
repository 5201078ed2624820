"""Every model, adapter and regime, and the solvers against scikit-learn."""

import shutil

import numpy as np
import pytest
import torch
from made_lab import probabilities, stored, write_lab
from safetensors.torch import load_file
from sklearn.linear_model import Ridge
from standins import write_standin

from eegadapt_cli.backbones.registry import PAPER_MODELS
from eegadapt_cli.cache.entries import Cache
from eegadapt_cli.cache.rows import Rows
from eegadapt_cli.store.workspace import Workspace
from eegadapt_cli.training import solvers

CAP = ("Fp1", "Fp2", "FC1", "FC2", "C3", "C4", "P7", "P8", "O1", "O2")


@pytest.mark.parametrize("model", PAPER_MODELS)
def test_every_adapter_trains_in_both_regimes_with_and_without_a_bridge(cli, tmp_path, model):
    seconds, window = (1, 0.375) if model == "eegpt" else (2, 2)  # EEGPT is by far the costliest
    manifest = write_lab(tmp_path / "lab", ("train", "val", "test"), channels=CAP, seconds=seconds)
    cli("prepare", "tiny", "--manifest", manifest, "--window", window)
    n_adapters = 4 if model in ("bendr", "neurogpt") else 5
    for regime in ("probe", "sft"):
        options = f"--model {model} --adapter all --regime {regime} --epochs 1"
        plain, bridged = cli.train(options), cli.train(f"{options} --bridge")
        assert len(plain) == len(bridged) == n_adapters
        assert len({row["input_id"] for row in plain + bridged}) == 2 * n_adapters - 1
        assert np.isfinite(probabilities(cli.workspace, plain + bridged)).all()
        shutil.rmtree(cli.workspace / "runs")  # fine-tuned encoders are large


def test_each_regime_trains_and_stores_what_it_should(ready):
    rows = ready.train("--model bendr --regime probe,sft,lp-ft,lora,dora,ridge --seeds 1")
    runs = stored(ready.workspace)
    start = load_file(runs.encoder(runs.done(rows[0]["run"])))
    for row in rows:
        folder, regime = runs.folder(row["run"]), row["regime"]
        small = load_file(folder / "weights.safetensors")
        assert any("lora" in name for name in small) == (regime in ("lora", "dora"))
        assert any("magnitude" in name for name in small) == (regime == "dora")
        assert (folder / "encoder.safetensors").exists() == (regime in ("sft", "lp-ft"))
        assert len(runs.done(row["run"]).result.curve) == {"lp-ft": 4, "ridge": 0}.get(regime, 2)
        if regime == "sft":
            tuned = load_file(folder / "encoder.safetensors")
            assert not any(torch.equal(tuned[f"encoder.{k}"], v) for k, v in start.items())


@pytest.mark.parametrize("shape", [(40, 7), (12, 30)])
def test_ridge_equals_scikit_learns(tmp_path, monkeypatch, shape):
    monkeypatch.setattr(solvers, "BLOCK_BYTES", 5 * 8 * shape[1])
    rng = np.random.default_rng(0)
    x, y = rng.normal(3, 1, shape).astype("f4"), rng.normal(size=(shape[0], 3))
    importance = rng.uniform(0.5, 2, shape[0])
    rows = Rows([Cache(Workspace(tmp_path).cache, "features").put("x", len(x), [x])])
    weights, biases = solvers.ridge_path(rows, np.arange(len(x)), y, importance)
    x = x.astype(float)
    scatter = importance @ ((x - np.average(x, 0, importance)) ** 2).sum(1)
    for index in (0, 8, 12):
        alpha = float(solvers.PENALTIES[index]) * scatter / min(shape)
        reference = Ridge(alpha).fit(x, y, importance)
        np.testing.assert_allclose(weights[index].T, reference.coef_, atol=1e-7)
        np.testing.assert_allclose(biases[index, 0], reference.intercept_, atol=1e-7)


def test_tangent_space_on_real_data_gives_the_known_scores(cli, data):
    cli("prepare", "eegmat", "--manifest", data / "eegmat/manifest.csv", "--window", 4)
    plain, recentred = cli.train("--model tangent --adapter ssi,riemannian --reference recorded")
    assert plain["balanced_accuracy"] == pytest.approx(0.62, abs=0.04)
    assert recentred["balanced_accuracy"] == pytest.approx(0.77, abs=0.04)


def test_folds_test_every_subject_once(ready):
    rows = ready.train("--model tangent --folds 4")
    assert sorted(name for row in rows for name in row["subjects"]) == ["p0", "p1", "p2", "p3"]
    assert "1/1" in ready("eval").stdout


def test_class_weights_follow_the_training_split(cli, tmp_path):
    from test_loop import trainer_of

    manifest = write_lab(tmp_path / "lab")
    lines = [line for line in manifest.read_text().splitlines() if "p0_open" not in line]
    manifest.write_text("\n".join(lines))
    cli("prepare", "lab", "--manifest", manifest, "--window", 2)
    rows = cli.train("--model bendr --class-weight balanced,none")
    data = trainer_of(cli.workspace, rows[0]).data
    weights = set(zip(data.windows.table["target"], data.weights, strict=True))
    assert weights == {("closed", 0.75), ("open", 1.5)}
    assert not np.allclose(*probabilities(cli.workspace, rows))


# Seconds per recording and per window, and epochs of fine-tuning.
LESSONS = {
    "bendr": (200, 2, 3),
    "neurogpt": (40, 2, 6),
    "eegpt": (10, 0.25, 3),
    "luna": (40, 2, 3),
    "cbramod": (40, 2, 3),
}


@pytest.mark.slow
@pytest.mark.parametrize("model", PAPER_MODELS)
def test_each_model_learns_to_tell_closed_eyes_from_open(cli, tmp_path, model):
    seconds, window, epochs = LESSONS[model]
    task = {"seconds": seconds, "rhythm": 10.37, "at": ("O", "P", "C")}
    manifest = write_lab(tmp_path / "lab", ("train",) * 4 + ("val", "test"), **task)
    cli("prepare", "eyes", "--manifest", manifest, "--window", window)
    shared = f"--model {model} --batch-size 8 --weights {write_standin(model, tmp_path)}"
    if model == "eegpt":  # untrained, it is all but linear in millivolts, and so blind to power
        shared += " --scaling zscore"
    [probe] = cli.train(f"{shared} --lr 0.001 --epochs 30 --patience 30")
    [tuned] = cli.train(f"{shared} --regime sft --lr 0.00005 --epochs {epochs}")
    # Untrained, BENDR's norms hide most of a rhythm's power from a probe.
    assert probe["balanced_accuracy"] > (0.65 if model == "bendr" else 0.9)
    assert tuned["balanced_accuracy"] > 0.9
