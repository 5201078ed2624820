"""Processed copies of a recording, and recordings that only have something in common."""

import os
import shutil
from itertools import combinations

import mne
import numpy as np
import pytest
from lab_files import NAMES, manifest, marked, noise, own, save, stored
from made_lab import recording
from scipy import signal

import eegadapt_cli
from eegadapt_cli.cache.entries import Cache
from eegadapt_cli.datasets.copies import copies
from eegadapt_cli.datasets.overlaps import piles, search
from eegadapt_cli.datasets.overlaps.derivations import SHARED, choose_derivations
from eegadapt_cli.preprocessing.reading import open_recording
from eegadapt_cli.preprocessing.trace import Tracer, spool

WITH_SPLIT = "path,subject,label,split"
TIMES = np.arange(30 * 200) / 200


@pytest.fixture(autouse=True)
def quiet():
    with mne.use_log_level("error"):
        yield


def original(seed=0):
    return noise(seed, seconds=30)


def changed(raw, function):
    return mne.io.RawArray(function(raw.get_data()), raw.info)


def causal(raw):
    return raw.filter(8, 30, method="iir", phase="forward")


def everything(raw):
    raw = causal(raw.set_eeg_reference()).resample(512).crop(7.313, 22).resample(128)
    return raw.pick(["P8", "C3", "Fp2"])


def bipolar(raw):
    info = mne.create_info(["C3-Fp1", "Cz-C4", "P7-O1"], 200, "eeg")
    data = raw.get_data(["C3", "Cz", "P7"]) - raw.get_data(["Fp1", "C4", "O1"])
    return mne.io.RawArray(data, info)


def with_noisy_channel(raw):
    return raw.apply_function(lambda row: row + noise(9, seconds=30).get_data()[0], "Cz")


KINDS = {
    "average reference": lambda raw: raw.set_eeg_reference(),
    "one reference": lambda raw: raw.set_eeg_reference(["Cz"]),
    "linked reference": lambda raw: raw.set_eeg_reference(["P7", "P8"]),
    "bipolar": bipolar,
    "cropped": lambda raw: raw.crop(11.115, 21.2),
    "FIR": lambda raw: raw.filter(1, 40).notch_filter(50),
    "causal IIR": causal,
    "resampled": lambda raw: raw.resample(128),
    "two channels": lambda raw: raw.set_eeg_reference().pick(["O1", "C4"]),
    "one channel": lambda raw: raw.pick(["P7"]),
    "noisy channel": lambda raw: with_noisy_channel(raw).crop(1),
    "everything": everything,
}


def pair(folder, copy, second=("B", "x", "test"), first=("A", "x", "train"), name="b.fif"):
    save(original(), folder / "a.fif")
    save(copy, folder / name)
    table = manifest(folder, [["a.fif", *first], [name, *second]], WITH_SPLIT)
    return own(table, "--reject", "none")  # filtered noise passes for EEG, unlike its original


@pytest.mark.parametrize("kind", KINDS)
def test_a_processed_copy_in_another_split_is_refused(cli, tmp_path, kind):
    message = cli.error(*pair(tmp_path, KINDS[kind](original())))
    assert "a.fif (A) and b.fif (B) hold the same signal" in message
    assert "in the splits train and test. Remove one of them." in message


def test_the_refusal_gives_the_overlap_also_from_the_cache(cli, tmp_path, monkeypatch):
    command = pair(tmp_path, original().crop(12), ("B", "x", ""), ("A", "x", ""), "b.edf")
    message = cli.error(*command)
    assert "(12 to 30 s of the first is 0 to 18 s of the second), under two subjects" in message
    monkeypatch.delattr(search, "find_overlaps")
    assert cli.error(*command) == message


def test_every_copy_is_named_at_once(cli, tmp_path):
    rows = []
    for seed in range(2):
        rows.append([save(original(seed), tmp_path / f"a{seed}.fif").name, f"A{seed}", "x"])
        rows.append([save(causal(original(seed)), tmp_path / f"b{seed}.fif").name, f"B{seed}", "x"])
    message = cli.error(*own(manifest(tmp_path, rows)))
    assert all(part in message for part in ("2 pairs", "b0.fif (B0)", "b1.fif (B1)"))


def test_a_real_recording_under_another_reference_is_refused(cli, data, tmp_path):
    files = sorted((data / "eegmat").glob("*.edf"))[:6]
    raw = mne.io.read_raw(files[2], preload=True).drop_channels(["EEG A2-A1", "ECG ECG"])
    files.append(save(raw.set_eeg_reference(), tmp_path / "copy.fif"))
    rows = [[file, f"S{index}", "x"] for index, file in enumerate(files)]
    assert f"{files[2].name} (S2) and copy.fif (S6)" in cli.error(*own(manifest(tmp_path, rows)))


