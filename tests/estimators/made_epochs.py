"""Generated epochs of several people."""

import mne
import numpy as np
import pandas as pd
from made_lab import recording

EIGHT = ["O2", "C3", "Fp1", "P8", "Fp2", "O1", "C4", "P7"]  # not in the canonical order


def person(number, channels=EIGHT, seconds=12, **options):
    """Two-second epochs with open eyes and then closed, and their labels."""
    raws = [recording(number, label, channels, seconds, **options) for label in ("open", "closed")]
    data = np.concatenate(
        [mne.make_fixed_length_epochs(raw, 2, verbose="error").get_data(verbose=0) for raw in raws]
    )
    labels = np.repeat(["open", "closed"], len(data) // 2)
    return mne.EpochsArray(data, raws[0].info, verbose="error"), labels


def people(count, **options):
    """One Epochs whose metadata names the people, with labels and groups."""
    parts = [person(number, **options) for number in range(count)]
    data = np.concatenate([epochs.get_data() for epochs, _ in parts])
    groups = np.repeat([f"p{number}" for number in range(count)], len(data) // count)
    metadata = pd.DataFrame({"subject": groups})
    epochs = mne.EpochsArray(data, parts[0][0].info, metadata=metadata, verbose="error")
    return epochs, np.concatenate([labels for _, labels in parts]), groups
