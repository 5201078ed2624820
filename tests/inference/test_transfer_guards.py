"""Uses of a trained run that would give a plausible wrong number."""

import json

import mne
import numpy as np
import onnxruntime
import pytest
from made_lab import SPLITS, recording, write_lab

import eegadapt_cli
from eegadapt_cli import UsageError
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.preprocessing.streaming import open_windows
from eegadapt_cli.store.datasets import load_dataset
from eegadapt_cli.store.workspace import Workspace

EIGHT = ["Fp1", "Fp2", "C3", "C4", "P7", "P8", "O1", "O2"]
CLASSES = ("open", "closed")


@pytest.fixture(autouse=True)
def workspace(cli, monkeypatch):
    monkeypatch.setenv("EEGADAPT_WORKSPACE", str(cli.workspace))


def prepare(name, rows, **options):
    """Prepare rows of (recording, subject, label, split)."""
    raws, subjects, labels, splits = map(list, zip(*rows, strict=True))
    eegadapt_cli.prepare(
        name, raws, subjects=subjects, labels=labels, splits=splits, window=2, **options
    )


def people(make=recording, splits=SPLITS, name="p"):
    return [
        (make(person, label), f"{name}{person}", label, split)
        for person, split in enumerate(splits)
        for label in CLASSES
    ]


def chances(run, recordings, **options):
    rows = eegadapt_cli.predict(run, recordings, force=True, **options)
    return np.array([row["probabilities"]["closed"] for row in rows])


def test_save_matrix_never_replaces_a_recording(ready, lab, tmp_path):
    ready.train("--model tangent")
    other = tmp_path / "rest.edf"
    other.write_text("a recording")
    file = lab.parent / "p3_open_raw.fif"
    assert ".npz" in ready.error("predict", "tangent", "--save-matrix", other, file, code=2)
    assert other.read_text() == "a recording"


def test_epochs_read_from_disk(ready, tmp_path):
    ready.train("--model tangent")
    epochs = mne.make_fixed_length_epochs(recording(3, "closed"), 2, verbose="error")
    epochs.save(tmp_path / "a-epo.fif", verbose="error")
    rows = eegadapt_cli.predict("tangent", mne.read_epochs(tmp_path / "a-epo.fif", verbose="error"))
    assert [row["onset"] for row in rows] == [0, 2, 4, 6, 8, 10]


def test_calibration_must_have_the_same_cap(ready):
    ready.train("--model tangent --adapter riemannian")
    files = [recording(3, label) for label in CLASSES]
    cut = [raw.copy().pick(EIGHT) for raw in files]
    with pytest.raises(UsageError, match="No calibration file has the cap"):
        chances("tangent", files, calibration=cut)
    found = chances("tangent", files, calibration=cut, channels=EIGHT)
    np.testing.assert_allclose(found, chances("tangent", cut, calibration=cut), atol=1e-6)


def test_one_missing_channel_does_not_bring_back_those_left_out(cli, caplog):
    prepare("lab", people(), channels=EIGHT)
    cli.train("--model tangent")
    raw = recording(3, "closed").drop_channels("O2")
    found = chances("tangent", raw)
    assert "lacks O2" in caplog.text
    np.testing.assert_array_equal(found, chances("tangent", raw, channels=EIGHT[:-1]))


@pytest.mark.parametrize(
    ("montage", "channels"),
    [("GSN-HydroCel-32", None), ("GSN-HydroCel-32", "E1,E5,E9"), (None, None)],
)
def test_another_nets_numbers_are_not_the_training_electrodes(cli, montage, channels):
    def net(size):
        return lambda *args: recording(*args, [f"E{number + 1}" for number in range(size)])

    prepare("lab", people(net(32)), montage=montage, channels=channels)
    cli.train("--model tangent --adapter native")
    assert len(chances("tangent", net(32)(9, "open"))) == 6
    with pytest.raises(UsageError, match="another net"):
        chances("tangent", net(64)(9, "open"))


