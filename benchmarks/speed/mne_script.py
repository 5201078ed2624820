"""The baseline of `prepare`: read, resample, filter and cut each file with MNE."""

import sys
from pathlib import Path

import mne
import numpy as np

folder, out, seconds = Path(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3])
mne.set_log_level("error")
for path in sorted(folder.glob("*.edf")):
    raw = mne.io.read_raw_edf(path, preload=True)
    # A padding of whole seconds keeps the new samples on multiples of the new period.
    raw.resample(200, npad=2 * round(raw.info["sfreq"]))
    raw.filter(0.1, None)
    epochs = mne.make_fixed_length_epochs(raw, seconds, preload=True)
    np.savez(out / path.stem, windows=epochs.get_data().astype("f4"), channels=raw.ch_names)
