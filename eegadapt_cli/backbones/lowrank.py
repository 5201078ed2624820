"""LoRA and DoRA, through peft."""

from torch import nn

from eegadapt_cli.errors import EegadaptError, require_extra

RANK = 8
ALPHA = 16


def add_low_rank(encoder: nn.Module, *, dora: bool) -> None:
    """Freeze an encoder and add trainable low-rank updates, which start at zero, in place.

    They go on its linear layers and one-dimensional convolutions, except those of a module that
    sets `reads_weights`: it does not call its layers, so an update would have no effect.
    """
    require_extra("peft", "lora", "LoRA and DoRA")
    from peft import LoraConfig, inject_adapter_in_model

    targets = _targets(encoder)
    if not targets:
        raise EegadaptError("This model has no layer that LoRA can adapt. Use --regime sft.")
    config = LoraConfig(r=RANK, lora_alpha=ALPHA, target_modules=targets, use_dora=dora)
    inject_adapter_in_model(config, encoder)


def _targets(module: nn.Module, prefix: str = "") -> list[str]:
    if isinstance(module, nn.Linear | nn.Conv1d):
        return [prefix.removesuffix(".")]
    if getattr(module, "reads_weights", False) or isinstance(module, nn.MultiheadAttention):
        return []
    return [
        key
        for name, child in module.named_children()
        for key in _targets(child, f"{prefix}{name}.")
    ]
