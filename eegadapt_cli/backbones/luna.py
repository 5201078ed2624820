"""LUNA (Döner et al., 2025): a few learned queries gather any montage, by position."""

import torch
from torch import Tensor, nn

from eegadapt_cli.backbones.attention import attend
from eegadapt_cli.backbones.blocks import through
from eegadapt_cli.backbones.checkpoints import Layout
from eegadapt_cli.backbones.inputs import Input
from eegadapt_cli.backbones.layers import Dropout, Linear, linear
from eegadapt_cli.backbones.patches import PatchConvolutions, Spectrum
from eegadapt_cli.backbones.transformer import (
    Attention,
    Block,
    Mlp,
    damp_by_depth,
    initialise,
)

PATCH = 40

LAYOUT = Layout(
    renames={
        r"^convolutions": "patch_embed.proj_in",
        r"^spectral": "freq_embed.frequency_to_embed",
        r"^location": "channel_location_embedder.0",
        r"^gather\.layers\.(\d)\.attn": r"gather.layers.\1.self_attn",
        r"^gather\.layers\.(\d)\.mlp\.fc": r"gather.layers.\1.linear",
        r"^gather\.layers": "gather.query_self_attn.layers",
        r"^gather\.(in_proj|out_proj)": r"gather.cross_attention.\1",
        r"^gather": "cross_attn",
        r"self_attn\.qkv\.": "self_attn.in_proj_",
        r"self_attn\.proj": "self_attn.out_proj",
        r"\.qkv\.": ".qkv_proj.",
        r"\.freqs": ".rotary_emb.freqs",
    },
    # The authors' forward pass never reads the temperature, which the file spells this way.
    ignored=(r"decoder_head\.", r"channel_emb\.", r"mask_token", r"cross_attn\.temparature"),
)


