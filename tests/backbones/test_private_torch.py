"""The private functions of torch that we use, against their public counterparts."""

from pathlib import Path

import pytest
import torch
from torch.nn import functional as F

from eegadapt_cli.backbones import layers
from eegadapt_cli.backbones.packing import FixedWeights, operands_of
from eegadapt_cli.hardware import resolve_precision


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
def test_this_torch_has_the_onednn_operator(monkeypatch):
    """Without it, everything would still work, but more slowly."""
    assert (torch.backends.cpu.get_cpu_capability() == "AVX512") == layers.USE_ONEDNN
    monkeypatch.setattr(layers, "USE_ONEDNN", True)
    x = torch.arange(6.0).view(2, 3).requires_grad_()
    found = layers.linear(x, x - 2, x[1, :2])
    assert "OneDnn" in found.grad_fn.name()
    assert torch.equal(found, F.linear(x, x - 2, x[1, :2]))


@pytest.mark.skipif(not layers.USE_ONEDNN, reason="this CPU has no AVX-512")
@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize(("n_in", "n_out"), [(6, 40), (40, 6), (70, 90)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.bfloat16, 0.01), (torch.float32, 1e-6)])
def test_a_packed_layer_has_torchs_gradients_also_after_its_weight_changes(
    n_in, n_out, frozen, dtype, tolerance
):
    torch.manual_seed(0)
    layer = layers.Linear(n_in, n_out).requires_grad_(not frozen)
    for _ in range(2):
        layer.weight.data.normal_()
        with FixedWeights(layer.parameters()).packed():
            for rows in (32, 5, 32):
                x = torch.randn(rows, 2, n_in, requires_grad=True)
                inputs = [x] if frozen else [x, *layer.parameters()]
                with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
                    ours = layer(x)
                theirs, slope = F.linear(x, layer.weight, layer.bias), torch.randn(ours.shape)
                assert ours.dtype == dtype
                found = ours, *torch.autograd.grad(ours.float(), inputs, slope)
                expected = theirs, *torch.autograd.grad(theirs, inputs, slope)
                for a, b in zip(found, expected, strict=True):
                    assert (a - b).norm() < tolerance * b.norm()


@pytest.mark.skipif(not layers.USE_ONEDNN, reason="this CPU has no AVX-512")
@pytest.mark.parametrize("bf16", [False, True])
def test_packing_changes_no_bit_whichever_batch_comes_first(bf16):
    """Threads race to pack a weight, and a resumed run packs it at another step."""
    layer, batches = layers.Linear(800, 200), [torch.randn(rows, 800) for rows in (3, 57, 900)]
    with torch.autocast("cpu", enabled=bf16):
        expected = [layer(x) for x in batches]
        for first in batches:
            with FixedWeights(layer.parameters()).packed():
                layer(first), layer(first)
                assert operands_of(layer.weight)(first.to(expected[0]), False).is_mkldnn
                assert all(map(torch.equal, map(layer, batches), expected))


def precision():
    return resolve_precision("auto", torch.device("cpu"), backward=True)


def test_this_torch_tells_whether_the_cpu_has_bfloat16():
    if not (cpuinfo := Path("/proc/cpuinfo")).exists():
        pytest.skip("only Linux lists the CPU's flags in a file")
    assert (precision() == "bf16") == ("avx512_bf16" in cpuinfo.read_text().split())


@pytest.mark.parametrize(
    ("capabilities", "expected"),
    [({"avx512_bf16": True}, "bf16"), ({"avx512_bf16": False}, "fp32"), ({"neon": True}, "fp32")],
)
def test_the_public_function_is_enough(monkeypatch, capabilities, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities, raising=False)
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported", raising=False)
    assert precision() == expected


@pytest.mark.parametrize(("answer", "expected"), [(True, "bf16"), (False, "fp32")])
def test_a_torch_without_it_is_asked_in_private(monkeypatch, answer, expected):
    monkeypatch.delattr(torch.cpu, "get_capabilities", raising=False)
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: answer, raising=False)
    assert precision() == expected
