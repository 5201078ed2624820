"""CBraMod (Wang et al., 2025): attention across channels and across one-second patches."""

import torch
from torch import Tensor, nn

from eegadapt_cli.backbones.checkpoints import Layout
from eegadapt_cli.backbones.inputs import Input
from eegadapt_cli.backbones.layers import Attention, Dropout, Linear, patch_convolutions

PATCH = WIDTH = 200

LAYOUT = Layout(
    renames={
        r"^convolutions": "patch_embedding.proj_in",
        r"^spectral": "patch_embedding.spectral_proj.0",
        r"^position": "patch_embedding.positional_encoding.0",
        r"^layers": "encoder.layers",
        r"across_channels": "self_attn_s",
        r"across_time": "self_attn_t",
        r"\.qkv\.": ".in_proj_",
        r"\.proj\.": ".out_proj.",
    },
    ignored=(r"patch_embedding\.mask_encoding", r"proj_out\.", r"final_layer\."),
)


class Encoder(nn.Module):
    """(batch, channels, times) -> (batch, channels, patches, 200), before the reconstruction."""

    def __init__(self, given: Input) -> None:
        super().__init__()
        self.convolutions = patch_convolutions(planes=25, groups=5, kernel=49, stride=25)
        self.spectral = Linear(PATCH // 2 + 1, WIDTH)
        self.dropout = Dropout(0.1)
        self.position = nn.Conv2d(WIDTH, WIDTH, (19, 7), padding=(9, 3), groups=WIDTH)
        self.layers = nn.Sequential(*(_CrissCross() for _ in range(12)))
        for name, module in self.named_modules():
            if isinstance(module, nn.Linear) and not name.endswith("qkv"):
                nn.init.normal_(module.weight, std=(2 / module.out_features) ** 0.5)

    def forward(self, x: Tensor) -> Tensor:
        patches = x[..., : x.shape[-1] // PATCH * PATCH].unflatten(-1, (-1, PATCH))
        x = self.convolutions(patches.flatten(1, 2).unsqueeze(1)).transpose(1, 2)
        magnitudes = torch.fft.rfft(patches.float(), norm="forward").abs()
        x = x.reshape(patches.shape) + self.dropout(self.spectral(magnitudes))
        x = x + self.position(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return self.layers(x)


class _CrissCross(nn.Module):
    """Half of the width attends across channels, the other half across time."""

    def __init__(self) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(WIDTH)
        self.across_channels = Attention(WIDTH // 2, 4, dropout=0.1)
        self.across_time = Attention(WIDTH // 2, 4, dropout=0.1)
        self.norm2 = nn.LayerNorm(WIDTH)
        self.linear1 = Linear(WIDTH, 4 * WIDTH)
        self.linear2 = Linear(4 * WIDTH, WIDTH)
        self.dropout = Dropout(0.1)

    def forward(self, x: Tensor) -> Tensor:
        channels, patches = x.shape[1:3]
        spatial, temporal = self.norm1(x).chunk(2, -1)
        spatial = self.across_channels(spatial.transpose(1, 2).flatten(0, 1))
        temporal = self.across_time(temporal.flatten(0, 1))
        halves = (
            spatial.unflatten(0, (-1, patches)).transpose(1, 2),
            temporal.unflatten(0, (-1, channels)),
        )
        x = x + self.dropout(torch.cat(halves, -1))
        hidden = self.dropout(nn.functional.gelu(self.linear1(self.norm2(x))))
        return x + self.dropout(self.linear2(hidden))
