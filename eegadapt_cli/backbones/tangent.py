"""The tangent-space baseline. Its scaling already gives the features."""

from torch import nn

Encoder = nn.Identity
