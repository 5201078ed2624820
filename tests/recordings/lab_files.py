"""Small generated recordings, and a lab's folder of them."""

import mne
import numpy as np

from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.preprocessing.streaming import open_windows
from eegadapt_cli.store.datasets import load_dataset
from eegadapt_cli.store.windows import dataset_windows
from eegadapt_cli.store.workspace import Workspace

NAMES = ("Fp1", "Fp2", "C3", "Cz", "C4", "P7", "P8", "O1")


def noise(seed=0, names=NAMES, seconds=20, sfreq=200, types="eeg"):
    data = np.random.default_rng(seed).normal(0, 20e-6, (len(names), round(seconds * sfreq)))
    return mne.io.RawArray(data, mne.create_info(list(names), sfreq, types), verbose="error")


def scaled(raw, factor):
    return mne.io.RawArray(raw.get_data() * factor, raw.info, verbose="error")


def marked(raw, *events):
    return raw.set_annotations(mne.Annotations(*zip(*events, strict=True)), verbose="error")


def save(raw, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".fif":
        raw.save(path, overwrite=True, verbose="error")
    else:
        raw.export(path, overwrite=True, verbose="error")
    return path


def manifest(folder, rows, header="path,subject,label"):
    path = folder / "manifest.csv"
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


def lab(folder, subjects=3):
    """Write two labelled files a person; return the manifest's rows."""
    return [
        [save(noise(2 * n + k), folder / f"s{n}{label}.fif").name, f"S{n}", label]
        for n in range(subjects)
        for k, label in enumerate(("rest", "task"))
    ]


def own(path, *options, window=2):
    return ("prepare", "lab", "--manifest", path, "--window", window, *options)


def stored(cli, sfreq=200, name="lab"):
    """Return a prepared dataset and its windows."""
    workspace = Workspace.at(cli.workspace)
    dataset = load_dataset(workspace, name)
    return dataset, [r.data.read() for r in dataset_windows(workspace, dataset, sfreq).recordings]


def cut(source, sfreq=200, *, options=None, **preprocessing):
    """Return the stream of a recording and its windows."""
    stream = open_windows(
        source, Preprocessing(**{"window": 2} | preprocessing), sfreq, **options or {}
    )
    return stream, np.concatenate(list(stream.data.blocks()))


def error(ours, theirs):
    return np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