@pytest.mark.parametrize("subject", ["A", "B"])
def test_within_a_split_the_fuller_recording_counts(cli, tmp_path, subject):
    def command(label):
        return pair(tmp_path, everything(original()), ("A", label, "test"), (subject, "x", "test"))

    assert "with different labels" in cli.error(*command("y"))
    assert "counted once, without b.fif" in " ".join(cli.json(*command("x"))["notes"])
    dataset = stored(cli)[0]
    assert [each.name for each in dataset.recordings] == ["a.fif"]
    assert dataset.same_person == ((("A", "B"),) if subject == "B" else ())


def test_a_crop_with_some_of_the_events_is_counted_once(cli, tmp_path):
    raw = marked(original(), *[(1 + 3 * n, 0, "left" if n < 6 else "right") for n in range(9)])
    save(raw, tmp_path / "a.fif")
    save(raw.crop(3.5, 18.5), tmp_path / "b.fif")
    table = manifest(tmp_path, [["a.fif", "A"], ["b.fif", "A"]], "path,subject")
    assert cli.json(*own(table))["n_windows"] == 9


def parts(folder, end, begin, subject):
    save(original().crop(0, end, include_tmax=False), folder / "a.fif")
    save(original().crop(begin), folder / "b.fif")
    return own(manifest(folder, [["a.fif", "A", "x"], ["b.fif", subject, "x"]]))


def test_crops_of_one_person_that_overlap_in_part_are_told(cli, tmp_path):
    summary = cli.json(*parts(tmp_path, 20, 10, "A"))
    assert summary["n_windows"] == 20
    assert "so 5 windows count twice" in " ".join(summary["notes"])


def test_crops_that_do_not_overlap_are_no_copies(cli, tmp_path):
    summary = cli.json(*parts(tmp_path, 16, 16, "B"))
    assert summary["n_windows"] == 15
    assert "same signal" not in " ".join(summary["notes"])


def test_recordings_too_short_to_check_are_told(cli, tmp_path):
    summary = cli.json(*pair(tmp_path, noise(1, seconds=4)))
    assert "may go unnoticed: b.fif." in " ".join(summary["notes"])


