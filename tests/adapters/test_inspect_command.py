import mne
import numpy as np
import pytest
from made_caps import BANANA, CENTRAL, EIGHT, bipolar, cap_of, numbered, windows_of


def recording(folder, cap, extra=(), bads=(), scale=1.0):
    samples = np.hstack(windows_of(cap))
    samples = scale * np.vstack([samples, *(samples[:1] for _ in extra)])
    raw = mne.io.RawArray(samples, mne.create_info([*cap.names, *extra], 200, "eeg"), verbose=False)
    raw.info["bads"] = list(bads)
    raw.set_annotations(mne.Annotations([1, 2, 3], 0, ["[red]go", "[red]go", "stop"]))
    raw.save(folder / "$one_raw.fif", verbose=False)
    return folder / "$one_raw.fif"


def test_a_real_recording_resolves(cli, data):
    report = cli.json("inspect", data / "eegmat" / "Subject00_1.edf")
    labels = {row["label"]: row for row in report["labels"]}
    assert labels["EEG T3"]["channel"] == "T7"
    assert [label for label, row in labels.items() if row["reason"]] == ["EEG A2-A1", "ECG ECG"]
    assert (report["sfreq"], report["duration"]) == (500, 62)
    assert 5 < report["amplitude_uv"] < 20
    models = {row["model"]: row for row in report["models"]}
    assert models["neurogpt"]["interpolated"] == ["FT9", "FT10", "Oz"]
    assert (models["bendr"]["native"], models["cbramod"]["native"]) == (None, 19)


def test_targets_are_classed_and_far_ones_are_less_certain(cli, tmp_path):
    path = recording(tmp_path, cap_of(CENTRAL), extra=["ECG"], bads=["Cz"])
    report = cli.json("inspect", path, "--model", "cbramod")
    targets = {row["name"]: row for row in report["targets"]}
    statuses = [targets[name]["status"] for name in ("C3", "Cz", "Fp1")]
    assert statuses == ["measured", "interpolated", "far"]
    assert 0 == targets["C3"]["error_uv"] < targets["Cz"]["error_uv"] < targets["Fp1"]["error_uv"]
    assert report["events"] == {"[red]go": 2, "stop": 1}
    result = cli("inspect", path)
    assert "[red]go ×2" in result.stdout
    assert "marked bad" in result.stdout
    assert not result.stderr
    assert not cli.workspace.exists()


@pytest.mark.parametrize(
    ("cap", "name", "start"),
    [(cap_of(EIGHT), "cap.png", b"\x89PNG"), (bipolar(BANANA), "cap.PDF", b"%PDF")],
)
def test_the_plot_is_written(cli, tmp_path, cap, name, start):
    cli("inspect", recording(tmp_path, cap, bads=cap.names[:1]), "--plot", tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_separate_chains_leave_measured_electrodes_uncertain(cli, tmp_path):
    report = cli.json("inspect", recording(tmp_path, bipolar(BANANA)), "--model", "bendr")
    assert all(row["status"] == "measured" and row["error_uv"] > 0 for row in report["targets"])
    assert "3 separate chains" in " ".join(report["notes"])


def test_without_positions_it_says_what_still_works(cli, tmp_path):
    path = recording(tmp_path, numbered(8))
    assert cli.json("inspect", path, "--model", "luna")["models"][0]["adapters"] == ["conv1d"]
    assert "--montage" in cli("inspect", path).stdout
    assert "--montage" in cli.error("inspect", path, "--plot", tmp_path / "cap.png")
    assert ".png" in cli.error("inspect", path, "--plot", tmp_path / "cap.doc", code=2)


def test_a_wrong_unit_is_shown_and_gives_no_expected_errors(cli, tmp_path):
    path = recording(tmp_path, cap_of(EIGHT), scale=1e6)
    report = cli.json("inspect", path)
    assert "--unit" in report["problems"][0]
    assert not any(row["error_uv"] for row in report["targets"])
    assert not cli.json("inspect", path, "--unit", "uV")["problems"]
