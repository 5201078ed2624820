"""Small datasets in their published layouts, and a way to read what `prepare` made of them."""

import edfio
import numpy as np
from scipy.io import savemat

from eegadapt_cli.store.datasets import load_dataset
from eegadapt_cli.store.windows import dataset_windows
from eegadapt_cli.store.workspace import Workspace

TEN_TWENTY = "Fp1 F3 C3 P3 O1 F7 T3 T5 Fz Fp2 F4 C4 P4 O2 F8 T4 T6 Cz Pz".split()  # noqa: SIM905


def microvolts(channels, samples, seed):
    return 20 * np.random.default_rng(seed).standard_normal((channels, samples))


def write_edf(path, labels, seconds, sfreq, seed, *, events=None, unit="uV"):
    """Write noise of 20 µV as EDF or BDF, by the path's ending."""
    bdf = path.suffix == ".bdf"
    File, Signal = (edfio.Bdf, edfio.BdfSignal) if bdf else (edfio.Edf, edfio.EdfSignal)
    signals = [
        Signal(row, sfreq, label=label, physical_dimension=unit, physical_range=(-200, 200))
        for label, row in zip(labels, microvolts(len(labels), seconds * sfreq, seed), strict=True)
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    File(signals, annotations=events and [edfio.EdfAnnotation(*e) for e in events]).write(path)


def write_session(path, seed, *, calibration=3, runs=2):
    """Write a BNCI 001-2014 session: a cell array of runs, the first ones without trials."""
    rng = np.random.default_rng(seed)
    cells = np.empty((1, calibration + runs), object)
    for index in range(calibration + runs):
        count = 0 if index < calibration else 4
        cells[0, index] = {
            "X": microvolts(25, 8500 if count else 500, [seed, index]).T,
            "trial": (251 + 2003 * np.arange(count, dtype=np.int32))[:, None],
            "y": rng.permutation(count).astype(np.uint8)[:, None] + 1,
            "fs": np.uint8(250),
            "classes": np.array(["left hand", "right hand", "feet", "tongue"], object),
            "artifacts": np.zeros((count, 1), np.uint8),
        }
    path.parent.mkdir(parents=True, exist_ok=True)
    savemat(path, {"data": cells})


def stored(cli, name):
    return load_dataset(Workspace(cli.workspace), name)


def windows(cli, dataset, sfreq):
    """Return the cached windows of each recording."""
    found = dataset_windows(Workspace(cli.workspace), dataset, sfreq)
    return [recording.data.read() for recording in found.recordings]


def marks(dataset, recording):
    """Return a recording's windows as (onset, class)."""
    pairs = zip(recording.onsets, recording.targets, strict=True)
    return [(round(onset, 3), label) for onset, label in pairs]
