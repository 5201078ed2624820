"""Our decoding of EDF samples against MNE's."""

import edfio
import mne
import numpy as np
import pytest

from eegadapt_cli.io import edf_samples
from eegadapt_cli.io.mne_private import edf_layout


@pytest.fixture
def raw(tmp_path):
    rng = np.random.default_rng(0)
    kinds = [("C3", 100, "uV"), ("Resp", 10, ""), ("C4", 100, "mV"), ("Status", 100, "")]
    signals = [
        edfio.EdfSignal(rng.normal(40, 9, 7 * rate), rate, label=name, physical_dimension=unit)
        for name, rate, unit in [*kinds, ("Cz", 100, "V")]
    ]
    edfio.Edf(signals, annotations=[edfio.EdfAnnotation(1, 0, "a")]).write(tmp_path / "a.edf")
    return mne.io.read_raw_edf(tmp_path / "a.edf", verbose="error")


@pytest.mark.parametrize("at_once", [1, 1000, 1 << 18])
def test_samples_are_mnes_to_the_bit(raw, monkeypatch, at_once):
    monkeypatch.setattr(edf_samples, "_VALUES_AT_ONCE", at_once)
    fewer = mne.io.read_raw_edf(raw.filenames[0], include=["C4", "Cz"], verbose="error")
    for own, picks in ((raw, [4, 0, 2]), (fewer, [1, 0])):
        for start, stop in ((0, 700), (99, 101), (100, 200), (333, 699)):
            found = edf_samples.read_edf(edf_layout(own, picks), start, stop)
            np.testing.assert_array_equal(found, own.get_data(picks, start, stop).astype("f4"))


def test_without_offsets_the_differences_are_mnes(raw):
    found = edf_samples.read_edf(edf_layout(raw, [4, 0, 2]), 33, 699, exact=False)
    expected = np.diff(raw.get_data([4, 0, 2], 33, 699))
    assert (abs(np.diff(found) - expected).max(axis=1) < 1e-5 * expected.std(axis=1)).all()


@pytest.mark.parametrize("offset", [1e12, np.nan, np.inf])
def test_an_offset_that_hides_the_signal_is_never_left_out(raw, offset):
    layout = edf_layout(raw, [0])._replace(offsets=np.array([offset]))
    found = edf_samples.read_edf(layout, 0, 700, exact=False)
    np.testing.assert_array_equal(found, edf_samples.read_edf(layout, 0, 700))


def test_slower_channels_and_triggers_are_left_to_mne(raw):
    assert edf_layout(raw, [0, 1]) is None and edf_layout(raw, [0, 3]) is None


def test_a_file_that_was_cut_since_is_an_error(raw):
    layout = edf_layout(raw, [0])
    layout.path.write_bytes(layout.path.read_bytes()[:-10])
    with pytest.raises(EOFError):
        edf_samples.read_edf(layout, 0, 700)
