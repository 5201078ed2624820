"""Bad channels, artifacts and files that are no EEG: what is found, and what is left alone."""

import json
from functools import cache
from itertools import product

import mne
import numpy as np
import pytest
from lab_files import cut, manifest, marked, noise, own, save, stored
from made_lab import recording, write_lab
from scipy import signal

import eegadapt_cli
from eegadapt_cli.backbones.description import TEN_TWENTY
from eegadapt_cli.datasets.builtin.simulation import simulate
from eegadapt_cli.preprocessing import quality
from eegadapt_cli.preprocessing.artifacts import BURST, LARGE
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.preprocessing.epochs import epochs_recording, resolve_cap
from eegadapt_cli.preprocessing.reading import examine

RATE, SECONDS = 200, 40
TIMES = np.arange(RATE * SECONDS) / RATE
EVERY_ONSET = list(range(0, SECONDS, 2))
SMALL = ("Fp1", "Fp2", "C3", "C4")


@cache
def _head(subject):
    data = simulate(TEN_TWENTY, subject).get_data()[:, : len(TIMES)]
    return data * 10e-6 / np.median(data.std(axis=1))


def eeg(subject=1, names=TEN_TWENTY, *, replace=False, **waves):
    """Simulated EEG of 10 µV, with waves in microvolts added to channels or replacing them."""
    data = _head(subject)[[TEN_TWENTY.index(name) for name in names]]
    for name, wave in waves.items():
        rows = slice(None) if name == "every" else names.index(name)
        data[rows] = (0 if replace else data[rows]) + wave * 1e-6
    return mne.io.RawArray(data, mne.create_info(list(names), RATE, "eeg"), verbose="error")


def made(kind, size, *rows, seed=0):
    wave = np.random.default_rng(seed).standard_normal((*rows, len(TIMES)))
    if kind == "1/f":
        wave = np.fft.irfft(np.fft.rfft(wave) / np.sqrt(np.maximum(np.arange(4001), 20)))
    if kind == "mains":
        wave = np.sin(2 * np.pi * 50.04 * TIMES + wave[..., :1])
    return size * wave / wave.std()


def during(start, stop):
    return (start <= TIMES) & (stop > TIMES)


def bump(at, height=2000, width=0.1):
    return height * np.exp(-0.5 * ((TIMES - at) / width) ** 2)


def peaks(rate, width):
    return np.exp(-0.5 * (((TIMES * rate) % 1 - 0.5) / rate / width) ** 2)


def faults(source, **options):
    labels = examine(source, screen=True, **options).labels
    return {label.channel.name: label.reason for label in labels if label.channel and label.reason}


def lost(raw, sfreq=200, **options):
    return sorted(set(EVERY_ONSET) - set(cut(raw, sfreq, **{"reject": "auto"} | options)[0].onsets))


def eeg_lab(folder, task=lambda subject: eeg(subject + 3)):
    rows = []
    for subject in (1, 2, 3):
        for label, raw in (("rest", eeg(subject)), ("task", task(subject))):
            rows.append([save(raw, folder / f"s{subject}{label}.fif").name, f"S{subject}", label])
    return rows


@pytest.mark.parametrize(
    ("kind", "names"),
    [*product(["white", "1/f", "mains"], [TEN_TWENTY, SMALL]), ("1/f", SMALL[2:])],
)
def test_a_noisy_electrode_is_left_out_as_one_marked_bad(kind, names):
    noisy, known = eeg(names=names, C3=made(kind, 200)), eeg(names=names)
    known.info["bads"] = ["C3"]
    (ours, windows), (theirs, expected) = cut(noisy, reject="auto"), cut(known, reject="auto")
    assert (ours.cap, ours.onsets) == (theirs.cap, EVERY_ONSET)
    np.testing.assert_array_equal(windows, expected)
    assert not cut(noisy, options={"reject": "none"})[0].cap.bad


def test_half_of_a_small_cap_may_be_noisy_or_dead():
    for size, reason in ((200, "noisy"), (0.3, "nearly flat")):
        waves = dict(zip(("C3", "C4"), made("white", size, 2), strict=True))
        assert faults(eeg(names=SMALL, replace=True, **waves)) == dict.fromkeys(waves, reason)


@pytest.mark.parametrize("kind", ["white", "1/f"])
def test_a_disconnected_electrode_of_normal_size_is_found(kind):
    assert faults(eeg(replace=True, P4=made(kind, 10))) == {"P4": "unrelated to the other channels"}


