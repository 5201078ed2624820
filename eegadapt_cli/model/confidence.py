"""How far a head's outputs can be trusted: their calibration, and the features it has met."""

from torch import Tensor, nn

from eegadapt_cli.backbones.checkpoints import State
from eegadapt_cli.model.feature_range import is_far


class Confidence(nn.Module):
    """Scales logits by `sharpness`, and tells features that lie far outside the training data's.

    A model that was stored without these numbers keeps its logits, and cannot tell.
    """

    sharpness: Tensor | None

    def __init__(self, state: State) -> None:
        super().__init__()
        for name in ("sharpness", "centre", "scale"):
            self.register_buffer(name, state[name].cpu().clone() if name in state else None)

    def forward(self, outputs: Tensor) -> Tensor:
        return outputs if self.sharpness is None else outputs * self.sharpness

    def is_far(self, pooled: Tensor) -> bool | None:
        """Tell whether most of a recording's `pooled` features lie outside the range."""
        known = {name: value.cpu().numpy() for name, value in self.named_buffers()}
        return is_far(pooled.cpu().numpy(), known)
