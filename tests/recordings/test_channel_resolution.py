"""Labels and positions to caps."""

import mne
import numpy as np
import pytest
from lab_files import NAMES, cut, error, noise, save
from scipy.spatial.transform import Rotation

from eegadapt_cli.backbones.description import TEN_TWENTY
from eegadapt_cli.errors import EegadaptError, UsageError
from eegadapt_cli.montage.geometry import fit_sphere
from eegadapt_cli.montage.labels import electrode_name
from eegadapt_cli.montage.positions import load_montage
from eegadapt_cli.montage.resolve import pick
from eegadapt_cli.montage.standard import standard_cap
from eegadapt_cli.preprocessing.reading import examine

BANKS = [f"{bank}{n}" for bank in "ABCD" for n in range(1, 33)]
NUMBERED = [f"Ch{n}" for n in range(1, 9)]


def look(names, **options):
    return examine(noise(names=names, seconds=2), **options)


def left_out(recording):
    return {label.label: label.reason for label in recording.labels if label.reason}


def with_points(names, points):
    raw = noise(names=names, seconds=2)
    for channel, point in zip(raw.info["chs"], points, strict=True):
        channel["loc"][:3] = point
    return raw


def positions(cap):
    return np.array([channel.position for channel in cap.channels])


@pytest.mark.parametrize(
    ("label", "site"),
    {
        "Fc5.": "FC5", "C3..": "C3", "FPZ": "Fpz", "EEG Fp1-LE": "Fp1", "EEG T3-REF": "T7",
        "EEG-Cz": "Cz", "EEG.AF3": "AF3", "C3-M2": "C3", "O1:A2": "O1", "EEG T1-REF": "FT9",
        "fcc3H": "FCC3h", "FP1-F7": None, "Fpz-Cz": None, "EEG 001": None, "E1": None, "ECG": None,
    }.items(),
)  # fmt: skip
def test_spellings(label, site):
    assert electrode_name(label) == site


def test_the_order_is_front_to_back_and_left_to_right():
    assert look(sorted(TEN_TWENTY)).cap == standard_cap(TEN_TWENTY)


def test_the_template_has_the_directions_of_mnes():
    info = noise(names=TEN_TWENTY).set_montage("colin27_1005").info
    shift = positions(standard_cap(TEN_TWENTY)) - [channel["loc"][:3] for channel in info["chs"]]
    assert np.ptp(shift, axis=0).max() < 2e-5
    centre = mne.bem.fit_sphere_to_headshape(info, units="m", verbose="error")[1]
    assert np.linalg.norm(shift[0] + centre) < 0.015


@pytest.mark.parametrize("suffix", [".edf", ".bdf", ".vhdr", ".set", ".fif"])
def test_renaming_reordering_and_another_format_change_nothing(tmp_path, suffix):
    raw = noise(sfreq=250).set_montage("colin27_1020")
    expected, windows = cut(raw)
    other = raw.copy().reorder_channels(np.random.default_rng(1).permutation(NAMES).tolist())
    other.rename_channels(lambda name: f"EEG {name.upper().replace('P7', 'T5')}-REF")
    stream, ours = cut(save(other, tmp_path / f"other{suffix}"))
    assert (stream.cap, stream.onsets) == (expected.cap, expected.onsets)
    assert error(ours, windows) < 1e-3


@pytest.mark.parametrize("seed", range(5))
def test_a_template_in_any_frame_is_the_template(seed):
    rng, cap = np.random.default_rng(seed), standard_cap(NAMES)
    moved = Rotation.random(rng=rng).apply(positions(cap)) * 10.0 ** rng.integers(4) + rng.random(3)
    assert examine(with_points(NAMES, moved)).cap == cap


def test_measured_positions_are_kept_and_contradictory_ones_are_not():
    points = positions(standard_cap(NAMES))
    nudged = points + np.outer(np.arange(8) == 2, [0, 0.01, 0])
    assert (positions(examine(with_points(NAMES, nudged)).cap) - points)[2, 1] > 0.007
    mirrored = examine(with_points(NAMES, points * [-1, 1, 1]))
    assert mirrored.cap == standard_cap(NAMES)
    assert "contradict" in mirrored.notes[0]


def test_shifting_unnamed_positions_changes_nothing():
    points = positions(standard_cap(NAMES))
    here, there = (examine(with_points(NUMBERED, points + s)).cap for s in (0, [0.1, -0.2, 0.04]))
    assert here == there
    assert np.abs(np.linalg.norm(positions(here), axis=1) - 0.095).max() < 0.015


def test_a_headband_still_gets_a_head_sized_sphere():
    angles = np.linspace(0, 5, 6)
    ring = np.column_stack([0.076 * np.cos(angles), 0.076 * np.sin(angles), np.full(6, 0.057)])
    centre, radius = fit_sphere(ring)
    assert np.allclose([*centre, radius], [0, 0, 0, 0.095])


