"""Each private detail of MNE that eegadapt reads. A failure means that MNE has changed it."""

import re
import warnings

import edfio
import mne
import numpy as np
import pytest
from lab_files import noise, save

from eegadapt_cli.io import mne_private


@pytest.fixture
def edf(tmp_path):
    """Five records of a second, with three signals and annotations."""
    signals = [
        edfio.EdfSignal(np.arange(5.0 * rate), rate, label=label, physical_dimension=unit)
        for label, rate, unit in [("C3", 100, "uV"), ("C4", 100, "mV"), ("ECG", 400, "nV")]
    ]
    edfio.Edf(signals, annotations=[edfio.EdfAnnotation(4.5, None, "go")]).write(tmp_path / "a.edf")
    return tmp_path / "a.edf"


def opened(path):
    return mne.io.read_raw(path, verbose="error")


def warned(path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        mne.io.read_raw(path, verbose="warning")
    return caught


def test_unloaded_raw():
    raw = noise()
    epochs = mne.make_fixed_length_epochs(raw, 2, verbose="error")
    assert np.array_equal(mne_private.unloaded_raw(epochs).get_data(), raw.get_data())
    assert mne_private.unloaded_raw(epochs.load_data()) is None


def test_is_epoched_set(tmp_path):
    epochs = mne.make_fixed_length_epochs(noise(), 2, preload=True, verbose="error")
    epochs.export(tmp_path / "a.set", verbose="error")
    with pytest.raises(TypeError) as raised:
        opened(tmp_path / "a.set")
    assert mne_private.is_epoched_set(raised.value)
    assert not mne_private.is_epoched_set(TypeError("another"))


def test_omitted_annotations(edf):
    assert mne_private.omitted_annotations(warned(edf)) == 0
    edf.write_bytes(edf.read_bytes().replace(b"+4.5\x14", b"+9.5\x14"))
    assert mne_private.omitted_annotations(warned(edf)) == 1


def test_fif_ends_early(tmp_path):
    path = save(noise(), tmp_path / "a_raw.fif")
    assert not mne_private.fif_ends_early(warned(path))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert mne_private.fif_ends_early(warned(path))


def test_edf_record_count_goes_by_the_size_of_the_file(edf):
    assert mne_private.edf_record_count(opened(edf)) == 5
    edf.write_bytes(edf.read_bytes()[:-100])
    assert mne_private.edf_record_count(opened(edf)) == 4


def test_edf_annotation_offsets(edf):
    content, offsets = edf.read_bytes(), mne_private.edf_annotation_offsets(opened(edf))
    assert [content[at : at + 3] for at in offsets] == [b"+%d\x14" % n for n in range(5)]
    edfio.Edf([edfio.EdfSignal(np.arange(100.0), 100, label="C3")]).write(edf)
    assert mne_private.edf_annotation_offsets(opened(edf)) == []


def test_relative_rates(edf):
    assert mne_private.relative_rates(opened(edf), ["C3", "C4"]) == {0.25}
    assert mne_private.relative_rates(opened(edf), ["C4", "ECG"]) == {0.25, 1}
    assert mne_private.relative_rates(noise(), ["C3"]) == {1}


def test_edf_units(edf):
    applied, declared = mne_private.edf_units(opened(edf))
    assert declared == ["µV", "mV", "nV"]
    assert applied[:2].tolist() == [1e-6, 1e-3]
    assert opened(edf).get_data("ECG").max() == pytest.approx(1999 * applied[2])


def test_event_rate_survives_resampling():
    events = np.array([[400, 0, 1]])
    epochs = mne.Epochs(noise(), events, None, 0, 1, None, preload=True, verbose="error")
    epochs.resample(100, verbose="error")
    assert epochs.events[0, 0] / mne_private.event_rate(epochs) == 2


def test_eegbci_checksums():
    assert re.fullmatch("[0-9a-f]{64}", mne_private.eegbci_checksums()["S109/S109R14.edf"])


def test_a_raw_with_other_samples_is_that_of_those_samples(tmp_path):
    info, samples = mne.create_info(["C3", "C4"], 100, "eeg"), np.arange(600.0).reshape(2, -1)
    empty = mne.io.RawArray(np.zeros((2, 1)), info, verbose="error")
    raw = mne_private.with_samples(empty, samples)
    raw.set_annotations(mne.Annotations(2.5, 0.25, "go")).save(tmp_path / "a_raw.fif")
    for each in (raw, opened(tmp_path / "a_raw.fif")):
        np.testing.assert_array_equal(each.get_data(), samples)
        assert (each.duration, each.times[-1], each.annotations.onset[0]) == (3, 2.99, 2.5)
    assert (empty.n_times, len(empty.annotations)) == (1, 0)
