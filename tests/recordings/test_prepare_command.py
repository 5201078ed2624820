"""`prepare` on manifests: labels, splits, copies, repeats and faults."""

import hashlib
import shutil
import subprocess
import sys
import threading

import mne
import numpy as np
import pytest
from lab_files import NAMES, cut, error, lab, manifest, marked, noise, own, save, scaled, stored

from eegadapt_cli.errors import EegadaptError, UsageError
from eegadapt_cli.io import files
from eegadapt_cli.store import preparing
from eegadapt_cli.store.datasets import load_dataset
from eegadapt_cli.store.preparing import ensure_dataset
from eegadapt_cli.store.workspace import Workspace

WITH_SPLIT = "path,subject,label,split"


def entries(cli):
    return {path: path.stat().st_mtime_ns for path in cli.workspace.glob("cache/windows/[!.]*")}


def test_eegmat(cli, data):
    command = own(data / "eegmat/manifest.csv", window=4)
    first = cli.json(*command)
    assert (first["n_windows"], len(first["channels"]), first["n_subjects"]) == (720, 19, 24)
    assert (first["classes"], first["cached"]) == (["arithmetic", "rest"], False)
    before = entries(cli)
    assert cli.json(*command) == first | {"cached": True}
    notices = cli(*command).stderr
    assert "EEG A2-A1" in notices
    assert "ECG" in notices
    assert entries(cli) == before


def test_physionet_events_give_a_plain_mne_scripts_epochs(cli, data, tmp_path):
    path = data / "eegmmidb/S001/S001R04.edf"
    table = manifest(tmp_path, [[path, 1]], "path,subject")
    assert "T0 (15)" in cli(*own(table, "--events", "T1=left,T2=right", window=3)).stderr
    dataset, (ours,) = stored(cli)
    raw = mne.io.read_raw(path, preload=True, verbose="error")
    with mne.use_log_level("error"):
        mne.datasets.eegbci.standardize(raw)
        raw.resample(200).filter(0.1, None)
        events, _ = mne.events_from_annotations(raw, {"T1": 0, "T2": 1})
        epochs = mne.Epochs(raw, events, tmin=0, tmax=3 - 1 / 200, baseline=None)
        assert error(ours, epochs.get_data(list(dataset.recordings[0].cap.names))) < 1e-3
    assert list(dataset.recordings[0].targets) == [("left", "right")[n] for n in events[:, 2]]


def test_events_are_tiled_dropped_and_counted(cli, tmp_path):
    marks = [(3, 0, "go"), (3, 0, "go"), (6, 4.5, "block"), (12, 0, "go"), (12, 0, "block")]
    raw = marked(noise(), *marks, (14, 0, "other"), (19, 0, "go")).crop(1)
    table = manifest(tmp_path, [[save(raw, tmp_path / "a.fif").name, "S"]], "path,subject")
    assert cli.json(*own(table, "--events", "GO=a,block=b"))["dropped"] == {
        "being too near the end of the file": 1,
        "repeating an event": 1,
        "having two labels at one onset": 2,
    }
    recording = stored(cli)[0].recordings[0]
    assert (recording.onsets, recording.targets) == ((2, 5, 7), ("a", "b", "b"))
    assert "block, go, other" in cli.error(*own(table, "--events", "go=a,T2=b"), code=2)


def test_trigger_channels_and_brainvision_markers(cli, data, tmp_path):
    path = data / "formats/test_bdf_stim_channel.bdf"
    cli(*own(manifest(tmp_path, [[path, "S"]], "path,subject"), window=0.2))
    dataset = stored(cli)[0]
    events = mne.find_events(mne.io.read_raw(path, verbose="error"), verbose="error")
    assert np.allclose(dataset.recordings[0].onsets, events[:, 0] / 500)
    assert list(map(int, dataset.recordings[0].targets)) == [*events[:, 2]]
    table = manifest(tmp_path, [[data / "formats/test.vhdr", "S"]], "path,subject")
    assert cli.json(*own(table, "--events", "S253=a,S255=b", window=0.2))["n_windows"] == 7


