"""How far a head's outputs can be trusted: their calibration, and the features it has met."""

import numpy as np
import torch
from torch import Tensor, nn

from eegadapt_cli.backbones.checkpoints import State

SPREADS = (0.05, 1e3)  # the least and the most that the calibrated logits may vary by
USUAL = 0.99  # the share of training windows that count as inside the range
FAR = 1.25  # times the distance that holds them


class Confidence(nn.Module):
    """Scales logits by `sharpness`, and tells features that lie far outside the training data's.

    A model that was stored without these numbers keeps its logits, and cannot tell.
    """

    sharpness: Tensor | None
    centre: Tensor | None
    scale: Tensor | None

    def __init__(self, state: State) -> None:
        super().__init__()
        for name in ("sharpness", "centre", "scale"):
            self.register_buffer(name, state[name].cpu().clone() if name in state else None)

    def forward(self, outputs: Tensor) -> Tensor:
        return outputs if self.sharpness is None else outputs * self.sharpness

    def is_far(self, pooled: Tensor) -> bool | None:
        """Tell whether most of a recording's `pooled` features lie outside the range."""
        if self.centre is None or self.scale is None:
            return None
        return bool(_distances(pooled, self.centre, self.scale).median() > FAR)


def feature_range(pooled: Tensor) -> State:
    """Return the `centre` and `scale` in which `USUAL` of these rows are at most 1 away."""
    centre, variance = pooled.mean(0), pooled.var(0, correction=0)
    # Without the floor, a feature that hardly varies in training would decide alone.
    spread = (variance + variance.mean() + 1e-30).sqrt()
    reach = _distances(pooled, centre, spread).quantile(USUAL)
    return {"centre": centre, "scale": spread * reach.clamp(min=1e-3)}


def _distances(pooled: Tensor, centre: Tensor, scale: Tensor) -> Tensor:
    return ((pooled - centre) / scale).square().mean(1).sqrt()


def temperature_scaling(outputs: Tensor, classes: np.ndarray, weights: np.ndarray) -> State:
    """Return the `sharpness` that minimises the cross-entropy of held-out logits.

    This is temperature scaling (Guo et al., 2017). As in Platt (1999), n windows that are all right
    justify no more than a probability of (n + 1) / (n + 2).
    """
    from scipy.optimize import brentq
    from scipy.special import softmax

    logits = outputs.double().cpu().numpy()
    logits = logits - logits.mean(1, keepdims=True)
    spread = np.sqrt(np.square(logits).mean())
    if not 0 < spread < np.inf:
        return {}
    n_rows, n_classes = logits.shape
    targets = (n_rows * np.eye(n_classes)[classes] + 1) / (n_rows + n_classes)

    def slope(factor: float) -> float:
        return weights @ ((softmax(factor * logits, 1) - targets) * logits).sum(1)

    low, high = (bound / spread for bound in SPREADS)
    factor = low if slope(low) >= 0 else high if slope(high) <= 0 else brentq(slope, low, high)
    return {"sharpness": torch.tensor(float(factor))}