@pytest.mark.parametrize(("copy", "source"), [("F3", "C3"), ("C3", "F3")])
def test_of_a_bridged_pair_the_copy_is_left_out(copy, source):
    wave = eeg().get_data([source])[0] * 1e6 + made("white", 0.1)
    assert faults(eeg(replace=True, **{copy: wave})) == {copy: f"bridged to {source}"}


def test_a_bridge_is_one_that_mne_finds(data):
    raw = mne.io.read_raw(data / "eegmat/Subject05_1.edf", preload=True, verbose="error")
    raw.pick(range(19)).apply_function(lambda _: raw.get_data(["EEG P3"])[0], ["EEG Pz"])
    raw.apply_function(lambda x: x + np.random.default_rng(0).normal(0, 1e-7, len(x)), ["EEG Pz"])
    pairs, _ = mne.preprocessing.compute_bridged_electrodes(raw, verbose="error")
    [(name, reason)] = faults(raw).items()
    assert [{raw.ch_names[row][4:] for row in pair} for pair in pairs] == [{name, reason[11:]}]


@pytest.mark.parametrize("where", [["Fp1"], ["Fp1", "Fp2", "F3"], ["every"]])
@pytest.mark.parametrize(
    "wave",
    [
        100 * np.sin(2 * np.pi * 10.3 * TIMES),
        400 * peaks(0.7, 0.06),
        -500 * peaks(1.3, 0.012),
        (150 * np.cos(6 * np.pi * TIMES) - 300 * peaks(3, 0.012)) * during(8.4, 20.6),
        300 * np.sin(36 * np.pi * TIMES) * during(8.4, 14.6),
        400 * np.sin(2 * np.pi * 0.9 * TIMES),
        30_000 + 1000 * TIMES + 3000 * np.sin(2 * np.pi * 0.03 * TIMES),
    ],
    ids=["alpha", "blinks", "spikes", "spike-waves", "burst", "slow waves", "offset and drift"],
)
def test_large_events_and_drift_are_no_faults(wave, where):
    stream, _ = cut(eeg(**dict.fromkeys(where, wave)), reject="auto", noise_like=False)
    assert (stream.cap.bad, stream.onsets) == ((), EVERY_ONSET)


@pytest.mark.parametrize(
    ("wave", "onsets"),
    [
        (bump(11), [10]),
        (bump(11, width=0.002), [10]),
        (2000 * during(11, SECONDS), [10]),
        (made("white", 150) * during(10, 16), [10, 12, 14]),
        (made("1/f", 150) * during(10, 16), [10, 12, 14]),
        (made("mains", 200) * during(10, 16), [10, 12, 14]),
    ],
    ids=["bump", "one sample", "step", "white", "1/f", "mains"],
)
def test_only_the_windows_with_an_artifact_are_dropped(wave, onsets, monkeypatch):
    assert lost(eeg(Cz=wave)) == lost(eeg(Cz=wave), 128, band=(8, 30)) == onsets
    monkeypatch.setattr(quality, "PIECE_VALUES", 1)
    assert lost(eeg(Cz=wave)) == onsets


def test_a_channel_that_is_noisy_for_most_of_the_time_is_bad():
    raw = eeg(Cz=made("white", 200) * during(10, 40))
    assert (faults(raw), lost(raw)) == ({"Cz": "noisy"}, [])
    half = eeg(Cz=made("1/f", 150) * during(0, 20))
    assert (faults(half), lost(half)) == ({}, EVERY_ONSET[:10])


def test_a_given_threshold_drops_what_mne_drops():
    raw = eeg(O1=sum(bump(at, 60 * at) for at in range(1, 20, 2)))
    epochs = mne.make_fixed_length_epochs(raw, 2, verbose="error")
    epochs.drop_bad({"eeg": 490e-6}, verbose="error")
    assert 10 < len(epochs) < 20
    assert cut(raw, reject=490)[0].onsets == (epochs.events[:, 0] / RATE).tolist()


def test_steady_mains_is_no_artifact_and_a_larger_recording_has_a_higher_threshold():
    assert lost(eeg(every=made("mains", 700))) == []
    larger = eeg(Cz=bump(11, 1000) + bump(21, 180)).apply_function(lambda x: 10 * x)
    assert (lost(larger), lost(larger, reject=1500)) == ([10], [10, 20])


