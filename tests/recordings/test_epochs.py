"""Epochs in memory, against what `prepare` makes of them."""

import mne
import numpy as np
import pytest
from lab_files import NAMES, error, stored

import eegadapt_cli
from eegadapt_cli.errors import EegadaptError, UsageError
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.preprocessing.epochs import epochs_recording, resolve_cap

LABELS = ["ECG", *NAMES[::-1]]
UNFILTERED = Preprocessing(window=1, band=(None, None))


def epochs(count=6, size=250, sfreq=250):
    data = np.random.default_rng(0).normal(0, 20e-6, (count, len(LABELS), size))
    return data, mne.create_info(LABELS, sfreq, "eeg")


def samples(recording):
    return np.concatenate(list(recording.data.blocks()))


@pytest.mark.parametrize(
    ("count", "size", "native", "band"),
    [
        (5, 501, 250, (0.1, None)),
        (300, 200, 250, (0.1, None)),
        (300, 101, 128, (None, 30)),
        (300, 160, 200, (1, 40)),
    ],
)
def test_cap_and_samples_are_those_of_prepare(cli, count, size, native, band):
    data, info = epochs(count, size, native)
    data += 1e-3
    info["bads"] = ["Cz"]
    options = {"window": size / native, "band": band}
    given = [mne.EpochsArray(data, info, verbose="error")]
    eegadapt_cli.prepare("lab", given, subjects=["A"], workspace=cli.workspace, **options)
    dataset, (expected,) = stored(cli)
    ours = epochs_recording(data, info, Preprocessing(**options), 200, name="X")[0]
    assert ours.cap == dataset.recordings[0].cap
    assert ours.onsets == pytest.approx(dataset.recordings[0].onsets)
    assert samples(ours).dtype == np.float32
    assert error(samples(ours), expected) < 2e-6


def test_unfiltered_samples_are_untouched_and_a_flat_epoch_is_kept():
    data, info = epochs()
    data = data.astype(np.float32)
    data[2] = 0
    ours, log = epochs_recording(data, info, UNFILTERED, 250, name="X")
    assert np.array_equal(samples(ours), data[:, :0:-1])
    assert list(log.left_out) == ["ECG"] and "flat channel" in log.notes[0]
    assert not samples(epochs_recording(data, info, Preprocessing(window=1), 200, name="X")[0])[
        2
    ].any()


def test_nan_in_a_used_channel_names_its_epochs():
    data, info = epochs()
    data[0, 0, 0] = data[1, 3, 7] = np.nan
    data[4, 5, 0] = np.inf
    with pytest.raises(UsageError, match="epochs 1, 4 "):
        epochs_recording(data, info, UNFILTERED, 250, name="X")[0]


def test_the_unit_is_checked_but_not_for_the_cap():
    data, info = epochs()
    data[:, 1] = 0
    with pytest.raises(EegadaptError, match="--unit uV"):
        epochs_recording(data * 1e6, info, UNFILTERED, 250, name="X")[0]
    told = UNFILTERED.model_copy(update={"unit": "uV"})
    ours = epochs_recording(data * 1e6, info, told, 250, name="X")[0]
    cap, rows = resolve_cap(data * 1e6, info, None)
    assert (cap, rows) == (ours.cap, [8, 7, 6, 5, 4, 3, 2])
    assert error(samples(ours), data[:, rows]) < 1e-6