def test_export_leaves_out_a_channel_that_was_always_flat(cli, tmp_path):
    def flat(*args):
        return recording(*args).apply_function(lambda x: 0 * x, "O1")

    prepare("lab", people(flat))
    cli.train("--model bendr")
    about = eegadapt_cli.export("bendr", tmp_path / "m.onnx")
    stream = open_windows(flat(9, "closed"), Preprocessing(window=2), about["sfreq"])
    assert about["channels"] == list(stream.cap.names) and "O1" not in about["channels"]
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    [found] = session.run(None, {"windows": np.concatenate(list(stream.data.blocks()))})
    np.testing.assert_allclose(found[:, 0], chances("bendr", flat(9, "closed")), atol=1e-4)


def test_training_recordings_in_another_container_are_not_tested_on(ready):
    ready.train("--model tangent")
    prepare("again", people(splits=("test", "test", "val", "train"), name="q"))
    assert "no test subject" in ready.error("eval", "--on", "again", code=2)


def test_scores_on_one_class_are_refused_or_withheld(ready):
    ready.train("--model tangent --adapter ssi,riemannian")
    rows = [(recording(20 + at, label), label, label, "test") for at, label in enumerate(CLASSES)]
    prepare("between", rows)
    found = {row["adapter"]: row for row in ready.json("eval", "--on", "between")}
    assert found["ssi"]["balanced_accuracy"] == 1
    assert found["riemannian"]["balanced_accuracy"] is None
    assert "erase" in found["riemannian"]["error"]
    prepare("between", [rows[0], (*rows[1][:3], "train")])
    assert "no window of the class 'closed'" in ready.error("eval", "--on", "between", code=2)


def test_subjects_that_share_a_recording_share_their_folds(cli):
    rows = people(splits=("train",) * 6 + ("val", "test"))
    prepare(
        "lab", [*rows, (rows[0][0], "p1", "open", "train"), (rows[2][0], "p4", "open", "train")]
    )
    dataset = load_dataset(Workspace(cli.workspace), "lab")
    splits = [dataset.splitter(3).assign(dataset.subject_classes, fold) for fold in range(3)]
    assert all(split["p0"] == split["p1"] == split["p4"] for split in splits)
    tested = sorted(name for split in splits for name in split if split[name] == "test")
    assert tested == [f"p{person}" for person in range(8)]


def test_versions_of_a_dataset_keep_their_own_scores(cli):
    def noise(person, label):
        return recording(10 * person + len(label), "open")

    trained = {}
    for make in (noise, recording, lambda *args: noise(args[0] + 9, args[1])):
        prepare("lab", people(make))
        [row] = cli.train("--model tangent")
        trained[load_dataset(Workspace(cli.workspace), "lab").id[:6]] = row
    every = ",".join(recording(0, "open").ch_names)
    for keep in (every, every.lower(), every.upper()):  # each orders the new cells otherwise
        lines = cli("eval", "--keep-channels", keep).stdout.splitlines()
        assert [line.split()[5] for line in lines if line.startswith("tangent")] == ["+0.0"] * 3
    np.testing.assert_array_equal(
        chances("tangent", recording(3, "open")), chances(row["run"], recording(3, "open"))
    )


def test_an_earlier_version_whose_files_changed_stops_no_other(cli, tmp_path):
    manifest = write_lab(tmp_path / "lab")
    for _ in range(2):
        cli("prepare", "lab", "--manifest", manifest, "--window", 2)
        [row] = cli.train("--model tangent")
        edited = manifest.parent / "p3_open_raw.fif"
        if len(cli.json("eval")) == 1:
            recording(77, "open").save(edited, overwrite=True, verbose="error")
    rows = json.loads(cli("eval", "--keep-channels", ",".join(EIGHT), "--format", "json").stdout)
    assert [each["run"] for each in rows if each["status"] == "done"] == [row["run"]]


def test_a_best_run_that_lost_its_encoder_is_trained_again(ready):
    rows = ready.train("--model bendr --regime sft --epochs 1 --seeds 2")
    [encoder] = ready.workspace.glob("runs/*/encoder.safetensors")
    encoder.unlink()
    assert ready.json("cache", "verify", code=1)[-1]["damaged"] == [encoder.parent.name]
    assert ready.train("--model bendr --regime sft --epochs 1 --seeds 2") == rows
    assert encoder.exists()
    assert ready.json("eval", "--adapter", "Kriging", "--regime", "fine-tune") == rows
