"""The weights that an encoder starts from."""

from dataclasses import dataclass
from pathlib import Path

from eegadapt_cli.backbones.checkpoints import State
from eegadapt_cli.backbones.hub import checkpoint_path
from eegadapt_cli.backbones.loading import random_state, read_checkpoint
from eegadapt_cli.backbones.sources import WeightSource
from eegadapt_cli.identity import file_digest, tensor_digest


@dataclass(frozen=True)
class PretrainedWeights:
    """An encoder's state, and the SHA-256 of the file or the draw that it came from."""

    state: State
    sha256: str


def load_pretrained(model: str, source: WeightSource) -> PretrainedWeights | None:
    """Return a model's starting weights, or None if it has no pretraining."""
    if source.kind == "none":
        return None
    if source.kind == "random":
        state = random_state(model)
        return PretrainedWeights(state, tensor_digest(state))
    path = Path(source.file) if source.file else checkpoint_path(model, source.revision)
    return PretrainedWeights(read_checkpoint(model, path), file_digest(path))
