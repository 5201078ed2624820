"""The heads of several seeds, computed as one."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap
from torch.overrides import TorchFunctionMode


class _GivenDropout(nn.Module):
    """Dropout by a mask that the caller supplies, so that each seed draws its own."""

    kept: Tensor | None

    def __init__(self, p: float) -> None:
        super().__init__()
        self.threshold = round(p * 256)
        self.shape: tuple[int, ...] = ()
        self.register_buffer("kept", None, persistent=False)

    def draw(self, batch: int, generators: Sequence[torch.Generator]) -> Tensor:
        """Return each seed's mask as bytes. Older versions of torch cannot do so under vmap."""
        return _random_bytes((batch, *self.shape), generators).ge_(self.threshold)

    def forward(self, x: Tensor) -> Tensor:
        self.shape = tuple(x.shape[1:])
        if self.kept is None:
            return x
        return x * self.kept.to(x.dtype).mul_(256 / (256 - self.threshold))


class _WeightFirst(TorchFunctionMode):
    """Computes linear layers as W xᵀ. Under vmap, x Wᵀ must transpose its gradient at each step."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return (_linear if func is nn.functional.linear else func)(*args, **kwargs or {})


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    rows = (weight @ input.reshape(-1, input.shape[-1]).T).T.contiguous()
    y = rows.view(*input.shape[:-1], -1)
    return y if bias is None else y + bias


class Heads:
    """Heads whose parameters are stacked along a first axis of seeds."""

    def __init__(self, heads: Sequence[nn.Module], example: Tensor) -> None:
        """Stack `heads`; `example` is a batch of features on the device to use."""
        self.parameters = stack_module_state([head.to(example.device) for head in heads])[0]
        self._template = copy.deepcopy(heads[0])
        self._dropouts: dict[str, _GivenDropout] = {}
        for name, module in list(self._template.named_modules()):
            if isinstance(module, nn.Dropout) and module.p > 0:
                self._dropouts[name] = _GivenDropout(module.p)
                self._template.set_submodule(name, self._dropouts[name])
        with torch.no_grad():
            self._template(example)  # tells each dropout its shape

    def masks(self, batch: int, generators: Sequence[torch.Generator]) -> list[Tensor]:
        """Draw the mask of each dropout, for every seed."""
        return [dropout.draw(batch, generators) for dropout in self._dropouts.values()]

    def train_outputs(self, features: Tensor, masks: Sequence[Tensor]) -> Tensor:
        """Map each seed's own batch (seeds, batch, ...) to outputs, with dropout."""
        kept = {
            f"{name}.kept": mask.to(features.device)
            for name, mask in zip(self._dropouts, masks, strict=True)
        }
        return vmap(self._one)(self.parameters | kept, features)

    def outputs(self, features: Tensor) -> Tensor:
        """Map one batch (batch, ...) to every seed's outputs."""
        return vmap(self._one, in_dims=(0, None))(self.parameters, features)

    def _one(self, state: dict[str, Tensor], features: Tensor) -> Tensor:
        with _WeightFirst():
            return functional_call(self._template, state, (features,), tie_weights=False)


def _random_bytes(shape: tuple[int, ...], generators: Sequence[torch.Generator]) -> Tensor:
    count = math.prod(shape)
    words = torch.empty(
        len(generators), -(-count // 8), dtype=torch.int64, device=generators[0].device
    )
    for row, generator in zip(words, generators, strict=True):
        row.random_(-(2**63), None, generator=generator)
    return words.view(torch.uint8)[:, :count].unflatten(1, shape)
