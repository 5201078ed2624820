"""File formats, their units and their damage."""

import edfio
import mne
import numpy as np
import pytest
from lab_files import NAMES, cut, error, manifest, marked, noise, own, save, scaled, stored

from eegadapt_cli.errors import EegadaptError
from eegadapt_cli.preprocessing.reading import examine


def edf(path, values, unit="uV", **options):
    signals = [
        edfio.EdfSignal(row, len(row) / 20, label=name, physical_dimension=unit)
        for name, row in zip((*NAMES, "ECG"), values, strict=False)
    ]
    edfio.Edf(signals, **options).write(path)
    return path


@pytest.mark.parametrize(
    ("file", "count", "first", "events"),
    [
        ("formats/short_psg.edf", 2, "Fpz-Cz", 0),
        ("formats/test.bdf", 66, "Fp1", 1),
        ("formats/test.edf", 136, "A1", 5),
        ("formats/test.vhdr", 26, "Fp1", 13),
        ("formats/test_bdf_stim_channel.bdf", 3, "C3", 9),
        ("formats/test_bin_raw.fif", 32, "EEG 001", 10),
        ("formats/test_egi.raw", 254, "E1", 2),
        ("mumtaz/H S9 EC.edf", 19, "Fp1", 0),
    ],
)
def test_real_files_give_mnes_samples(data, file, count, first, events):
    seen = examine(data / file)
    assert (len(seen.cap.names), seen.cap.names[0]) == (count, first)
    assert (sum(seen.event_counts().values()), seen.problem) == (events, None)
    _, windows = cut(
        data / file, seen.sfreq, window=0.25, band=(None, None), options={"reject": "none"}
    )
    reader = mne.io.read_raw_egi if file.endswith(".raw") else mne.io.read_raw
    labels = {item.channel.name: item.label for item in seen.labels if item.channel}
    expected = reader(data / file, preload=True, verbose="error").get_data(
        [labels[name] for name in seen.cap.names], stop=windows.shape[2]
    )
    assert error(windows[0], expected) < 1e-5


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("duplicate_channel_labels.edf", "both F1.*--channels"),
        ("test.eeg", r"\.vhdr"),
        ("test.vmrk", r"reading a \.vhdr"),
        ("biosemi128.txt", "continuous recording"),
        ("test_egi.raw", "0.308 s hold no usable window"),
        ("absent.edf", "does not exist"),
    ],
)
def test_other_files_say_what_they_need(data, file, message):
    with pytest.raises(EegadaptError, match=message):
        cut(data / "formats" / file)


def test_real_position_files_equal_the_named_montages(data):
    banks = [f"{bank}{n}" for bank in "ABCD" for n in range(1, 33)]
    egi = [f"E{n}" for n in range(1, 129)]
    for names, file in ((banks, "biosemi128.txt"), (egi, "GSN-HydroCel-129.sfp")):
        raw = noise(names=names, seconds=1)
        caps = [examine(raw, montage=m).cap for m in (data / "formats" / file, file[:-4])]
        assert caps[0] == caps[1]
        assert all(channel.position for channel in caps[0].channels)


def test_a_doubled_label_is_chosen_by_its_number(data):
    path = data / "formats/duplicate_channel_labels.edf"
    assert examine(path, channels="EEG F1-Ref-1,F2").cap.names == ("F1", "F2")


@pytest.mark.parametrize(("unit", "size"), [("V", 1), ("mV", 1e-3), ("uv", 1e-6), ("nV", 1e-9)])
def test_every_declared_unit_gives_the_same_windows(tmp_path, unit, size):
    path = edf(tmp_path / "a.edf", noise().get_data() / size, unit)
    assert error(cut(path)[1], cut(noise())[1]) < 1e-3