@pytest.mark.parametrize("sfreq", [32, 100, 2048])
def test_any_rate_is_screened(sfreq):
    def resampled(raw):
        data = signal.resample_poly(raw.get_data(), sfreq, RATE, axis=1)
        return mne.io.RawArray(data, mne.create_info(raw.ch_names, sfreq, "eeg"), verbose="error")

    assert (faults(resampled(eeg())), lost(resampled(eeg(Cz=bump(11))))) == ({}, [10])
    assert list(faults(resampled(eeg(C3=made("1/f", 200))))) == ["C3"]


def test_epochs_lose_a_noisy_channel_but_no_window():
    raw = eeg(C3=made("white", 200), Cz=bump(11))
    data = raw.get_data().reshape(19, 50, -1).swapaxes(0, 1)
    data += np.random.default_rng(0).normal(0, 5e-3, (50, 19, 1))  # each has its own offset
    steps = Preprocessing(window=0.8, reject="auto", noise_like=False)
    windows, log = epochs_recording(data, raw.info, steps, 200, name="X")
    assert (len(windows.onsets), log.left_out) == (50, {"C3": "noisy"})
    assert resolve_cap(data * 1e6, raw.info, None)[0] == windows.cap
    assert not epochs_recording(data, raw.info, steps, 200, name="X", screen=False)[0].cap.bad
    hiss = np.random.default_rng(0).normal(0, 1e-5, data.shape)
    assert epochs_recording(hiss, raw.info, steps, 200, name="X")[1].looks_like == "white noise"
    epochs = mne.EpochsArray(data, raw.info, verbose="error")
    assert len(cut(epochs, window=0.8, reject="auto")[0].onsets) == 49


@pytest.mark.parametrize(
    ("wave", "names", "kind"),
    [
        (made("white", 10, 19), TEN_TWENTY, "white noise"),
        (made("white", 10), ("Cz",), "white noise"),
        (made("1/f", 10, 19), TEN_TWENTY, "independent noise in each channel"),
        (made("mains", 50, 19), TEN_TWENTY, "mains hum"),
        (made("1/f", 10), TEN_TWENTY, "one signal in all channels"),
    ],
)
def test_what_is_no_eeg_is_refused_only_after_training_on_eeg(wave, names, kind, caplog):
    raw = eeg(names=names, replace=True, every=wave)
    with pytest.raises(eegadapt_cli.EegadaptError, match=f"looks like {kind}.*--reject none"):
        cut(raw, noise_like=False)
    cut(raw, noise_like=False, options={"reject": "none"})
    cut(raw, noise_like=True)
    assert not caplog.text
    assert cut(raw)[0].looks_like == kind
    assert "is no EEG" in caplog.text


def test_a_model_that_kept_artifacts_keeps_and_counts_them(caplog):
    raw = eeg(Cz=bump(11))
    assert lost(raw, options={"reject": "none"}) == lost(raw, options={"reject": 5000}) == []
    assert not caplog.text
    assert lost(raw, reject=None) == []
    assert "an artifact in 1 of 20 windows" in caplog.text
    assert lost(raw, reject=None, options={"reject": "auto"}) == [10]
    with pytest.raises(eegadapt_cli.EegadaptError, match="--reject none"):
        cut(raw, reject=5)


def test_prepare_screens_and_reject_none_does_not(cli, tmp_path):
    def task(subject):
        waves = {"C3": made("white", 200), "Cz": bump(11)} if subject == 1 else {}
        return eeg(subject + 3, **waves, O1=made("white", 200) * during(20, 22) * (subject == 2))

    command = own(manifest(tmp_path, eeg_lab(tmp_path, task)))
    screened = cli.json(*command)
    assert (screened["left_out"], screened["dropped"]) == ({"C3": "noisy"}, {LARGE: 1, BURST: 1})
    assert cli.json(*command) == screened | {"cached": True}
    dataset, windows = stored(cli, 128)
    assert (sum(map(len, windows)), dataset.preprocessing.noise_like) == (118, False)
    plain = cli.json(*command, "--reject", "None")
    assert (plain["left_out"], plain["n_windows"]) == ({}, 120)
    assert sum(map(len, stored(cli, 256)[1])) == 120
    assert cli.json(*command, "--reject", 3000)["dropped"] == {BURST: 1}
    for wrong in ("0", "-5", "150e-6", "nan", "lots"):
        assert "microvolts" in cli.error(*command, "--reject", wrong, code=2)


