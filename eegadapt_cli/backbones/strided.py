"""Strided convolutions of three taps as matrix products, which AVX2 computes far quicker."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from eegadapt_cli.backbones.layers import on_cpu

AS_PRODUCTS = torch.backends.cpu.get_cpu_capability() == "AVX2"
FEWEST_WINDOWS = 4  # for which it pays to put the weights in another order


class StridedConvolution(nn.Conv1d):
    """A `Conv1d` with quicker ways for BENDR's two shapes. peft builds others with this class."""

    bias: Tensor

    def forward(self, x: Tensor) -> Tensor:
        quicker = AS_PRODUCTS and on_cpu(x) and not torch.is_autocast_enabled("cpu")
        three_taps = (self.kernel_size, self.padding) == ((3,), (1,)) and self.bias is not None
        if quicker and three_taps and len(x) >= FEWEST_WINDOWS:
            if self.stride == (3,):
                return self._end_to_end(x)
            if self.stride == (2,):
                return self._in_pairs(x)
        return super().forward(x)

    def _end_to_end(self, x: Tensor) -> Tensor:
        taps = F.pad(x, (1, 1)).unfold(2, 3, 3).mT.flatten(1, 2)
        return torch.baddbmm(
            self.bias[:, None], self.weight.flatten(1).expand(len(x), -1, -1), taps
        )

    def _in_pairs(self, x: Tensor) -> Tensor:
        """Two neighbouring outputs read a sample in common, and take five products, not six.

        The samples z a b c d give z·w0 + a·w1 + b·w2 and b·w0 + c·w1 + d·w2.
        """
        batch, _, steps = x.shape
        if steps % 4:
            return self._in_pairs(F.pad(x, (0, -steps % 4)))[..., : (steps + 1) // 2]
        w0, w1, w2 = self.weight.movedim(2, 0).contiguous()
        a, b, c, d = x.unflatten(2, (-1, 4)).permute(3, 1, 0, 2).contiguous()
        z = F.pad(d, (1, -1))
        z, a, b, c, d = (each.flatten(1) for each in (z, a, b, c, d))
        shared = torch.addmm(self.bias[:, None], w0 + w2, b)
        pair = shared.addmm(w0, z - b).addmm(w1, a), shared.addmm(w2, d - b).addmm(w1, c)
        even, odd = (y.unflatten(1, (batch, -1)).transpose(0, 1) for y in pair)
        return torch.stack([even, odd], 3).flatten(2)