def waves():
    rng = np.random.default_rng(5)
    pattern = rng.standard_normal((len(NAMES), 1))
    spikes = signal.lfilter(np.hanning(9), 1, rng.random(len(TIMES)) < 0.02)
    flicker = rng.choice([13, 17, 21], 6)[(TIMES // 5).astype(int)]
    return {
        "mains": pattern * np.sin(2 * np.pi * 50 * TIMES),
        "SSVEP": pattern * np.sin(2 * np.pi * flicker * TIMES),
        "ERP": pattern * spikes,
        "square wave": pattern * signal.square(2 * np.pi * TIMES),
        "noise from one source": pattern * rng.standard_normal(len(TIMES)),
        "a loop in each channel": np.tile(rng.standard_normal((len(NAMES), 400)), 15),
    }


@pytest.mark.parametrize("wave", waves())
def test_a_wave_in_common_makes_no_copy(cli, tmp_path, wave):
    rows = []
    for seed in range(3):
        raw = changed(original(seed), lambda data: data + 2e-4 * waves()[wave])
        rows.append([save(raw, tmp_path / f"{seed}.fif").name, f"S{seed}", "x"])
    assert cli.json(*own(manifest(tmp_path, rows), "--reject", "none"))["n_windows"] == 45


@pytest.mark.parametrize("value", [0, 3e-3, np.nan])
def test_dead_stretches_neither_make_nor_hide_a_copy(cli, tmp_path, value):
    def dead(raw):
        return changed(raw, lambda data: np.where(TIMES % 10 > 7, value, data))

    rows = [[save(dead(original(n)), tmp_path / f"{n}.fif").name, f"S{n}", "x"] for n in range(2)]
    assert cli.json(*own(manifest(tmp_path, rows)))["n_subjects"] == 2
    save(causal(original(0)), tmp_path / "1.fif")
    assert "same signal" in cli.error(*own(manifest(tmp_path, rows)))


def traced(cache, key, raw, reads=()):
    recording = open_recording(raw)
    with spool() as file:
        tracer = Tracer.of(recording, file)
        for start, stop in reads:
            np.testing.assert_array_equal(tracer.read(start, stop), recording.read(start, stop))
        return tracer.store(cache, key, recording.cap.names)


def test_a_trace_is_the_same_however_the_recording_was_read(tmp_path):
    cache, reads = Cache(tmp_path, "traces"), [(503, 1200), (900, 2001), (0, 40), (4000, 4010)]
    alone, tapped = traced(cache, "a", original()), traced(cache, "b", original(), reads)
    np.testing.assert_allclose(tapped.entry.read(), alone.entry.read(), atol=0.02)


def test_the_search_finds_the_same_on_disk_and_far_into_a_long_recording(tmp_path, monkeypatch):
    monkeypatch.setattr("eegadapt_cli.cache.entries.CHUNK_BYTES", 50_000)
    cache, long = Cache(tmp_path, "traces"), noise(seconds=700, sfreq=100)
    raws = [long, original(1), long.copy().crop(590, 620), causal(original(1))]
    traces = [traced(cache, str(index), raw) for index, raw in enumerate(raws)]
    found = search.find_overlaps(traces)
    np.testing.assert_allclose(found, [(0, 2, 590, 620, -590), (1, 3, 0, 30, 0)], atol=0.2)
    monkeypatch.setattr(piles, "HELD", 100)
    assert search.find_overlaps(traces) == found


def test_signals_are_compared_only_where_landmarks_agree(tmp_path, monkeypatch):
    cache, compared = Cache(tmp_path, "traces"), []
    monkeypatch.setattr(search, "shared_signal", lambda *where: compared.append(where) or 1)
    raws = [*map(original, range(60)), causal(original(7))]
    found = search.find_overlaps([traced(cache, str(n), raw) for n, raw in enumerate(raws)])
    assert [overlap[:2] for overlap in found] == [(7, 60)] and len(compared) == 1


def test_any_two_caps_get_derivations_in_common():
    rng, names = np.random.default_rng(0), [f"E{n}" for n in range(20)]
    caps = [tuple(rng.permutation(names)[: rng.integers(1, 21)].tolist()) for _ in range(40)]
    chosen = choose_derivations(caps)
    for a, b in combinations(caps, 2):
        both = len(set(a) & set(b))
        assert len(set(chosen[a]) & set(chosen[b])) >= min(SHARED, both * (both + 1) // 2)
    assert len(choose_derivations([tuple(names)] * 2)[tuple(names)]) == SHARED


def test_equal_sketches_are_found_as_by_comparing_all_pairs():
    rng = np.random.default_rng(0)
    points = rng.standard_normal((150, 96))
    points = np.vstack([points, points + rng.normal(0, 0.013, points.shape)])
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    points = np.vstack([points, np.zeros((2, 96))]).astype(np.float32)
    expected = np.argwhere(np.triu(points @ points.T > 0.9999, 1)).tolist()
    assert 100 < len(expected) < 150
    assert copies(list(map(str, range(302))), points) == list(map(tuple, expected))


@pytest.fixture
def leaky(cli, tmp_path):
    """A run on `lab`, and `other`, whose test subject q2 has a copy of a training recording."""
    for name, seed in (("lab", 0), ("other", 20)):
        rows = []
        for person, split in enumerate(["train", "val", "test", "test"]):
            for index, label in enumerate("xy"):
                raw = original(seed + 2 * person + index)
                if (name, person, label) == ("other", 2, "x"):
                    raw = causal(original(1).set_eeg_reference()).crop(3.3)
                file = save(raw, tmp_path / name / f"{name}{person}{label}.fif")
                rows.append([file.name, f"{'q' if seed else 'p'}{person}", label, split])
        table = manifest(tmp_path / name, rows, WITH_SPLIT)
        cli("prepare", name, "--manifest", table, "--window", 2)
    cli.train("--dataset lab --model tangent")
    return cli


@pytest.mark.parametrize("source", ["traces", "files", "windows", "nothing"])
def test_eval_on_leaves_out_a_person_with_a_copy(leaky, tmp_path, source):
    if source != "traces":
        leaky("cache", "prune", "--kind", "traces")
    if source in ("files", "nothing"):
        leaky("cache", "prune", "--kind", "windows")
    if source in ("windows", "nothing"):
        shutil.rmtree(tmp_path / "lab")
    told = " ".join(leaky("eval", "--dataset", "lab", "--on", "other").stderr.split())
    assert ("trained or validated on them: q2." in told) == (source != "nothing")
    assert ("Could not check" in told and "lab0x.fif" in told) == (source == "nothing")


def test_eval_on_checks_a_read_only_workspace(leaky, monkeypatch):
    leaky("cache", "prune", "--kind", "traces")
    monkeypatch.setattr("os.access", lambda path, mode, **options: mode != os.W_OK)
    assert "on them: q2." in leaky("eval", "--dataset", "lab", "--on", "other").stderr
    assert not list(leaky.workspace.glob("cache/traces/*"))


@pytest.mark.parametrize(
    ("second", "outcome"),
    [("ba", "different labels"), ("abab", 4), ("-bab", 5), ("--ab", 4)],
)
def test_one_signal_with_other_events_loses_no_window_and_keeps_no_contradiction(
    cli, second, outcome
):
    def with_events(labels):
        events = [(2 * at, 2, label) for at, label in enumerate(labels) if label != "-"]
        return recording(0, "open").set_annotations(mne.Annotations(*zip(*events, strict=True)))

    def prepared():
        raws = [with_events("ab"), with_events(second)]
        return eegadapt_cli.prepare(
            "lab", raws, subjects=["p", "p"], window=2, workspace=cli.workspace
        )

    if isinstance(outcome, str):
        with pytest.raises(eegadapt_cli.EegadaptError, match=outcome):
            prepared()
    else:
        assert prepared()["n_windows"] == outcome
