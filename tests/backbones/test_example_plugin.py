"""The package in examples/plugin, found through its entry points as after an installation."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np

PLUGIN = Path(__file__).parents[2] / "examples" / "plugin"


def test_a_model_and_an_adapter_from_another_package_train(tmp_path):
    project = tomllib.loads((PLUGIN / "pyproject.toml").read_text())["project"]
    installed = tmp_path / "eegadapt_example-0.1.0.dist-info"
    installed.mkdir()
    (installed / "METADATA").write_text(f"Name: {project['name']}\nVersion: 0.1.0\n")
    (installed / "entry_points.txt").write_text(
        "".join(
            f"[{group}]\n{name} = {value}\n"
            for group, points in project["entry-points"].items()
            for name, value in points.items()
        )
    )
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(PLUGIN)])}

    def eegadapt(line):
        command = [sys.executable, "-m", "eegadapt_cli", *line.split(), "--workspace", "workspace"]
        return subprocess.run(
            command, env=env, cwd=tmp_path, stdout=subprocess.PIPE, check=True
        ).stdout

    cell = "--dataset simulated --model bandpower --adapter nearest"
    (run,) = json.loads(
        eegadapt(f"train {cell} --regime probe --weights random --seeds 1 --epochs 2 --format json")
    )
    assert (run["model"], run["adapter"], run["status"]) == ("bandpower", "nearest", "done")
    eegadapt(f"adapt {cell} --reference recorded --out matrix.npz")
    matrix = np.load(tmp_path / "matrix.npz")["matrix"]
    assert np.isin(matrix, [0, 1]).all() and (matrix.sum(-1) == 1).all()