def test_a_spreadsheets_manifest_equals_a_clean_one(cli, tmp_path):
    rows = [[f"eeg/{path}", f"00{who[1]}7", label] for path, who, label in lab(tmp_path / "eeg")]
    clean = cli.json(*own(manifest(tmp_path, rows)))
    lines = [f' {label} ;"{who}"; {path.replace("/", chr(92))};;' for path, who, label in rows]
    text = "\r\n".join(["My study;;", "", " LABEL;Subject ;Path;;", *lines[::-1], ";;;", ""])
    (tmp_path / "saved.csv").write_bytes(text.encode("utf-8-sig"))
    assert cli.json(*own(tmp_path / "saved.csv")) == clean | {"cached": True}
    assert "0007" in stored(cli)[0].split_by_subject


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,subject\na.fif,S", "no column path"),
        ("path,subject", "lists no recording"),
        ("path,subject,spilt\na,S,test", "Did you mean 'split'"),
        ("path,subject,label\na,S,x\nb,S,", "line 3: the label is empty"),
        ("path,subject\na,S1\nb,s1", "'S1' on line 2 but 's1' on line 3"),
        ("path,subject\na,007\nb,7", "'007' on line 2 but '7' on line 3"),
        ("path,subject,split\na,S,holdout", "line 2: the split 'holdout'"),
        ("path,subject,split\na,S,train\nb,T,", "not all those of T"),
        ("path,subject,label\na,S,eyes,open", "line 2: more cells"),
        ("path,subject,label,label\na,S,x,y", "label is there twice"),
        ("path,subject\nb\x81,S", "UTF-8"),
    ],
)
def test_a_faulty_manifest_is_refused(cli, tmp_path, text, message):
    (tmp_path / "m.csv").write_bytes(text.encode("latin1"))
    assert message in cli.error(*own(tmp_path / "m.csv"), code=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--window", "1e9"], "0.1 to 120"),
        (["--window", "nan"], "0.1 to 120"),
        (["--band", "40,1"], "LOW,HIGH"),
        (["--band", "0.00001,40"], "LOW,HIGH"),
        (["--notch", "mains"], "frequencies"),
        (["--unit", "kV"], "Unknown unit"),
        (["--channels", "Cz,Oz"], "No channel Oz"),
        (["--montage", "cap.sfp"], "does not exist"),
        (["--events", "T1=left"], "already have the labels rest"),
        (["--subjects", "1"], "only with a built-in"),
    ],
)
def test_faulty_options_are_refused(cli, tmp_path, options, message):
    table = manifest(tmp_path, lab(tmp_path, 1)[:1])
    assert message in cli.error(*own(table, *options), code=2)


@pytest.mark.parametrize("name", ["../up", "a,b", "all", "PhysioNet"])
def test_unfit_names_are_refused(cli, name):
    assert name in cli.error("prepare", name, "--manifest", "m.csv", "--window", 2, code=2)


def test_too_many_channels_are_refused():
    with pytest.raises(EegadaptError, match="limit of 512"):
        cut(noise(names=[f"E{n}" for n in range(513)], seconds=2))


def test_labels_stay_text(cli, tmp_path):
    labels = ["[red]", "<b>", "=1+1", "50%_a"]
    rows = [[*row[:2], label] for row, label in zip(lab(tmp_path, 2), labels, strict=True)]
    shown = cli(*own(manifest(tmp_path, rows))).stdout
    assert all(label in shown for label in labels)


def test_a_person_in_two_splits_is_refused(cli, tmp_path):
    rows = [[*row, split] for row, split in zip(lab(tmp_path, 1), ("train", "Test"), strict=True)]
    assert "S0 (train and test)" in cli.error(*own(manifest(tmp_path, rows, WITH_SPLIT)))


@pytest.mark.parametrize("copy", ["copy.fif", "copy.edf"])
def test_a_copy_under_another_name_is_refused_across_splits_and_counted_once(cli, tmp_path, copy):
    original = save(noise(seconds=20.5), tmp_path / "a.fif")
    if copy == "copy.fif":
        shutil.copy(original, tmp_path / copy)
    else:
        save(noise(seconds=20.5).reorder_channels(NAMES[::-1]), tmp_path / copy)

    def command(label, *splits):
        rows = [["a.fif", "A", "x", splits[0]], [copy, "B", label, splits[1]]]
        return own(manifest(tmp_path, rows, WITH_SPLIT))

    assert f"a.fif (A) and {copy} (B) are the same" in cli.error(*command("x", "train", "test"))
    assert "under two subjects" in cli.error(*command("x", "", ""))
    assert "different labels" in cli.error(*command("y", "test", "test"))
    result = cli.json(*command("x", "test", "test"))
    assert result["n_windows"] == 10
    assert "counted once" in " ".join(result["notes"])


