"""EEGNet-8,2 (Lawhern et al., 2018) from braindecode: a baseline trained from scratch."""

import math

from torch import nn

from eegadapt_cli.backbones.heads import MaxNormLinear
from eegadapt_cli.backbones.inputs import Input
from eegadapt_cli.backbones.upstream import importing_braindecode

with importing_braindecode():
    from braindecode.models import EEGNet

FEATURE_AXIS = 0


class Encoder(nn.Sequential):
    """The encoder: (batch, channels, times) -> (batch, 16, 1, times / 32)."""

    def __init__(self, given: Input) -> None:
        network = EEGNet(
            n_chans=len(given.channels),
            n_times=given.n_times,
            n_outputs=2,
            final_layer_with_constraint=True,
            # At the default of 0.01, the statistics lag many epochs behind on a small dataset.
            batch_norm_momentum=0.1,
        )
        super().__init__(*list(network.children())[:-1])


class Head(nn.Sequential):
    """One linear layer with a max-norm."""

    def __init__(self, feature_shape: tuple[int, ...], n_classes: int) -> None:
        super().__init__(nn.Flatten(), MaxNormLinear(math.prod(feature_shape), n_classes, 0.25))
