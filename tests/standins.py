"""Stand-in checkpoints and fixtures for tests. `checkpoints/README.md` describes them."""

from pathlib import Path
from runpy import run_path

import numpy as np

FOLDER = Path(__file__).with_name("checkpoints")
_script = run_path(str(FOLDER / "standin.py"))
make_tensor = _script["make_tensor"]


def write_standin(model, folder, seed=0):
    """Write a file with the layout of a model's released one, and return its path."""
    return _script["write"](model, Path(folder, model), seed, encoder_only=True)


def fixture(model):
    return dict(np.load(FOLDER / f"{model}.npz"))


def relative_error(found, expected):
    found, expected = (
        np.asarray(a.detach() if hasattr(a, "detach") else a) for a in (found, expected)
    )
    assert found.shape == expected.shape
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)
