"""Windows against MNE's, and against signals that are known at every instant."""

import tracemalloc

import mne
import numpy as np
import pytest
from lab_files import NAMES, cut, error, marked, noise, save, scaled

from eegadapt_cli.montage.labels import electrode_name
from eegadapt_cli.preprocessing import filtering, quality
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.preprocessing.streaming import open_windows

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def tiles(raw, stream, window):
    sites = [electrode_name(label) for label in raw.ch_names]
    data, sfreq = raw.get_data([sites.index(name) for name in stream.cap.names]), raw.info["sfreq"]
    return np.stack(
        [data[:, round(at * sfreq) :][:, : round(window * sfreq)] for at in stream.onsets]
    )


def waves(times):
    rng = np.random.default_rng(0)
    frequency, phase = rng.uniform(1, 40, (2, len(NAMES), 6, 1))
    return 1e-5 * np.sin(2 * np.pi * frequency * times + phase).sum(axis=1)


def sampled(sfreq, seconds):
    info = mne.create_info(list(NAMES), sfreq, "eeg")
    return mne.io.RawArray(waves(np.arange(round(seconds * sfreq)) / sfreq), info, verbose="error")


@pytest.mark.parametrize("sfreq", [200, 250, 256])
@pytest.mark.parametrize("file", ["eegmmidb/S001/S001R04.edf", "eegmat/Subject00_1.edf"])
def test_real_windows_equal_mnes(data, file, sfreq):
    stream, ours = cut(data / file, sfreq, window=4)
    raw = mne.io.read_raw(data / file, preload=True, verbose="error")
    # Whole seconds of padding keep MNE's samples on the grid; its default shifts them.
    raw.resample(sfreq, npad=2 * round(raw.info["sfreq"]), verbose="error")
    theirs = tiles(raw.filter(0.1, None, verbose="error"), stream, 4)
    assert ours.dtype == np.float32
    assert error(ours[:-3], theirs[:-3]) < 1e-3
    assert error(ours, theirs) < 2e-2  # MNE pins the end to its last resampled value


def test_mnes_default_padding_is_the_one_that_shifts_time():
    raw = sampled(500, 62)
    stream, ours = cut(raw, window=4, band=(None, None))
    truth = tiles(sampled(200, 62), stream, 4)
    assert error(ours, truth) < 1e-3
    assert error(tiles(raw.resample(200, verbose="error"), stream, 4), truth) > 0.1


@pytest.mark.parametrize("native", [128, 199.99, 256, 600.615, 2048])
def test_any_rate_gives_the_same_windows_at_the_same_times(native):
    stream, ours = cut(sampled(native, 61.3), 250, window=2.5)
    assert stream.onsets == [2.5 * n for n in range(24)]
    assert error(ours[7:-7], tiles(sampled(250, 61), stream, 2.5)[7:-7]) < 2e-3


@pytest.mark.parametrize(
    ("band", "notch"),
    [
        ((0.5, 45), ()),
        ((None, 30), ()),
        ((8, None), (50,)),
        ((0.1, 95), (50, 60)),
        ((None, None), ()),
    ],
)
def test_bands_and_notches_are_mnes(band, notch):
    raw = noise(seconds=80).apply_function(lambda x: x + 1e-4, verbose="error")
    stream, ours = cut(raw, band=band, notch=notch)
    raw.filter(*band, verbose="error")
    if notch:
        raw.notch_filter(notch, verbose="error")
    assert error(ours[2:-2], tiles(raw, stream, 2)[2:-2]) < 1e-4


def test_a_dc_offset_of_millivolts_changes_nothing():
    raw = noise(seconds=8, sfreq=512)
    offset = raw.copy().apply_function(lambda x: x + 0.03, verbose="error")
    assert error(cut(offset)[1], cut(raw)[1]) < 1e-3


@pytest.mark.parametrize(
    ("rows", "value", "reason"),
    [(2, np.nan, "NaN"), (slice(None), np.inf, "NaN"), (slice(None), 0, "flat"), (3, 0.2, "flat")],
)
def test_bad_samples_drop_their_windows_and_do_not_spread(rows, value, reason, caplog):
    clean = noise(seconds=60, sfreq=250).apply_function(lambda x: x + 0.01, verbose="error")
    broken = scaled(clean, 1)
    broken[rows, 21 * 250 : 24 * 250] = value
    stream, ours = cut(broken)
    kept = [n for n in range(30) if n not in (10, 11)]
    assert stream.onsets == [2.0 * n for n in kept]
    assert f"Dropped 2 windows for {reason}" in caplog.text
    assert error(ours, cut(clean)[1][kept]) < 0.03


@pytest.mark.parametrize(
    ("mark", "lost"),
    [((5, 2, "BAD_gap"), (4, 6)), ((5, 0, "EDGE boundary"), (4,)), ((5, 9, "boundary"), (4,))],
)
def test_marked_gaps_cut_the_filter(mark, lost):
    raw = marked(noise(), mark)
    raw[:, 1000:] = raw.get_data(start=1000) + 0.01
    stream, ours = cut(raw)
    assert set(range(0, 20, 2)) - set(stream.onsets) == set(lost)
    assert np.abs(ours).max() < 200e-6


def test_a_long_file_is_streamed_in_bounded_memory_with_the_same_numbers(tmp_path, monkeypatch):
    raw = noise(seconds=1200, sfreq=250)
    raw[:, 60_100:60_400] = 0  # across the border of two pieces
    path = save(raw, tmp_path / "long.fif")
    at_once, expected = cut(path)
    monkeypatch.setattr(quality, "PIECE_VALUES", 8 * 250 * 241)
    monkeypatch.setattr(filtering, "_BLOCK_VALUES", 1)
    stream = open_windows(path, Preprocessing(window=2), 200)
    assert stream.onsets == at_once.onsets
    assert len(stream.onsets) == 599
    tracemalloc.start()
    done = 0
    for block in stream.data.blocks():
        assert error(block, expected[done : done + len(block)]) < 1e-2  # noise up to Nyquist
        done += len(block)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert done == 599
    assert peak < raw.get_data().nbytes / 3
