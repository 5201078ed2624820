"""A tiny encoder: the log power of each channel behind eight learned filters."""

from torch import Tensor, nn

from eegadapt_cli.backbones.inputs import Input


class Encoder(nn.Module):
    """(batch, channels, times) -> (batch, channels, 8)."""

    def __init__(self, given: Input) -> None:
        super().__init__()
        self.filters = nn.Conv1d(1, 8, 25, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        power = self.filters(x.flatten(0, 1).unsqueeze(1)).square().mean(-1)
        return (power + 1e-6).log().unflatten(0, (-1, x.shape[1]))
