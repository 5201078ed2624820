"""LoRA and DoRA, through peft."""

from collections.abc import Iterator

from torch import nn

from eegadapt_cli.errors import EegadaptError, require_extra

RANK = 8
ALPHA = 16


def add_low_rank(encoder: nn.Module, *, dora: bool) -> None:
    """Freeze an encoder and add trainable low-rank updates, which start at zero, in place.

    They go on its linear layers and one-dimensional convolutions. Where the model reads a layer's
    weight without calling the layer, an update would have no effect: such a layer is marked
    `never_called`, and is left out.
    """
    require_extra("peft", "lora", "LoRA and DoRA")
    from peft import LoraConfig, inject_adapter_in_model

    targets = list(_targets(encoder))
    if not targets:
        raise EegadaptError("This model has no layer that LoRA can adapt. Use --regime sft.")
    config = LoraConfig(r=RANK, lora_alpha=ALPHA, target_modules=targets, use_dora=dora)
    inject_adapter_in_model(config, encoder)


def _targets(module: nn.Module, path: str = "") -> Iterator[str]:
    if isinstance(module, nn.MultiheadAttention) or getattr(module, "never_called", False):
        return
    if isinstance(module, nn.Linear | nn.Conv1d):
        yield path.removeprefix(".")
    for name, child in module.named_children():
        yield from _targets(child, f"{path}.{name}")


def merge_low_rank(encoder: nn.Module) -> None:
    """Fold trained updates into the weights, in place. The encoder then needs no peft."""
    from peft.tuners.lora import LoraLayer

    for name, module in list(encoder.named_modules()):
        if isinstance(module, LoraLayer):
            module.merge()
            encoder.set_submodule(name, module.get_base_layer())
