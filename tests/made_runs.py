"""Stored runs with chosen scores, for testing the analysis without training."""

import itertools
import zlib

import numpy as np

from eegadapt_cli.adapters.registry import PAPER_ADAPTERS
from eegadapt_cli.backbones.description import TEN_TWENTY
from eegadapt_cli.backbones.registry import MODELS, PAPER_MODELS
from eegadapt_cli.identity import digest
from eegadapt_cli.store.records import FORMAT, Epoch, Mixing, Result, Run
from eegadapt_cli.store.runs import MIXING, Runs
from eegadapt_cli.store.spec import RunSpec
from eegadapt_cli.store.workspace import Workspace
from eegadapt_cli.training.config import model_defaults

# Classes and test subjects.
PAPER = {"bcic2a": (4, 3), "physionet": (4, 20), "tuev": (6, 80), "faced": (9, 23), "mdd": (2, 24)}


def exact(score, subjects=("a", "b", "c", "d")):
    """Two-class counts with this balanced accuracy, to 0.001, for every subject."""
    hits = round(1000 * score)
    return dict.fromkeys(subjects, ((hits, 1000 - hits), (1000 - hits, hits)))


def scored(scores):
    """Counts of as many subjects as there are scores."""
    return {f"S{i:02}": exact(score)["a"] for i, score in enumerate(scores)}


def made(score=0.6, *, val=None, test=None, classes=None, status="done", **fields):
    """A run. `fields` are those of a Run or of its spec."""
    own = {name: fields.pop(name) for name in list(fields) if name in Run.model_fields}
    fields = {"dataset": "lab", "model": "cbramod", "adapter": "ssi", "regime": "probe", **fields}
    weights = fields.pop("weights", "hub")
    source = {"kind": weights, "revision": fields.pop("revision", None)}
    if weights not in ("hub", "random", "none"):
        source = {"kind": "file", "file": weights}
    defaults = model_defaults("cbramod", "") | model_defaults(fields["model"], fields["regime"])
    spec = RunSpec(**defaults | fields, weights=source)
    own = {"data_id": digest(spec.dataset), "weights_id": digest(spec.model, weights), **own}
    test = test or exact(score)
    val = score if val is None else val
    epochs = 0 if spec.regime in ("ridge", "logistic") else 12 + spec.seed % 9
    rise = 1 - np.exp(-np.arange(1, epochs + 1) / 4)
    result = Result(
        classes=classes or tuple(f"class {i}" for i in range(len(next(iter(test.values()))))),
        test=test,
        val_balanced_accuracy=val,
        curve=tuple(
            Epoch(train_loss=1.2 - r, val_loss=1.2 - val * r, val_balanced_accuracy=val * r)
            for r in rise
        ),
        best_epoch=epochs - 1 if epochs else None,
        precision="fp32",
        device="cpu",
        seconds=1.5,
        encoder_sha256=None if weights == "none" else digest(spec.model, weights) * 2,
        versions={"eegadapt": "0.1.0", "torch": "2.6.0"},
    )
    error = "The loss became NaN." if status == "failed" else None
    result = result if status == "done" else None
    return Run(
        **{"id": digest(spec, own)[:12], **own},
        format=FORMAT,
        spec=spec,
        status=status,
        error=error,
        result=result,
    )


def seeds(scores, **fields):
    return [made(score, seed=seed, **fields) for seed, score in enumerate(scores)]


def store(root, runs, *, source=TEN_TWENTY, placed=True):
    """Save runs in a workspace, each with a matrix that smears neighbouring channels."""
    angles = np.arange(len(source)) * 2.4
    tilt = 1.55 * np.sqrt((np.arange(len(source)) + 0.5) / len(source))
    xyz = 0.09 * np.c_[np.sin(tilt) * np.cos(angles), np.sin(tilt) * np.sin(angles), np.cos(tilt)]
    mixing = Mixing(
        source=source,
        target=TEN_TWENTY,
        positions=xyz.tolist() if placed else [None] * len(source),
        matrix=(np.eye(19, len(source)) - 0.3 * np.eye(19, len(source), 1)).tolist(),
    ).model_dump_json()
    saved = Runs(Workspace.at(root))
    for run in runs:
        if run.status == "done":
            saved.save(run, {MIXING: mixing.encode()})
        else:
            saved.note(run)


def drawn(score, n_classes, n_subjects, generator, *, per_subject=False, windows=20):
    """Counts of subjects who differ in skill, the same way in every run."""
    skill = np.clip(score + np.random.default_rng(n_subjects).normal(0, 0.07, n_subjects), 0.02, 1)
    right = np.eye(n_classes)
    rates = skill[:, None, None] * right + (1 - skill[:, None, None]) * (1 - right) / (
        n_classes - 1
    )
    counts = generator.multinomial(windows, rates)
    if per_subject:
        counts *= right.astype(int)[np.arange(n_subjects) % n_classes][:, :, None]
    return {f"S{i:03}": matrix for i, matrix in enumerate(counts.tolist())}


def paper_grid(n_seeds, datasets=tuple(PAPER), models=PAPER_MODELS):
    """The paper's 230 cells, with made-up scores."""
    grid = itertools.product(datasets, models, PAPER_ADAPTERS, ("probe", "sft"))
    for dataset, model, adapter, regime in grid:
        if adapter == "native" and not MODELS[model].any_montage:
            continue
        n_classes, n_subjects = PAPER[dataset]
        generator = np.random.default_rng(zlib.crc32(f"{dataset}{model}{adapter}{regime}".encode()))
        level = 1 / n_classes + generator.uniform(0.02, 0.25)
        for seed in range(n_seeds):
            score = level + generator.normal(0, 0.015)
            yield made(
                val=level + generator.normal(0, 0.015),
                test=drawn(score, n_classes, n_subjects, generator, per_subject=dataset == "mdd"),
                dataset=dataset,
                model=model,
                adapter=adapter,
                regime=regime,
                seed=seed,
                bridge=model == "bendr" and adapter != "conv1d",
            )
