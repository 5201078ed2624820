import mne
import numpy as np
import pytest
from made_caps import EIGHT, FULL, cap_of, matrix_of, relative_error, windows_of

from eegadapt_cli.backbones.description import TEN_TWENTY
from eegadapt_cli.montage.standard import template


def prepare(cli, folder, caps, shift=None):
    """A dataset with two recordings for each subject, who wears the cap at their index."""
    folder.mkdir()
    rows = ["path,subject,label,split"]
    for subject, (cap, split) in enumerate(zip(caps, ("train", "val", "test"), strict=True)):
        for seed, label in enumerate(("rest", "task")):
            samples = np.hstack(windows_of(cap, 2 * subject + seed))
            raw = mne.io.RawArray(samples, mne.create_info(cap.names, 200, "eeg"), verbose=False)
            if shift is not None:
                places = {name: np.add(template()[name], shift) for name in cap.names}
                raw.set_montage(mne.channels.make_dig_montage(places, coord_frame="head"))
            raw.save(folder / f"{subject}{label}_raw.fif", verbose=False)
            rows.append(f"{subject}{label}_raw.fif,s{subject},{label},{split}")
    (folder / "manifest.csv").write_text("\n".join(rows))
    cli("prepare", folder.name, "--manifest", folder / "manifest.csv", "--window", 1)


def saved(cli, path, *args):
    cli("adapt", *args, "--out", path)
    with np.load(path, allow_pickle=False) as arrays:
        return dict(arrays)


def test_one_cap_gives_one_matrix(cli, tmp_path):
    prepare(cli, tmp_path / "lab", [cap_of(EIGHT)] * 3)
    arrays = saved(cli, tmp_path / "m.npz", "--dataset", "lab", "--adapter", "SSI")
    assert set(arrays) == {"matrix", "source", "target"}
    assert tuple(arrays["source"]) == cap_of(EIGHT).names
    assert tuple(arrays["target"]) == TEN_TWENTY
    np.testing.assert_allclose(arrays["matrix"], matrix_of("ssi", cap_of(EIGHT), model=None))
    assert cli.json("adapt", "--dataset", "lab", "--adapter", "omneeg")["shape"] == [25, 8]
    result = cli.json("adapt", "--dataset", "lab", "--adapter", "omneeg", "--model", "Neuro-GPT")
    assert result["shape"] == [22, 8]
    assert sorted(result["caps"][0]["measured"]) == sorted(EIGHT.split())


def test_pooled_caps_share_one_list_of_sources(cli, tmp_path):
    prepare(cli, tmp_path / "lab", [cap_of(EIGHT), cap_of(FULL), cap_of(EIGHT)])
    arrays = saved(cli, tmp_path / "m.npz", "--dataset", "lab", "--adapter", "ssi")
    assert arrays["groups"].tolist() == ["cap 1", "cap 2"]
    groups = dict(zip(arrays["recordings"], arrays["recording_group"], strict=True))
    small = arrays["matrix"][groups["2rest_raw.fif"]]
    expected = matrix_of("ssi", cap_of(EIGHT), model=None) @ windows_of(cap_of(EIGHT))
    assert relative_error(small @ windows_of(cap_of(FULL)), expected) < 1e-9
    assert "needs one cap" in cli.error("adapt", "--dataset", "lab", "--adapter", "native", code=2)


def test_matrices_per_person_are_built_once(cli, tmp_path):
    prepare(cli, tmp_path / "lab", [cap_of(EIGHT)] * 3)
    args = (tmp_path / "m.npz", "--dataset", "lab", "--adapter", "kriging+riemannian")
    first = saved(cli, *args)
    assert first["matrix"].shape == (3, 19, 8)
    assert first["groups"].tolist() == ["s0", "s1", "s2"]
    entries = cli.workspace / "cache" / "matrices"
    written = {path: path.stat().st_mtime_ns for path in entries.rglob("*")}
    assert (saved(cli, *args)["matrix"] == first["matrix"]).all()
    assert written == {path: path.stat().st_mtime_ns for path in entries.rglob("*")}
    assert len(list(entries.iterdir())) == 3


def test_positions_shifted_together_give_the_same_matrix(cli, tmp_path):
    cap = cap_of("AF3 F7 F3 FC5 T7 P7 O1 O2 P8 T8 FC6 F4 F8 AF4 Cz")
    found = []
    for name, shift in (("here", (0, 0, 0.04)), ("there", (0.01, -0.02, 0.06))):
        prepare(cli, tmp_path / name, [cap] * 3, shift)
        args = ("--dataset", name, "--adapter", "ssi", "--reference", "recorded")
        found.append(saved(cli, tmp_path / "m.npz", *args)["matrix"])
    np.testing.assert_allclose(*found, atol=2e-3)
    np.testing.assert_allclose(found[0].sum(axis=1), 1)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("--adapter", "riemanian"), "Did you mean 'riemannian'"),
        (("--adapter", "ssi", "--reference", "mastoid"), "average, recorded"),
        (("--adapter", "ssi", "--out", "m.mat"), ".npz"),
    ],
)
def test_wrong_usage_is_named(cli, args, message):
    assert message in cli.error("adapt", "--dataset", "lab", *args, code=2)
