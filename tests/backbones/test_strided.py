"""BENDR's convolutions as products, against torch's convolution."""

import pytest
import torch
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from eegadapt_cli.backbones import strided


@pytest.fixture(autouse=True)
def as_products(monkeypatch):
    monkeypatch.setattr(strided, "AS_PRODUCTS", True)


@pytest.mark.parametrize("stride", [2, 3])
@pytest.mark.parametrize("steps", [*range(1, 14), 255, 256])
def test_values_and_gradients_equal_torchs_at_every_length(stride, steps):
    layer = strided.StridedConvolution(5, 7, 3, stride, padding=1).double()
    x = torch.randn(strided.FEWEST_WINDOWS, 5, steps, dtype=torch.float64, requires_grad=True)
    ours, expected = layer(x), F.conv1d(x, layer.weight, layer.bias, stride, padding=1)
    torch.testing.assert_close(ours, expected)
    cotangent, inputs = torch.randn_like(expected), [x, layer.weight, layer.bias]
    torch.testing.assert_close(
        torch.autograd.grad(ours, inputs, cotangent),
        torch.autograd.grad(expected, inputs, cotangent),
    )


def test_a_pair_of_outputs_takes_five_products():
    layer, x = strided.StridedConvolution(5, 7, 3, 2, padding=1), torch.randn(8, 5, 64)
    with FlopCounterMode(display=False) as ours:
        layer(x)
    with FlopCounterMode(display=False) as plain:
        F.conv1d(x, layer.weight, layer.bias, 2, padding=1)
    assert 6 * ours.get_total_flops() == 5 * plain.get_total_flops()


def test_no_window_reads_its_neighbour():
    layer, x = strided.StridedConvolution(5, 7, 3, 2, padding=1), torch.randn(4, 5, 16)
    x[1] = torch.nan
    assert layer(x).isnan().flatten(1).any(1).tolist() == [False, True, False, False]