@pytest.mark.parametrize(
    ("write", "amplitude", "unit"),
    [
        (lambda to: save(scaled(noise(), 1e6), to / "a.fif"), " V", "uV"),
        (lambda to: save(scaled(noise(), 1e3), to / "a.fif"), " mV", "mV"),
        (lambda to: edf(to / "a.edf", noise().get_data() * 1e3, "uV"), " nV", "mV"),
        (lambda to: edf(to / "a.edf", noise().get_data() * 1e6, "mV"), " mV", "uV"),
        (lambda to: edf(to / "a.edf", noise().get_data() * 1e6, ""), " V", "uV"),
        (lambda to: save(scaled(noise(), 1e6), to / "a.vhdr"), " V", "uV"),
    ],
)
def test_a_wrong_unit_stops_and_names_the_right_one(cli, tmp_path, write, amplitude, unit):
    table = manifest(tmp_path, [[write(tmp_path).name, "S", "rest"]])
    message = cli.error(*own(table))
    assert f"{amplitude}, where" in message
    assert f"--unit {unit}." in message
    cli(*own(table, "--unit", unit))
    assert error(stored(cli)[1][0], cut(noise())[1]) < 1e-3


def test_a_training_unit_is_used_only_where_the_file_needs_it():
    expected = cut(noise())[1]
    assert error(cut(noise(), unit="uV")[1], expected) < 1e-6
    assert error(cut(scaled(noise(), 1e6), unit="uV")[1], expected) < 1e-6
    with pytest.raises(EegadaptError, match="with --unit uV is"):
        cut(noise(), options={"unit": "µV"})


def test_an_opened_edf_with_channels_dropped_keeps_its_scale(tmp_path):
    path = save(noise(), tmp_path / "a.edf")
    raw = mne.io.read_raw(path, verbose="error").pick(["O1", "C3"])
    assert np.array_equal(cut(raw)[1], cut(path)[1][:, [2, 7]])


def test_a_faster_ecg_does_not_resample_the_eeg(tmp_path):
    values = noise().get_data() * 1e6
    mixed = edf(tmp_path / "mixed.edf", [*values, np.arange(20_000.0)])
    assert examine(mixed).sfreq == 200
    assert np.array_equal(cut(mixed)[1], cut(edf(tmp_path / "a.edf", values))[1])


def test_a_discontinuous_edf_breaks_at_its_gap_and_keeps_its_events(cli, tmp_path):
    marks = [edfio.EdfAnnotation(onset, None, "Blöcke") for onset in (1, 14, 16)]
    path = edf(tmp_path / "a.edf", noise().get_data() * 1e6, annotations=marks)
    content = path.read_bytes().replace(b"EDF+C", b"EDF+D")
    for second in range(15, 20):
        content = content.replace(b"+%d\x14" % second, b"+%d\x14" % (second + 30))
    path.write_bytes(content)
    result = cli.json(*own(manifest(tmp_path, [["a.edf", "S"]], "path,subject")))
    assert (result["classes"], result["dropped"]) == (["Blöcke"], {"a marked gap": 1})
    assert stored(cli)[0].recordings[0].onsets == (1, 16)


@pytest.mark.parametrize("keep", [0, 0.01, 0.5001, 0.9])
@pytest.mark.parametrize("suffix", [".edf", ".bdf", ".fif", ".vhdr", ".set"])
def test_a_truncated_file_is_an_error(tmp_path, suffix, keep):
    path = save(marked(noise(), (19, 0, "end")), tmp_path / f"short{suffix}")
    samples = path.with_suffix(".eeg") if suffix == ".vhdr" else path
    content = samples.read_bytes()
    samples.write_bytes(content[: int(len(content) * keep)])
    with pytest.raises(EegadaptError, match=path.name):
        cut(path)


def test_patient_fields_are_neither_stored_nor_printed(cli, tmp_path):
    patient = edfio.Patient(code="MRN4711", name="Jane_Roe", additional=["ward=ROE7"])
    edf(tmp_path / "a.edf", noise().get_data() * 1e6, patient=patient)
    said = cli(*own(manifest(tmp_path, [["a.edf", "S", "rest"]]))).output
    said += cli("inspect", tmp_path / "a.edf", "--format", "json").output
    kept = b"".join(file.read_bytes() for file in cli.workspace.rglob("*") if file.is_file())
    for secret in ("MRN4711", "Jane", "ROE7"):
        assert secret not in said
        assert secret.encode() not in kept
