"""`tangent` predicts without torch, and as its torch layer would."""

import subprocess
import sys

import numpy as np
from made_lab import recording

import eegadapt_cli

SCRIPT = """
import sys
import eegadapt_cli

workspace, recording, file = sys.argv[1:]
eegadapt_cli.export("tangent", file, spares=False, workspace=workspace)
for model in ("tangent", file):
    assert len(eegadapt_cli.predict(model, recording, workspace=workspace)) == 6
lacking = eegadapt_cli.predict("tangent", recording, channels="O1,O2,Pz,Cz", workspace=workspace)
assert len(lacking) == 6
assert "torch" not in sys.modules
"""


def test_it_predicts_without_torch(ready, lab, tmp_path):
    import torch

    from eegadapt_cli.backbones.scaling import build_scaling

    ready.train("--model tangent")
    file = tmp_path / "model.safetensors"
    given = [ready.workspace, lab.with_name("p3_open_raw.fif"), file]
    subprocess.run([sys.executable, "-c", SCRIPT, *given], check=True)
    model = eegadapt_cli.load_model(file)
    layer = build_scaling(model.config.scaling, 19)
    layer.load_state_dict({"whitening": torch.tensor(model.state["scaling.whitening"])})
    expected = layer(torch.tensor(model.config.example_window()).float())
    np.testing.assert_array_equal(model.example(), expected)
    assert model.embed(recording(9, "open")).shape == (6, 190)
