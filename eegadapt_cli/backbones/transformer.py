"""The attention and pre-norm block of which the transformer encoders are made."""

from torch import Tensor, nn

from eegadapt_cli.backbones.attention import attend
from eegadapt_cli.backbones.layers import Dropout, Linear


class Attention(nn.Module):
    """Multi-head self-attention over (batch, tokens, width)."""

    def __init__(self, width: int, heads: int, dropout: float = 0.0, causal: bool = False) -> None:
        super().__init__()
        self.heads, self.causal = heads, causal
        self.qkv = Linear(width, 3 * width)
        self.dropout = Dropout(dropout)
        self.proj = Linear(width, width)

    def split(self, x: Tensor) -> tuple[Tensor, ...]:
        """Return queries, keys and values, each (batch, tokens, heads, head width)."""
        return self.qkv(x).unflatten(-1, (3, self.heads, -1)).unbind(2)

    def forward(self, x: Tensor, last: int | None = None) -> Tensor:
        q, k, v = self.split(x)
        q = q[:, -last:] if last else q
        return self.proj(attend(q, k, v, self.dropout, causal=self.causal))


class Mlp(nn.Module):
    """Linear, GELU, dropout, an optional LayerNorm, linear."""

    def __init__(
        self,
        n_in: int,
        hidden: int,
        n_out: int,
        *,
        dropout: float = 0.0,
        norm: bool = False,
        gelu: str = "none",
    ) -> None:
        super().__init__()
        self.fc1 = Linear(n_in, hidden)
        self.gelu = nn.GELU(gelu)
        self.dropout = Dropout(dropout)
        self.norm = nn.LayerNorm(hidden) if norm else nn.Identity()
        self.fc2 = Linear(hidden, n_out)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc2(self.norm(self.dropout(self.gelu(self.fc1(x)))))


class Block(nn.Module):
    """A pre-norm block. With `last`, it computes the outputs of that many final tokens only."""

    def __init__(
        self,
        width: int,
        attn: nn.Module,
        mlp: Mlp,
        *,
        dropout: float = 0.0,
        eps: float = 1e-5,
        last: int | None = None,
    ) -> None:
        super().__init__()
        self.last = last
        self.norm1 = nn.LayerNorm(width, eps)
        self.attn = attn
        self.norm2 = nn.LayerNorm(width, eps)
        self.mlp = mlp
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        if self.last:
            x = x[:, -self.last :] + self.dropout(self.attn(self.norm1(x), self.last))
        else:
            x = x + self.dropout(self.attn(self.norm1(x)))
        return x + self.dropout(self.mlp(self.norm2(x)))


def initialise(model: nn.Module, std: float | None = None) -> None:
    """Draw linear layers from a normal distribution, by default Glorot's, with zero biases."""
    for layer in model.modules():
        if isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=std or (2 / sum(layer.weight.shape)) ** 0.5)
            nn.init.zeros_(layer.bias)


def damp_by_depth(blocks: nn.Sequential) -> None:
    """Divide the starting weights that end each branch by √(2 depth), as BEiT does."""
    for depth, block in enumerate(blocks, 1):
        for name in "attn.proj.weight", "mlp.fc2.weight":
            block.get_parameter(name).data.div_((2 * depth) ** 0.5)