def test_reject_none_finds_the_dataset_and_windows_of_before_screening(cli, tmp_path):
    command = own(manifest(tmp_path, eeg_lab(tmp_path)))
    first = cli.json(*command, "--reject", "none")
    path = cli.workspace / f"datasets/lab/{first['id']}.json"
    record = json.loads(path.read_text())
    del record["preprocessing"]["reject"], record["preprocessing"]["noise_like"]
    path.write_text(json.dumps(record))
    assert "--reject none" in cli(*command).stderr
    assert cli.json(*command, "--reject", "none") == first | {"cached": True}


def test_prepare_refuses_noise_among_eeg_and_takes_generated_data(cli, tmp_path):
    rows = [*eeg_lab(tmp_path), [save(noise(), tmp_path / "hiss.fif").name, "S4", "rest"]]
    command = own(manifest(tmp_path, rows))
    assert "hiss.fif looks like white noise" in cli.error(*command)
    assert cli.json(*command, "--reject", "none")["n_recordings"] == 7
    generated = cli.json(*own(write_lab(tmp_path / "made")))
    assert (generated["left_out"], generated["dropped"]) == ({}, {})
    assert "8 of 8 recordings look like white noise" in generated["notes"][0]
    assert stored(cli)[0].preprocessing.noise_like


@pytest.mark.parametrize("at", [("O",), ("O", "P", "C", "F")])
def test_a_sine_on_white_noise_is_no_fault(at):
    assert not faults(recording(0, "closed", at=at))


def test_rejection_does_not_empty_a_class_unnoticed(cli, tmp_path):
    def command(count):
        wave = sum(bump(2 * index + 1) for index in range(count))
        events = [(onset, 0, "AB"[onset < 20]) for onset in EVERY_ONSET]
        files = [save(marked(eeg(n, Cz=wave), *events), tmp_path / f"{n}.fif") for n in (1, 2, 3)]
        rows = [[file.name, file.stem] for file in files]
        return own(manifest(tmp_path, rows, "path,subject"), "--events", "A=calm,B=jolt")

    assert "9 of the 30 windows of the class 'jolt' (30%)" in cli.json(*command(3))["notes"][-1]
    for count in (6, 10):
        message = " ".join(cli.error(*command(count)).split())
        assert "class 'jolt'" in message
        assert "--reject none" in message


def test_a_channel_that_one_class_loses_is_told(cli, tmp_path):
    rows = eeg_lab(tmp_path, lambda n: eeg(n + 3, C3=made("white", 200, seed=n)))
    assert (
        "'task', and few others, lose C3" in cli.json(*own(manifest(tmp_path, rows)))["notes"][-1]
    )


def test_inspect_shows_what_screening_finds(cli, tmp_path):
    path = save(eeg(C3=made("white", 200), Cz=bump(11)), tmp_path / "one.fif")
    report = cli.json("inspect", path)
    assert (report["looks_like"], report["bad_channels"]) == ("EEG", {"C3": "noisy"})
    assert (report["artifacts"]["dropped"], report["artifacts"]["share"]) == ({LARGE: 1}, 0.05)
    text = cli("inspect", path).stdout
    assert "C3 (noisy)" in text
    assert "5.0% of 20 windows" in text
    assert not cli.json("inspect", path, "--reject", "none")["bad_channels"]
    assert "looks like white noise" in cli("inspect", save(noise(), tmp_path / "hiss.fif")).stdout


def test_embed_drops_artifacts_and_only_tells_of_noise(caplog):
    def onsets(raw, **options):
        return eegadapt_cli.embed(raw, model="tangent", window=2, **options)["onset"].tolist()

    assert len(onsets(eeg(Cz=bump(11)))) == 19
    assert onsets(eeg(Cz=bump(11)), reject="none") == EVERY_ONSET
    assert len(onsets(noise())) == 10
    assert "is no EEG" in caplog.text


@pytest.mark.parametrize(
    ("pattern", "unit"),
    [("eegmat/*_2.edf", None), ("eegmmidb/*/*R04.edf", None), ("ssvep-exo/*/*_raw.fif", "mV")],
)
def test_real_recordings_lose_little(data, pattern, unit):
    bad = channels = kept = windows = 0
    for path in data.glob(pattern):
        stream, _ = cut(path, 64, window=4, unit=unit, reject="auto", noise_like=False)
        plain, _ = cut(path, 64, window=4, unit=unit, options={"reject": "none"})
        bad, channels = bad + len(stream.cap.bad), channels + len(plain.cap.names)
        kept, windows = kept + len(stream.onsets), windows + len(plain.onsets)
    assert bad < 0.02 * channels
    assert kept > 0.95 * windows
