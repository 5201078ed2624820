"""The weights that runs start from, copied into the workspace once.

With that copy a run outlives the hub's cache and the user's file, and the `random` control is one
recorded draw whatever torch's generator does in later versions.
"""

from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from eegadapt_cli.backbones.hub import checkpoint_path
from eegadapt_cli.backbones.loading import random_state, read_checkpoint
from eegadapt_cli.errors import EegadaptError
from eegadapt_cli.identity import file_digest, tensor_digest
from eegadapt_cli.progress import notice
from eegadapt_cli.atomic import new_file
from eegadapt_cli.store.records import Run
from eegadapt_cli.store.runs import Runs
from eegadapt_cli.store.workspace import Workspace


@dataclass(frozen=True)
class Start:
    """An encoder's state, and the SHA-256 of the file or the draw that it came from."""

    state: dict[str, torch.Tensor]
    sha256: str


def starting_weights(workspace: Workspace, run: Run) -> Start | None:
    """Return the weights that `run` names, or None for a model without pretraining."""
    if run.spec.weights == "none":
        return None
    path = Runs(workspace).encoder(run)
    start = _stored(path)
    if start is None:
        start = _from_source(run)
        _check(start, run)
        state = {key: value.contiguous() for key, value in start.state.items()}
        with new_file(path) as temporary:
            meta = {"source": start.sha256, "content": tensor_digest(state)}
            temporary.write_bytes(save(state, meta))
    _check(start, run)
    return start


def _stored(path: Path) -> Start | None:
    if not path.exists():
        return None
    try:
        with safe_open(path, "pt") as file:
            meta, keys = file.metadata() or {}, file.keys()
            state = {key: file.get_tensor(key) for key in keys}
        if meta["content"] == tensor_digest(state):
            return Start(state, meta["source"])
    except (SafetensorError, KeyError):
        pass
    notice(f"{path} was damaged; restoring it from its source.")
    return None


def _from_source(run: Run) -> Start:
    spec = run.spec
    if spec.weights == "random":
        state = random_state(spec.model)
        return Start(state, tensor_digest(state))
    hub = spec.weights == "hub"
    path = checkpoint_path(spec.model, spec.revision) if hub else Path(spec.weights)
    return Start(read_checkpoint(spec.model, path), file_digest(path))


def _check(start: Start, run: Run) -> None:
    kind, _, named = run.weights_id.partition(":")
    expected = run.result.encoder_sha256 if run.result else named if kind == "sha256" else None
    if expected not in (None, start.sha256):
        raise EegadaptError(
            f"The weights '{run.spec.weights}' are no longer those of run {run.id}: their SHA-256 "
            f"is {start.sha256}, not {expected}. Restore that file, or the workspace's "
            "`encoders` folder, or train again."
        )
