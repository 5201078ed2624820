"""Turns a trained seed into a stored run."""

import io
import platform
from functools import cache
from importlib.metadata import version

import numpy as np
import safetensors.torch
from torch import Tensor

from eegadapt_cli import __version__
from eegadapt_cli.store.records import Confusion, Epoch, Mixing, Result
from eegadapt_cli.store.runs import BLUEPRINT, MIXING, PREDICTIONS, TUNED, WEIGHTS, Runs
from eegadapt_cli.training.loop import best_epoch, diverged
from eegadapt_cli.training.problem import Problem
from eegadapt_cli.training.trainer import Fit, Trainer


def confusions(
    subjects: np.ndarray, labels: np.ndarray, probabilities: np.ndarray
) -> dict[str, Confusion]:
    """Return each subject's confusion matrix."""
    names, subject = np.unique(subjects, return_inverse=True)
    n_classes = probabilities.shape[1]
    counts = np.zeros((len(names), n_classes, n_classes), int)
    np.add.at(counts, (subject, labels, probabilities.argmax(1)), 1)
    return {
        str(name): tuple(map(tuple, rows))
        for name, rows in zip(names, counts.tolist(), strict=True)
    }


def store(fit: Fit, trainer: Trainer) -> None:
    """Save a run, or record it as failed if its numbers stopped being finite."""
    problem = trainer.problem
    runs = Runs(problem.workspace)
    if any(map(diverged, fit.stages)) or not fit.test_logits.isfinite().all():
        epoch = sum(map(len, fit.stages))
        runs.fail(
            fit.run,
            f"The loss or the predictions stopped being finite by epoch {epoch}. Try a lower "
            "--lr or --precision fp32, and check the amplitudes with `eegadapt inspect`.",
        )
        runs.forget_checkpoints(fit.run.id)
        return
    predictions = _predictions(problem, fit.test_logits)
    points = [point for stage in fit.stages for point in stage]
    result = Result(
        classes=problem.dataset.classes,
        test=confusions(predictions["subject"], predictions["label"], predictions["probabilities"]),
        val_balanced_accuracy=fit.val_balanced_accuracy,
        curve=tuple(Epoch(train_loss=a, val_loss=b, val_balanced_accuracy=c) for a, b, c in points),
        best_epoch=len(points) - len(fit.stages[-1]) + best_epoch(fit.stages[-1])
        if points
        else None,
        precision=trainer.precision,
        device=trainer.device.type,
        seconds=fit.seconds,
        encoder_sha256=trainer.start.sha256 if trainer.start else None,
        versions=_versions(),
    )
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **predictions)
    state = {name: value.cpu().contiguous() for name, value in fit.state.items()}
    files = {
        BLUEPRINT: problem.blueprint.model_dump_json().encode(),
        MIXING: _mixing(problem, fit.matrices).model_dump_json().encode(),
        PREDICTIONS: buffer.getvalue(),
    }
    if trainer.start is not None and trainer.regime.tuning == "all":
        tuned = {name: state.pop(name) for name in list(state) if name.startswith("encoder.")}
        files[TUNED] = safetensors.torch.save(tuned)
    files[WEIGHTS] = safetensors.torch.save(state)
    runs.save(fit.run.model_copy(update={"result": result}), files)


def _predictions(problem: Problem, logits: Tensor) -> dict[str, np.ndarray]:
    rows, recordings = problem.rows["test"], problem.dataset.recordings
    owner = problem.owner[rows]
    return {
        "probabilities": logits.softmax(1).numpy(),
        "label": problem.labels[rows],
        "subject": np.array([recording.subject for recording in recordings])[owner],
        "recording": np.array([recording.name for recording in recordings])[owner],
        "onset": np.concatenate([recording.onsets for recording in recordings])[rows],
    }


def _mixing(problem: Problem, matrices: Tensor) -> Mixing:
    first = problem.owner[problem.rows["test"][0]]
    cap = problem.dataset.recordings[first].cap
    matrix = matrices[problem.adaptation.group[first], :, : len(cap.channels)]
    return Mixing(
        source=cap.names,
        target=problem.adaptation.target.names,
        positions=tuple(channel.position for channel in cap.channels),
        matrix=matrix.double().numpy().round(5).tolist(),
    )


@cache
def _versions() -> dict[str, str]:
    packages = ("torch", "braindecode", "mne", "numpy", "scipy", "pyriemann")
    own = {"eegadapt": __version__, "python": platform.python_version()}
    return own | {name: version(name) for name in packages}