def test_too_few_subjects_and_a_missing_class_are_told_before_training(cli, tmp_path):
    rows = lab(tmp_path)
    assert "at least three subjects" in cli(*own(manifest(tmp_path, rows[:4]))).stderr
    splits = ["train", "train", "val", "val", "test"]
    cli(*own(manifest(tmp_path, [[*r, s] for r, s in zip(rows, splits, strict=False)], WITH_SPLIT)))
    dataset = stored(cli)[0]
    with pytest.raises(EegadaptError, match=r"test split .*\(S2\) has no window .* 'task'"):
        dataset.check_split()


@pytest.mark.parametrize("seed", range(8))
def test_splits_and_folds_are_stratified_and_test_everyone_once(cli, tmp_path, seed):
    cli(*own(manifest(tmp_path, lab(tmp_path, 1))))
    dataset, rng = stored(cli)[0], np.random.default_rng(seed)
    folds = int(rng.integers(2, 6))
    labels = rng.permutation(np.repeat([0, 1], rng.integers(5, 20, 2))).tolist()
    first = dataset.recordings[0]
    people = [
        first.model_copy(
            update={
                "source": first.source.model_copy(update={"subject": f"P{n}"}),
                "targets": (dataset.classes[label],),
            }
        )
        for n, label in enumerate(labels)
    ]
    dataset = dataset.model_copy(update={"recordings": tuple(people)})
    dataset.check_split()
    dataset.check_split(folds)
    subjects = dataset.subject_classes
    splits = [dataset.splitter(folds).assign(subjects, fold) for fold in range(folds)]
    tested = [who for split in splits for who in split if split[who] == "test"]
    assert sorted(tested) == sorted(subjects)
    with pytest.raises(UsageError, match="folds"):
        dataset.check_split(len(labels) + 1)


def test_caps_rates_and_units_are_pooled(cli, tmp_path):
    save(noise(0), tmp_path / "a.edf")
    save(scaled(noise(1, ["C3", "Cz", "Oz"], sfreq=512), 1e6), tmp_path / "b.fif")
    save(noise(2, seconds=1), tmp_path / "c.fif")
    rows = [["a.edf", "A", "x", ""], ["b.fif", "B", "x", "uV"], ["c.fif", "C", "x", ""]]
    result = cli.json(*own(manifest(tmp_path, rows, "path,subject,label,unit")))
    assert (result["n_caps"], len(result["channels"])) == (2, 9)
    assert "give no window: c.fif" in " ".join(result["notes"])
    _, windows = stored(cli, 256)
    assert [block.shape for block in windows] == [(10, 8, 512), (10, 3, 512)]
    assert np.array_equal(windows[0], cut(tmp_path / "a.edf", 256)[1])


def test_a_training_montage_and_channels_apply_only_to_a_recording_they_suit(cli, tmp_path):
    def egi(count):
        return noise(names=[f"E{n}" for n in range(1, count + 1)], seconds=4)

    table = manifest(tmp_path, [[save(egi(128), tmp_path / "a.fif").name, "A", "x"]])
    cli(*own(table, "--montage", "GSN-HydroCel-128", "--channels", "E1,E9,E70"))
    dataset = stored(cli)[0]
    training = dict(dataset.preprocessing)
    assert cut(egi(128), **training)[0].cap == dataset.recordings[0].cap
    other = cut(egi(64), **training)[0].cap
    assert [channel.position for channel in other.channels] == [None] * 64
    assert cut(noise(), **training)[0].cap.names == NAMES


def test_other_options_keep_the_earlier_version(cli, tmp_path):
    rows = lab(tmp_path)
    first = cli.json(*own(manifest(tmp_path, rows)))
    renamed = cli.json(*own(manifest(tmp_path, rows), "--events", "rest=a,task=b"))
    assert (renamed["classes"], renamed["cached"]) == (["a", "b"], True)
    assert "earlier version" in cli(*own(manifest(tmp_path, rows), "--band", "1,40")).stderr
    workspace = Workspace.at(cli.workspace)
    assert ensure_dataset(workspace, "LAB").preprocessing.band == (1, 40)
    assert load_dataset(workspace, "lab", first["id"]).preprocessing.band == (0.1, None)
    with pytest.raises(UsageError, match="Did you mean 'lab'"):
        ensure_dataset(workspace, "labb")


