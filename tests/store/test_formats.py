"""Workspaces that released versions wrote. Never regenerate one: users hold the like."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from made_lab import recording, stored

import eegadapt_cli
from eegadapt_cli.store.datasets import load_dataset
from eegadapt_cli.store.records import FORMAT
from eegadapt_cli.store.workspace import Workspace

EIGHT = ("Fp1", "Fp2", "C3", "C4", "P7", "P8", "O1", "O2")


def observed(workspace):
    """Each run's stored score, and its predictions on its own cap and on a smaller one."""
    found = {}
    for row in eegadapt_cli.evaluate(workspace=workspace):
        found[row["run"]] = [row["balanced_accuracy"]]
        for cap in ({}, {"channels": EIGHT}):
            files = [recording(7, label, seconds=6, **cap) for label in ("open", "closed")]
            rows = eegadapt_cli.predict(row["run"], files, calibration=files, workspace=workspace)
            found[row["run"]] += [each["probabilities"]["closed"] for each in rows]
    return found


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_workspace_opens_whole_and_predicts_as_it_did(cli, tmp_path, version):
    shutil.copytree(Path(__file__).with_name(f"format-{version}"), cli.workspace)
    expected = json.loads((cli.workspace / "expected.json").read_text())
    found = observed(cli.workspace)
    assert found.keys() == expected.keys()
    for run, values in expected.items():
        np.testing.assert_allclose(found[run], values, atol=1e-3)
    assert not any(row["damaged"] for row in cli.json("cache", "verify"))
    [data_id] = {run.data_id for run in stored(cli.workspace).all()}
    assert load_dataset(Workspace(cli.workspace), "lab", data_id).n_windows == 48
    assert len(cli.json("stats")["cells"]) == len(expected)
    assert "Left out" not in cli("report", "--out", tmp_path / "report.html").stderr
