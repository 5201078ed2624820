"""Scaled dot-product attention. On a CPU, torch's own is slow for the short sequences of EEG."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from eegadapt_cli.backbones.layers import Dropout, on_cpu

LONG = 128  # keys, above which torch's fused attention is the quicker
WIDE = 64  # values in a head, from which it is so in float32
FEW = 128  # keys × heads × bytes of a value, up to which a product costs no more than its call
VECTOR = 16  # a softmax along a shorter last axis is not vectorised


def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout: Dropout | None = None,
    *,
    scale: float | None = None,
    causal: bool = False,
) -> Tensor:
    """Return scaled dot-product attention, (batch, queries, width).

    `q`, `k` and `v` are (batch, tokens, heads, head width).
    If `causal`, the queries are the last of the tokens.
    """
    n_queries, (n_keys, heads, width) = q.shape[1], k.shape[1:]
    p = dropout.p if dropout and dropout.training else 0.0
    scale, dtype, mask = scale or width**-0.5, v.dtype, None
    if causal:
        mask = q.new_full((n_queries, n_keys), -torch.inf).triu(n_keys - n_queries + 1)
    if not on_cpu(q):
        return _fused(q, k, v, mask, p, scale)
    with torch.autocast("cpu", enabled=False):
        if not p and (n_keys > LONG or (width >= WIDE and dtype == torch.float32)):
            mask = None if mask is None else mask.float()
            return _fused(q.float(), k.float(), v.float(), mask, p, scale).to(dtype)
        products = _all_heads_at_once if n_keys * heads * dtype.itemsize <= FEW else _head_by_head
        weigh = partial(_weights, scale=scale, mask=mask, dropout=dropout)
        return products(q.to(dtype), k.to(dtype), v, weigh)


def _fused(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, p: float, scale: float) -> Tensor:
    q, k, v = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
    return F.scaled_dot_product_attention(q, k, v, mask, p, scale=scale).transpose(1, 2).flatten(2)


def _head_by_head(q: Tensor, k: Tensor, v: Tensor, weigh: Callable[[Tensor], Tensor]) -> Tensor:
    q, k, v = (t.transpose(1, 2).contiguous() for t in (q, k, v))
    return (weigh(q @ k.mT) @ v).transpose(1, 2).flatten(2)


def _all_heads_at_once(
    q: Tensor, k: Tensor, v: Tensor, weigh: Callable[[Tensor], Tensor]
) -> Tensor:
    """Multiply every head of a query with every head of a key, and keep the equal pairs."""
    (batch, n_queries, heads, _), n_keys = q.shape, k.shape[1]
    q, k, v = (t.contiguous().flatten(1, 2) for t in (q, k, v))
    pairs = (q @ k.mT).view(batch, n_queries, heads, n_keys, heads)
    weights = weigh(pairs.diagonal(dim1=2, dim2=4).movedim(-1, 1))
    pairs = weights.movedim(1, -1).diag_embed(dim1=2, dim2=4)
    return (pairs.view(batch, n_queries * heads, -1) @ v).view(batch, n_queries, -1)


def _weights(
    products: Tensor, scale: float, mask: Tensor | None, dropout: Dropout | None
) -> Tensor:
    """Return the softmax over keys of (batch, heads, queries, keys). float32's is the quicker."""
    scores = products.float() * scale
    if mask is not None:
        scores = scores + mask
    if scores.shape[-1] < VECTOR:
        weights = scores.movedim(-1, 0).softmax(0).movedim(0, -1)
    else:
        weights = scores.softmax(-1)
    weights = weights.to(products.dtype)
    return dropout(weights) if dropout else weights