def test_edited_and_moved_recordings(cli, tmp_path):
    folder = tmp_path / "here"
    save(noise(), folder / "a.vhdr")
    command = own(manifest(folder, [["a.vhdr", "S", "x"]]))
    first = cli.json(*command)
    (folder / "a.eeg").write_bytes(np.fromfile(folder / "a.eeg", "f4")[::-1].tobytes())
    with pytest.raises(EegadaptError, match=r"a\.vhdr has changed"):
        stored(cli)
    second = cli.json(*command)
    assert (second["cached"], second["id"] == first["id"]) == (False, False)
    folder.rename(tmp_path / "there")
    stored(cli)
    with pytest.raises(EegadaptError, match="is gone"):
        stored(cli, 256)
    assert cli.json(*own(tmp_path / "there/manifest.csv")) == second | {"cached": True}
    stored(cli, 256)


def test_corrupt_files_are_all_named_and_finished_work_is_kept(cli, tmp_path):
    command = own(manifest(tmp_path, lab(tmp_path)))
    for name in ("s0rest.fif", "s1task.fif"):
        (tmp_path / name).write_bytes(b"no recording" * 99)
    message = cli.error(*command)
    assert "s0rest.fif" in message
    assert "s1task.fif" in message
    assert not list(cli.workspace.glob("datasets/*/current"))
    kept = entries(cli)
    lab(tmp_path)
    assert cli.json(*command)["n_windows"] == 60
    assert len(kept) == 4


KILLED = """
import itertools, os, sys
from eegadapt_cli.cli.app import main
from eegadapt_cli.cache import entries as cache
checksum, calls = cache._checksum, itertools.count()
cache._checksum = lambda block: checksum(block) if next(calls) < 4 else os.kill(os.getpid(), 9)
main()
"""


def test_a_killed_prepare_resumes_and_equals_a_clean_one(cli, tmp_path):
    command = own(manifest(tmp_path, lab(tmp_path, 8)))
    arguments = [sys.executable, "-c", KILLED, *map(str, command), "--workspace", cli.workspace]
    assert subprocess.run(arguments).returncode == -9
    assert not list(cli.workspace.glob("datasets/*/current"))
    kept = entries(cli)
    clean = type(cli)(tmp_path / "clean")
    assert cli.json(*command) == clean.json(*command)
    assert kept.items() <= entries(cli).items()
    assert np.array_equal(stored(cli)[1], stored(clean)[1])


def test_a_hash_from_during_the_imports_holds_only_for_an_untouched_file(
    cli, tmp_path, monkeypatch
):
    rows, hashed = lab(tmp_path), threading.Event()
    first = tmp_path / rows[0][0]

    def identify_and_replace(path, known):
        found = files.identify(path, known)
        if path == first:
            first.unlink()
            save(noise(seed=99), first)
        if path == tmp_path / rows[-1][0]:
            hashed.set()
        return found

    monkeypatch.setattr(preparing, "_HASHED_EARLY", range(1 << 28))
    monkeypatch.setattr(preparing, "identify", identify_and_replace)
    monkeypatch.setattr(preparing, "import_module", lambda name: hashed.wait(60))
    cli(*own(manifest(tmp_path, rows)))
    assert hashed.is_set()
    for each in stored(cli)[0].recordings:
        assert each.sha256 == hashlib.sha256(each.path.read_bytes()).hexdigest()


def test_a_repeat_imports_no_heavy_library(cli, tmp_path):
    command = own(manifest(tmp_path, lab(tmp_path)))
    cli(*command)
    arguments = ["-X", "importtime", "-m", "eegadapt_cli", *command, "--workspace", cli.workspace]
    imports = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    assert "already cached" in imports.stdout
    loaded = {line.split()[-1] for line in imports.stderr.splitlines()}
    assert not loaded & {"mne", "scipy", "pandas", "torch"}


def test_both_encodings_of_an_accent_are_one_subject(cli, tmp_path):
    names = ["Zo\u00e9", "Zoe\u0301"]
    rows = [[save(noise(at), tmp_path / f"{at}.fif").name, names[at], "x"] for at in range(2)]
    assert cli.json(*own(manifest(tmp_path, rows)))["n_subjects"] == 1
