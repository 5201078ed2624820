"""Released checkpoints from the Hugging Face hub, through its own cache."""

from pathlib import Path

from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.errors import EegadaptError, UsageError


def checkpoint_path(model: str, revision: str | None = None) -> Path:
    """Return the released file of a model, downloading it unless it is cached."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    model = MODELS.resolve(model)
    backbone = MODELS[model]
    checkpoint = backbone.checkpoint
    if checkpoint is None:
        raise UsageError(f"{backbone.title} is trained from scratch and has no weights to fetch.")
    revision = revision or checkpoint.revision
    cached = try_to_load_from_cache(checkpoint.repo, checkpoint.file, revision=revision)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(hf_hub_download(checkpoint.repo, checkpoint.file, revision=revision))
    except Exception as error:  # the hub's, its HTTP client's and the disk's share no base
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise EegadaptError(
            f"Could not download the weights of {backbone.title} ({checkpoint.file} of "
            f"{checkpoint.repo}, revision {revision or 'main'}): {cause}\n"
            f"Run `eegadapt fetch {model}` where the hub can be reached (a gated model needs "
            "`hf auth login` first), or give a copy of the file with --weights PATH. "
            "For the untrained control, use --weights random."
        ) from error