@pytest.mark.parametrize("names", [["T3", "Cz", "T7"], ["EEG Cz-REF", "CZ", "C3"]])
def test_one_site_twice_is_named_and_channels_settles_it(names):
    with pytest.raises(EegadaptError, match=f"'{names[0]}' and .* are both .*--channels"):
        look(names)
    assert len(look(names, channels=names[1:]).cap.channels) == 2


def test_two_channels_at_one_place_are_named():
    points = positions(standard_cap([*NAMES[:7], NAMES[0]]))
    with pytest.raises(EegadaptError, match="'Ch1' and 'Ch8' are at the same position"):
        examine(with_points(NUMBERED, points))


@pytest.mark.parametrize("point", [np.nan, 0.0])
@pytest.mark.parametrize("pattern", ["EEG {:03}", "Ch{}", "E{}"])
def test_numbered_channels_work_without_positions_and_take_a_file(tmp_path, pattern, point):
    names = [pattern.format(n) for n in range(5, 13)]
    raw = with_points([*names[::-1], "Button"], np.full((9, 3), point))
    bare = examine(raw)
    assert (bare.cap.names, bare.positions) == (tuple(names), "none")
    assert "--montage" in bare.notes[0]
    rows = zip(names, positions(standard_cap(NAMES)) * 1000, strict=True)
    text = "".join(f"{n};{x:.2f};{y:.2f};{z:.2f}\n".replace(".", ",") for n, (x, y, z) in rows)
    (tmp_path / "cap.csv").write_text(f"Label;X;Y;Z\n{text}Total;300;-200;900")
    placed = examine(raw, montage=tmp_path / "cap.csv")
    assert placed.cap.names == tuple(names)
    assert np.abs(positions(placed.cap) - positions(standard_cap(NAMES))).max() < 0.02
    assert left_out(placed) == {"Button": "no position"}


def test_biosemi_banks_are_never_ten_twenty_sites():
    bare = look([*BANKS, "EXG1", "M1"], channels="A1,C3")
    assert [(c.standard, c.position) for c in bare.cap.channels] == [(False, None)] * 2
    for names in (BANKS, ["A1", "C3", "C4"]):
        cap = look(names, montage="BioSemi128").cap
        assert not any(channel.standard for channel in cap.channels)
        assert positions(cap.select(["A1"]))[0] == pytest.approx([0, 0, 0.095], abs=1e-4)
    assert look(NAMES, montage="biosemi128").cap == standard_cap(NAMES)


def test_the_montage_of_another_cap_does_not_pass():
    with pytest.raises(EegadaptError, match="none of the labels"):
        look(NUMBERED, montage="biosemi128")
    dense = look([f"E{n}" for n in range(1, 257)], montage="GSN-HydroCel-128")
    assert len(dense.cap.channels) == 256
    assert "No position for E129" in dense.notes[0]
    with pytest.raises(UsageError, match="Did you mean 'biosemi64'"):
        load_montage("biosem64")


def test_bipolar_labels_become_pairs():
    cap = look(["T3-T5", "FP1-F7", "EEG F7-T3", "T4-A2", "ECG"]).cap
    assert cap.names == ("Fp1-F7", "F7-T7", "T7-P7", "T8-A2")
    assert cap.channels[0].pair == standard_cap(["Fp1", "F7"]).channels
    assert not any(channel.position for channel in cap.channels)
    assert look(["C3-M2", "C4-M1", "Fp1-LE"]).cap.names == ("Fp1", "C3", "C4")


@pytest.mark.parametrize("names", [NAMES, NUMBERED])
def test_other_signals_typed_as_eeg_are_left_out(names):
    others = ["ECG", "EEG EKG1-REF", "HEOL", "EOG1", "Status", "Response", "Answer", "Pedal2"]
    seen = look([*names, *others])
    assert seen.cap.names == tuple(names)
    assert list(left_out(seen)) == others


def test_a_channel_that_holds_the_label_is_left_out_under_any_name():
    raw = noise(names=NUMBERED)
    raw[7] = np.repeat([0, 1, 1, 0, 1], 800) * 50e-6
    assert left_out(examine(raw)) == {"Ch8": "flat"}


def test_bad_flat_and_off_scale_channels_are_not_sources():
    raw = noise()
    raw.info["bads"] = ["Fp1"]
    raw[2], raw[3], raw[4] = 0, np.nan, raw.get_data([4]) * 1e6
    stream, windows = cut(raw)
    assert [channel.name for channel in stream.cap.bad] == ["Fp1", "C3", "Cz", "C4"]
    assert stream.cap.whole() == standard_cap(NAMES)
    assert np.array_equal(windows, cut(noise())[1][:, [1, 5, 6, 7]])


def test_picking_by_any_spelling():
    assert pick(standard_cap(NAMES), "t5, EEG FP1-LE") == [0, 5]
    with pytest.raises(UsageError, match="No channel Oz"):
        pick(standard_cap(NAMES), ["Cz", "Oz"])
