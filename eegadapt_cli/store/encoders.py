"""The weights that runs start from, copied into the workspace once.

With that copy a run outlives the hub's cache and the user's file, and the `random` control is one
recorded draw whatever torch's generator does in later versions.
"""

from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from eegadapt_cli.atomic import new_file
from eegadapt_cli.backbones.pretrained import PretrainedWeights, load_pretrained
from eegadapt_cli.errors import EegadaptError
from eegadapt_cli.identity import tensor_digest
from eegadapt_cli.progress import notice
from eegadapt_cli.store.records import Run
from eegadapt_cli.store.runs import Runs
from eegadapt_cli.store.workspace import Workspace


def starting_weights(workspace: Workspace, run: Run) -> PretrainedWeights | None:
    """Return the weights that `run` names, or None for a model without pretraining."""
    path = Runs(workspace).encoder(run)
    if weights := _stored(path):
        _check(weights, run)
    elif weights := load_pretrained(run.spec.model, run.spec.weights):
        _check(weights, run)
        state = {key: value.contiguous() for key, value in weights.state.items()}
        with new_file(path) as temporary:
            meta = {"source": weights.sha256, "content": tensor_digest(state)}
            temporary.write_bytes(save(state, meta))
    return weights


def _stored(path: Path) -> PretrainedWeights | None:
    if not path.exists():
        return None
    try:
        with safe_open(path, "pt") as file:
            meta, keys = file.metadata() or {}, file.keys()
            state = {key: file.get_tensor(key) for key in keys}
        if meta["content"] == tensor_digest(state):
            return PretrainedWeights(state, meta["source"])
    except (SafetensorError, KeyError):
        pass
    notice(f"{path} was damaged; restoring it from its source.")
    return None


def _check(weights: PretrainedWeights, run: Run) -> None:
    kind, _, named = run.weights_id.partition(":")
    expected = run.result.encoder_sha256 if run.result else named if kind == "sha256" else None
    if expected not in (None, weights.sha256):
        raise EegadaptError(
            f"The weights '{run.spec.weights}' are no longer those of run {run.id}: their SHA-256 "
            f"is {weights.sha256}, not {expected}. Restore that file, or the workspace's "
            "`encoders` folder, or train again."
        )
