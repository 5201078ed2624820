"""All that is read from MNE beyond its public API.

`pyproject.toml` bounds MNE's version, and `tests/recordings/test_mne_private.py` checks each
function here against files of known content.
"""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from warnings import WarningMessage

import numpy as np
from mne import BaseEpochs, get_config_path
from mne.io import BaseRaw, RawArray


def omitted_annotations(caught: Sequence[object]) -> int:
    """Return how many annotations a reader left out for lying outside the data."""
    matches = (re.search(r"Omitted (\d+) annotation", str(each)) for each in caught)
    return sum(int(match[1]) for match in matches if match)


def fif_ends_early(caught: Sequence[WarningMessage]) -> bool:
    """Return whether the FIF reader met the end of the file where a tag should be."""
    return any("Invalid tag" in str(each.message) for each in caught)


def edf_record_count(raw: BaseRaw) -> int:
    """Return how many records an EDF or BDF file holds, whatever its header says."""
    return int(raw._raw_extras[0]["n_records"])


def edf_annotation_offsets(raw: BaseRaw) -> list[int]:
    """Return the byte at which each record's annotations start; none in a file without them."""
    extras = raw._raw_extras[0]
    if not len(extras["tal_idx"]):
        return []
    signals = np.cumsum([0, *extras["n_samps"]]) * extras["dtype_byte"]
    first, record = int(extras["data_offset"] + signals[extras["tal_idx"][0]]), int(signals[-1])
    return [first + index * record for index in range(extras["n_records"])]


class EdfLayout(NamedTuple):
    """Where some channels lie in an EDF file. Volts are (stored × slope + offset) × unit."""

    path: Path
    header_bytes: int
    record_values: int  # of all signals
    per_record: int  # of each of these
    signals: np.ndarray  # where each starts in a record
    slopes: np.ndarray
    offsets: np.ndarray
    units: np.ndarray


def edf_layout(raw: BaseRaw, picks: list[int]) -> EdfLayout | None:
    """Return the layout of a file just opened, unless MNE does more than scale these channels."""
    if type(raw).__name__ != "RawEDF" or raw.preload:
        return None
    extras = raw._raw_extras[0]
    counts, signals, size = extras["n_samps"], extras["sel"][picks], int(extras["max_samp"])
    if (counts[signals] != size).any() or set(picks) & set(extras["stim_channel_idxs"]):
        return None
    starts = np.cumsum([0, *counts])
    return EdfLayout(
        Path(raw.filenames[0]),
        int(extras["data_offset"]),
        int(starts[-1]),
        size,
        starts[signals],
        *(np.asarray(extras[name])[picks] for name in ("cal", "offsets", "units")),
    )


def relative_rates(raw: BaseRaw, labels: Sequence[str]) -> set[float]:
    """Return the rates at which a file stores these channels, as fractions of the Raw's rate."""
    extras = raw._raw_extras[0]
    if "n_samps" not in extras:  # only EDF, BDF and GDF mix rates
        return {1.0}
    counts = {extras["n_samps"][extras["sel"][raw.ch_names.index(label)]] for label in labels}
    return {float(count / extras["max_samp"]) for count in counts}


def edf_units(raw: BaseRaw) -> tuple[np.ndarray, list[str]]:
    """Return, by channel of an EDF, BDF or GDF file, MNE's factor to volts and the stated unit."""
    declared = [raw._orig_units.get(label, "") for label in raw.ch_names]
    return np.asarray(raw._raw_extras[0]["units"], float), declared


def event_rate(epochs: BaseEpochs) -> float:
    """Return the rate in Hz at which `epochs.events` count samples, which resampling leaves."""
    return float(np.asarray(epochs._raw_sfreq).item())


def unloaded_raw(epochs: BaseEpochs) -> BaseRaw | None:
    """Return the Raw from which Epochs that are not loaded yet will read."""
    return None if epochs.preload else epochs._raw


def with_samples(raw: RawArray, samples: np.ndarray) -> RawArray:
    """Return a Raw of other float64 samples, which shares the `info` and annotations of `raw`."""
    other = copy(raw)
    other._data, other._last_samps = samples, np.array([samples.shape[1] - 1])
    return other


def is_epoched_set(error: Exception) -> bool:
    """Return whether the reader of continuous EEGLAB files failed on one of epochs."""
    return "It must be 1 for raw" in str(error)


@contextmanager
def scratch_config() -> Iterator[None]:
    """Let MNE read its settings as they are, but write them to a copy that is thrown away."""
    key, real = "_MNE_FAKE_HOME_DIR", Path(get_config_path())
    before = os.environ.get(key)
    with TemporaryDirectory() as home:
        copy = Path(get_config_path(home))
        copy.parent.mkdir()
        if real.is_file():
            shutil.copyfile(real, copy)
        os.environ[key] = home
        try:
            yield
        finally:
            del os.environ[key]
            if before is not None:
                os.environ[key] = before


def eegbci_checksums() -> dict[str, str]:
    """Return the SHA-256 of each file of PhysioNet's motor imagery, by its path."""
    lines = files("mne").joinpath("data", "eegbci_checksums.txt").read_text().splitlines()
    return dict(line.split() for line in lines if line.strip())