class Encoder(nn.Module):
    """The encoder: (batch, channels, times) -> (batch, patches, queries * token).

    The defaults are the sizes of LUNA-base.
    """

    sites: Tensor

    def __init__(self, given: Input, token: int = 64, queries: int = 4, depth: int = 8) -> None:
        super().__init__()
        self.token, self.width = token, queries * token
        width, positions = self.width, torch.from_numpy(given.positions)
        self.spectrum = Spectrum(PATCH)
        self.register_buffer("sites", _encode(positions, token), persistent=False)
        self.convolutions = PatchConvolutions(planes=token // 4, groups=4, kernel=19, stride=10)
        self.spectral = Mlp(PATCH + 2, 4 * (PATCH + 2), token)
        self.location = Mlp(token, 2 * token, token, norm=True)
        self.gather = _Gather(token, queries)
        self.blocks = nn.Sequential(
            *(
                Block(
                    width,
                    _RotaryAttention(width, 2 * queries),
                    Mlp(width, 4 * width, width, norm=True),
                )
                for _ in range(depth)
            )
        )
        self.norm = nn.LayerNorm(width)
        initialise(self)
        damp_by_depth(self.blocks)

    def forward(self, x: Tensor) -> Tensor:
        return self.upper(self.lower(x, 0), 0)

    def lower(self, x: Tensor, depth: int) -> Tensor:
        patches = x[..., : x.shape[-1] // PATCH * PATCH].unflatten(-1, (-1, PATCH)).transpose(1, 2)
        patches = patches.contiguous()
        real, imaginary, magnitude = self.spectrum(patches)
        # Bins on the real axis get their phase, 0 or π, whatever the sign of their zero.
        on_axis = imaginary == 0
        phase = torch.atan2(imaginary, real.masked_fill(on_axis, 1))
        phase = torch.where(on_axis & (real < 0), phase + torch.pi, phase)
        x = self.convolutions(patches.flatten(1, 2)).permute(0, 3, 2, 1).contiguous()
        x = x.reshape(*patches.shape[:3], self.token) + self.spectral(
            torch.cat([magnitude, phase], -1)
        )
        x = self.gather((x + self.location(self.sites)).flatten(0, 1))
        return through([*self.blocks][:depth], x.reshape(-1, patches.shape[1], self.width))

    def upper(self, x: Tensor, depth: int) -> Tensor:
        return through(self.above(depth), x)

    def above(self, depth: int) -> list[nn.Module]:
        return [*self.blocks, self.norm][depth:]


def _encode(positions: Tensor, token: int) -> Tensor:
    """Return sines and cosines, at the octaves that fit, of positions scaled to the unit cube."""
    low, high = positions.aminmax(dim=0)
    octaves = 2.0 ** torch.arange(token // 6)
    angles = ((positions - low) / (high - low + 1e-8))[:, None] * octaves[:, None]
    waves = torch.stack([angles.sin(), angles.cos()], -1).flatten(1)
    return nn.functional.pad(waves, (0, token - waves.shape[1]))


class _Gather(nn.Module):
    """Queries attend to channels, then each other: (…, channels, token) -> (…, queries, token)."""

    def __init__(self, token: int, queries: int) -> None:
        super().__init__()
        self.query_embed = nn.Parameter(nn.init.orthogonal_(torch.empty(1, queries, token)))
        self.queries_norm, self.keys_norm, self.values_norm = (
            nn.LayerNorm(token) for _ in range(3)
        )
        self.in_proj_weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(3 * token, token)))
        self.in_proj_bias = nn.Parameter(torch.zeros(3 * token))
        self.out_proj = Linear(token, token)
        self.dropout = Dropout(0.1)
        self.ffn = Mlp(token, 4 * token, token, dropout=0.1, norm=True)
        self.layers = nn.Sequential(
            *(
                Block(
                    token,
                    Attention(token, 2, 0.1),
                    Mlp(token, 4 * token, token, dropout=0.1),
                    dropout=0.1,
                )
                for _ in range(3)
            )
        )

    def forward(self, x: Tensor) -> Tensor:
        inputs = self.queries_norm(self.query_embed), self.keys_norm(x), self.values_norm(x)
        parts = zip(inputs, self.in_proj_weight.chunk(3), self.in_proj_bias.chunk(3), strict=True)
        q, k, v = (linear(*part).unflatten(-1, (2, -1)) for part in parts)
        x = self.out_proj(attend(q.expand(x.shape[0], -1, -1, -1), k, v, self.dropout))
        return self.layers(x + self.dropout(self.ffn(x)))


class _RotaryAttention(Attention):
    freqs: Tensor

    def __init__(self, width: int, heads: int) -> None:
        super().__init__(width, heads)
        pairs = width // heads // 2
        self.register_buffer("freqs", 1 / 10000 ** (torch.arange(pairs) / pairs))

    def split(self, x: Tensor) -> tuple[Tensor, ...]:
        qk, v = self.qkv(x).unflatten(-1, (3 * self.heads, -1)).split(2 * self.heads, 2)
        # One matrix per patch turns all pairs of values, far quicker than strided arithmetic.
        turned = qk.transpose(0, 1).flatten(1, 2) @ self._rotations(x.shape[1])
        return *turned.unflatten(1, (-1, 2, self.heads)).transpose(0, 1).unbind(2), v

    def _rotations(self, n_patches: int) -> Tensor:
        angles = torch.arange(n_patches, device=self.freqs.device)[:, None] * self.freqs
        cos, sin = angles.cos(), angles.sin()
        blocks = torch.stack([cos, sin, -sin, cos], -1).view(n_patches, -1, 2, 1, 2)
        diagonal = torch.eye(len(self.freqs), device=self.freqs.device)[:, None, :, None]
        return (blocks * diagonal).flatten(3).flatten(1, 2)


class Head(nn.Module):
    """One learned query attends over the patches with two heads, then an MLP.

    With a single query, keys and values need not be formed: their matrices move to its side.
    """

    def __init__(self, feature_shape: tuple[int, ...], n_classes: int) -> None:
        super().__init__()
        width = feature_shape[-1]
        self.token = nn.Parameter(torch.randn(width))
        self.query, self.value, self.out = (nn.Linear(width, width) for _ in range(3))
        self.key = nn.Parameter(nn.init.xavier_normal_(torch.empty(width, width)))
        self.dropout = nn.Dropout(0.15)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width),
            nn.GELU(),
            nn.Dropout(0.15),
            nn.Linear(4 * width, n_classes),
        )
        initialise(self)

    def forward(self, features: Tensor) -> Tensor:
        width = len(self.token)
        query = self.query(self.token).view(2, 1, -1) * (width // 2) ** -0.5
        probes = (query @ self.key.view(2, -1, width)).squeeze(1)
        weights = self.dropout(nn.functional.linear(features, probes).mT.softmax(-1))
        means = (weights @ features).permute(1, 2, 0)
        values = (self.value.weight.view(2, -1, width) @ means).permute(2, 0, 1)
        values = values + weights.sum(-1, keepdim=True) * self.value.bias.view(2, -1)
        return self.mlp(self.out(values.flatten(1)))
