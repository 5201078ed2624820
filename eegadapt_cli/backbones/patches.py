"""How CBraMod and LUNA embed a patch of signal: by three convolutions, and by its spectrum."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from eegadapt_cli.backbones.layers import linear


class PatchConvolutions(nn.Sequential):
    """A patch embedding: (batch, patches, samples) -> (batch, planes, steps, patches).

    Three times: a convolution within each patch, a group norm over the whole window, and GELU.
    Convolutions over a few steps are slow, so each is applied as the small matrix that it equals.
    """

    def __init__(self, planes: int, groups: int, kernel: int, stride: int) -> None:
        super().__init__()
        for n_in, size, step in (1, kernel, stride), (planes, 3, 1), (planes, 3, 1):
            self.append(_BandedConvolution(n_in, planes, (1, size), (1, step), (0, size // 2)))
            self.extend([nn.GroupNorm(groups, planes), nn.GELU()])

    def forward(self, patches: Tensor) -> Tensor:
        return super().forward(patches.mT.unsqueeze(1))


class _BandedConvolution(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        batch, planes, steps, _ = x.shape
        impulses = torch.eye(planes * steps, device=x.device).view(-1, planes, 1, steps)
        with torch.autocast(x.device.type, enabled=False):
            responses = F.conv2d(impulses, self.weight, None, self.stride, self.padding)
        bias = self.bias[:, None].expand(-1, responses.shape[-1])  # type: ignore[index]
        matrix = responses.flatten(1).T.expand(batch, -1, -1)
        y = torch.baddbmm(bias.reshape(-1, 1), matrix, x.flatten(1, 2))
        return y.unflatten(1, (self.out_channels, -1))


class Spectrum(nn.Module):
    """The real part, imaginary part and magnitude of the last axis's FFT, always in float32.

    As a product with a matrix, so short a transform is quick, and it exports to ONNX.
    """

    real: Tensor
    imaginary: Tensor

    def __init__(self, samples: int, gain: float = 1.0) -> None:
        super().__init__()
        basis = torch.from_numpy(gain * np.fft.rfft(np.eye(samples)).T)
        self.register_buffer("real", basis.real.float().contiguous(), persistent=False)
        self.register_buffer("imaginary", basis.imag.float().contiguous(), persistent=False)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        with torch.autocast(x.device.type, enabled=False):
            real, imaginary = linear(x.float(), self.real), linear(x.float(), self.imaginary)
        # The floor keeps the gradient finite on a flat channel.
        return real, imaginary, (real * real + imaginary * imaginary).clamp(min=1e-24).sqrt()
