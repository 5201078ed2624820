"""Weights in the order in which oneDNN reads them. Each product would else reorder them anew."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from types import MappingProxyType

import torch
from torch import Tensor


class Operands:
    """One weight as the products with it need it. A form that is asked for again gets packed."""

    def __init__(self, weight: Tensor) -> None:
        self._weight = weight.detach()
        self._forms: dict[tuple[torch.dtype, bool], Tensor] = {}

    def __call__(self, x: Tensor, transposed: bool) -> Tensor:
        """Return the weight, or its transpose, for a product with `x`."""
        key = x.dtype, transposed
        form = self._forms.get(key)
        if form is None:
            form = self._forms.get((x.dtype, False))
            if form is None or form.is_mkldnn:
                form = self._weight.to(x.dtype)
            form = self._forms[key] = form.T if transposed else form
        elif not form.is_mkldnn:
            rows = x.numel() // x.shape[-1]
            form = torch.ops.mkldnn._reorder_linear_weight(form.contiguous(), rows)
            self._forms[key] = form
        return form


_NONE: Mapping[Tensor, Operands] = MappingProxyType({})
_kept = ContextVar("kept", default=_NONE)


def operands_of(weight: Tensor) -> Operands:
    return _kept.get().get(weight) or Operands(weight)


class FixedWeights:
    """Weights that do not change for as long as this object is in use."""

    def __init__(self, weights: Iterable[Tensor]) -> None:
        self._operands = {weight: operands_of(weight) for weight in weights}

    @contextmanager
    def packed(self) -> Iterator[None]:
        """Let the linear layers in this block, and in this thread, keep their operands."""
        token = _kept.set(self._operands)
        try:
            yield
        finally:
            _kept.reset(token)
