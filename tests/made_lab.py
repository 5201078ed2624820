"""Generated recordings of a small lab, and access to what training on them stores."""

import os
import subprocess
import sys
import time

import mne
import numpy as np

from eegadapt_cli.backbones.description import TEN_TWENTY
from eegadapt_cli.evaluation import predictions
from eegadapt_cli.store.runs import Runs
from eegadapt_cli.store.workspace import Workspace

SPLITS = ("train", "train", "val", "test")


def recording(seed, label, channels=TEN_TWENTY, seconds=12, sfreq=256, rhythm=10, at=("O",)):
    """Noise, with a rhythm on some channels, by default occipital, if the eyes are closed."""
    rng = np.random.default_rng([seed, label == "closed"])
    signal = rng.normal(0, 1e-5, (len(channels), seconds * sfreq))
    if label == "closed":
        wave = 4e-5 * np.sin(2 * np.pi * rhythm * np.arange(signal.shape[1]) / sfreq + seed)
        signal[[name.startswith(at) for name in channels]] += wave
    info = mne.create_info(list(channels), sfreq, "eeg")
    return mne.io.RawArray(signal, info, verbose="error")


def write_lab(folder, splits=SPLITS, first=0, **options):
    """Write two recordings per person and return their manifest."""
    folder.mkdir(parents=True, exist_ok=True)
    lines = ["path,subject,label,split"]
    for person, split in enumerate(splits, first):
        for label in ("open", "closed"):
            name = f"p{person}_{label}_raw.fif"
            recording(person, label, **options).save(folder / name, verbose="error")
            lines.append(f"{name},p{person},{label},{split}")
    manifest = folder / "manifest.csv"
    manifest.write_text("\n".join(lines) + "\n")
    return manifest


def stored(workspace):
    return Runs(Workspace.at(workspace))


def probabilities(workspace, rows):
    """The stored test probabilities of runs, as (runs, windows, classes)."""
    runs = stored(workspace)
    return np.stack(
        [predictions.probabilities(runs.predictions(runs.done(row["run"]))) for row in rows]
    )


def snapshot(folder):
    """Changes if any file is written."""
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def started(workspace, command, **env):
    """Start a command in a process group of its own, as a shell does."""
    return subprocess.Popen(
        [sys.executable, "-m", "eegadapt_cli", *command.split(), "--workspace", str(workspace)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | env,
        start_new_session=True,
    )


def wait_for(condition, process=None, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert process is None or process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value
