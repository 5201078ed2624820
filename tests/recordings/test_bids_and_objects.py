"""BIDS datasets as MNE-BIDS writes them, and MNE objects through the Python API."""

import shutil

import mne
import mne_bids
import numpy as np
import pytest
from lab_files import NAMES, cut, error, marked, noise, save, stored

import eegadapt_cli
from eegadapt_cli.montage.standard import standard_cap
from eegadapt_cli.preprocessing.reading import examine


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("bids")
    for person in range(3):
        for number, task in enumerate(("open", "closed")):
            raw = noise(2 * person + number).set_montage("colin27_1020")
            marked(raw, (1, 0, "left"), (5, 0, "right"), (9, 0, "left"), (10, 1, "BAD_move"))
            raw.info["bads"] = ["Cz"] * (person == 0)
            path = mne_bids.BIDSPath(f"0{person}", "a", task, root=root, datatype="eeg")
            mne_bids.write_raw_bids(raw, path, format="EDF", allow_preload=True, verbose="error")
    rows = ["participant_id\tGroup", "sub-00\tpatient", "sub-01\tcontrol", "sub-02\tn/a"]
    (root / "participants.tsv").write_text("\n".join(rows))
    return root


def bids(root, *options):
    return ("prepare", "lab", "--bids", root, "--window", 2, *options)


def test_labels_from_events_with_bad_channels_and_positions(cli, study):
    result = cli.json(*bids(study))
    assert (result["classes"], result["n_windows"]) == (["left", "right"], 12)
    assert (result["left_out"], result["dropped"]) == ({"Cz": "marked bad"}, {"a marked gap": 6})
    assert {item.cap.whole() for item in stored(cli)[0].recordings} == {standard_cap(NAMES)}


def test_labels_from_the_task_or_another_events_column(cli, study):
    result = cli.json(*bids(study, "--label", "task"))
    assert (result["classes"], result["n_windows"]) == (["closed", "open"], 54)
    assert cli.json(*bids(study, "--label", "sample"))["classes"] == ["200", "1000"]


def test_labels_from_participants(cli, study):
    result = cli(*bids(study, "--label", "group", "--task", "Closed"))
    assert "sub-02_ses-a_task-closed_eeg.edf" in result.stderr
    dataset = stored(cli)[0]
    assert dataset.subject_classes == {"sub-00": {1}, "sub-01": {0}}
    assert (dataset.labels_per_subject, len(dataset.recordings)) == (True, 2)
    assert "group" in cli.error(*bids(study, "--label", "diagnosis"), code=2)
    assert "top folder" in cli.error(*bids(study / "sub-00"), code=2)


def test_an_edited_sidecar_is_noticed(cli, study, tmp_path):
    root = shutil.copytree(study, tmp_path / "copy")
    cli(*bids(root))
    channels = next(root.glob("sub-01/*/eeg/*_channels.tsv"))
    channels.write_text(channels.read_text("utf-8").replace("good", "bad", 1), "utf-8")
    with pytest.raises(eegadapt_cli.EegadaptError, match="has changed"):
        stored(cli)
    assert cli.json(*bids(root))["left_out"]["Fp1"] == "marked bad"


def test_inherited_sidecars_and_nose_first_axes(tmp_path):
    names = [f"E{n}" for n in range(8)]
    path = save(noise(names=[*names, "E8"]), tmp_path / "sub-1/eeg/sub-1_task-a_eeg.edf")
    (tmp_path / "task-a_channels.tsv").write_text("name\ttype\nE8\tVEOG")
    (tmp_path / "task-b_channels.tsv").write_text("name\ttype\nE0\tVEOG")
    points = np.array([channel.position for channel in standard_cap(NAMES).channels])
    rows = [f"{n}\t{y}\t{-x}\t{z}" for n, (x, y, z) in zip(names, points * 1e3, strict=True)]
    sidecar = path.with_name("sub-1_space-CTF_electrodes.tsv")
    sidecar.write_text("\n".join(["name\tx\ty\tz", *rows, "E8\tn/a\tn/a\tn/a"]))
    path.with_name("sub-1_space-CTF_coordsystem.json").write_text('{"EEGCoordinateSystem": "CTF"}')
    seen = examine(path)
    assert (seen.cap.names, seen.labels[8].reason) == (tuple(names), "typed veog in the file")
    assert np.abs([channel.position for channel in seen.cap.channels] - points).max() < 0.02


def test_raw_objects_are_kept_without_their_patient_fields(cli):
    raws = [marked(noise(n), (3, 0, "a"), (7, 0, "b")).crop(1) for n in range(3)]
    raws[0].info["subject_info"] = {"last_name": "Roe-Jane"}
    options = {"subjects": [1, 2, 3], "window": 2, "workspace": cli.workspace}
    result = eegadapt_cli.prepare("lab", raws, labels=[0, 1, 0], **options)
    assert eegadapt_cli.prepare("lab", raws, labels=[0, 1, 0], **options)["cached"]
    assert result["classes"] == ["0", "1"]
    assert error(stored(cli, 256)[1][0], cut(raws[0], 256)[1]) < 1e-6
    assert not any(b"Roe-Jane" in path.read_bytes() for path in cli.workspace.rglob("*.fif"))
    eegadapt_cli.prepare("lab", raws, **options)
    assert stored(cli)[0].recordings[0].onsets == (2, 6)
    with pytest.raises(eegadapt_cli.UsageError, match="3 items"):
        eegadapt_cli.prepare("lab", raws, labels=["a"], **options)


def test_each_epoch_is_one_window_filtered_on_its_own(cli):
    events = np.array([[500, 0, 1], [1500, 0, 2], [2501, 0, 1]])
    epochs = mne.Epochs(
        noise(sfreq=250), events, {"l": 1, "r": 2}, 0, 2, None, preload=True, verbose="error"
    )
    options = {"subjects": ["A"], "workspace": cli.workspace}
    eegadapt_cli.prepare("lab", [epochs], window=2, **options)
    dataset, (windows,) = stored(cli)
    assert (dataset.classes, dataset.recordings[0].targets) == (("l", "r"), ("l", "r", "l"))
    stream, streamed = cut(epochs)
    assert stream.onsets == [2, 6, 10.004]
    assert error(windows, streamed) < 1e-6
    assert error(windows[1], cut(epochs[1])[1][0]) < 1e-3
    samples = epochs.get_data()[..., :500]
    assert error(stored(cli, 250)[1][0], samples - samples.mean(axis=2, keepdims=True)) < 0.02
    with pytest.raises(eegadapt_cli.EegadaptError, match="a window is 3 s"):
        eegadapt_cli.prepare("lab", [epochs], window=3, **options)
