"""The CUDA path against the CPU. These tests need a GPU."""

import numpy as np
import pytest
import torch
from made_lab import probabilities
from standins import write_standin

import eegadapt_cli
from eegadapt_cli.backbones.registry import MODELS, PAPER_MODELS

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")

CELLS = [
    *(f"--model {model} --adapter ssi --regime probe" for model in MODELS),
    *(f"--model {model} --adapter conv1d --regime sft" for model in PAPER_MODELS),
    *(f"--model cbramod --adapter ssi --regime {regime}" for regime in ("lp-ft", "lora", "dora")),
    "--model cbramod --adapter riemannian --regime ridge",
    "--model luna --adapter kriging --regime probe --head mlp",
]


@pytest.mark.parametrize("options", CELLS)
def test_a_model_trained_on_a_gpu_predicts_its_stored_test_on_either_device(
    ready, lab, tmp_path, options
):
    model = options.split()[1]
    weights = ("--weights", write_standin(model, tmp_path)) if model in PAPER_MODELS else ()
    [row] = ready.train(f"{options} --device cuda", *weights)
    [stored] = probabilities(ready.workspace, [row])
    files = [lab.with_name(f"p3_{label}_raw.fif") for label in ("closed", "open")]
    for device in ("cuda", "cpu"):
        rows = eegadapt_cli.predict(
            row["run"],
            files,
            calibration=files,
            force=True,
            device=device,
            workspace=ready.workspace,
        )
        found = [list(each["probabilities"].values()) for each in rows]
        np.testing.assert_allclose(found, stored, atol=1e-4)


@pytest.mark.parametrize("model", MODELS)
def test_features_do_not_depend_on_the_device(lab, tmp_path, model):
    if model == "eegnet":
        pytest.skip("it has no features before training")
    weights = write_standin(model, tmp_path) if model in PAPER_MODELS else "random"
    found = []
    for device in ("cpu", "cuda"):
        out = tmp_path / f"{device}.npz"
        file = lab.with_name("p0_closed_raw.fif")
        eegadapt_cli.embed(file, model=model, weights=weights, window=2, out=out, device=device)
        found.append(np.load(out)["features"])
    error = np.linalg.norm(found[0] - found[1]) / np.linalg.norm(found[0])
    assert error < 1e-4


@pytest.mark.parametrize("model", ["cbramod", "bendr", "luna", "neurogpt", "eegnet"])
def test_a_seed_repeats_on_a_gpu(cli, lab, tmp_path, model):
    found = []
    for place in ("first", "second"):
        cli.workspace = tmp_path / place
        cli("prepare", "lab", "--manifest", lab, "--window", 2)
        rows = cli.train(f"--model {model} --adapter conv1d --regime sft --device cuda")
        found.append(probabilities(cli.workspace, rows))
    np.testing.assert_allclose(*found, atol=1e-4)


@pytest.mark.parametrize("options", ["tangent", "cbramod --adapter conv1d --regime sft"])
def test_a_head_for_another_cap_is_the_same_on_either_device(ready, lab, options):
    [row] = ready.train(f"--model {options}")
    file, found = lab.with_name("p3_closed_raw.fif"), []
    for device in ("cuda", "cpu"):
        ready("cache", "prune", "--kind", "heads")
        rows = ready.json(
            "predict",
            row["run"],
            file,
            "--channels",
            "C3,C4,Pz,O1,O2",
            "--force",
            "--device",
            device,
        )
        found.append([each["probabilities"]["closed"] for each in rows])
    np.testing.assert_allclose(*found, atol=1e-3)
