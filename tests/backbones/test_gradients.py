"""The gradients of every encoder and of its fast paths, against plain autograd."""

import re
from dataclasses import dataclass
from importlib import import_module

import pytest
import torch
from reference_encoders import CHANNELS, REFERENCES, without_dropout
from standins import relative_error
from torch import Tensor, nn

from eegadapt_cli.backbones import layers, strided
from eegadapt_cli.backbones.attention import attend
from eegadapt_cli.backbones.checkpoints import Layout
from eegadapt_cli.backbones.loading import build_encoder
from eegadapt_cli.backbones.registry import MODELS

TOLERANCE = {"float32": 1e-3, "onednn": 1e-3, "bfloat16": 0.2}


def noise(*shape, seed=1):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


@dataclass
class Case:
    """An encoder, a batch, and the reference's gradients for `input` and for each parameter."""

    encoder: nn.Module
    x: Tensor
    cotangent: Tensor
    expected: dict[str, Tensor]


def in_our_layout(released, model, keys):
    """Return the tensors of a released file under our keys, and in our orientation."""
    layout = getattr(import_module(MODELS[model].module), "LAYOUT", Layout())
    found = {}
    for ours in keys:
        key = ours
        for pattern, replacement in layout.renames.items():
            key = re.sub(pattern, replacement, key)
        transposed = any(re.match(pattern, key) for pattern in layout.transposed)
        found[ours] = released[key].T if transposed else released[key]
    return found


@pytest.fixture(
    scope="module",
    params=[pytest.param(m, marks=pytest.mark.xdist_group(f"gradients-{m}")) for m in REFERENCES],
)
def case(request):
    model = request.param
    build, n_channels, n_times = REFERENCES[model]
    tensors, reference = build()
    channels = CHANNELS if MODELS[model].any_montage else None
    encoder = without_dropout(build_encoder(model, n_times=n_times, channels=channels))
    encoder.load_state_dict(in_our_layout(tensors, model, encoder.state_dict()))
    x = noise(2, n_channels, n_times).requires_grad_()
    features = reference(x)
    cotangent = noise(*features.shape, seed=2)
    features.backward(cotangent)
    gradients = {key: tensor.grad for key, tensor in tensors.items()}
    expected = in_our_layout(gradients, model, dict(encoder.named_parameters()))
    return Case(encoder, x, cotangent, expected | {"input": x.grad})


def test_every_model_with_weights_has_a_reference():
    built_in = {name for name in MODELS if MODELS[name].module.startswith("eegadapt_cli.")}
    built_in -= {"luna-large", "luna-huge"}  # the layers of `luna`, in other sizes
    assert set(REFERENCES) == {name for name in built_in if MODELS[name].weight_bytes}


@pytest.mark.parametrize("frozen", [False, True], ids=["tuned", "frozen"])
@pytest.mark.parametrize("path", TOLERANCE)
def test_an_encoders_gradients_equal_the_references(case, path, frozen, monkeypatch):
    """A frozen encoder, as behind a learned adapter, takes other paths to the input's gradient."""
    if path == "onednn" and not torch.backends.mkldnn.is_available():
        pytest.skip("this torch has no oneDNN")
    if path != "bfloat16":
        monkeypatch.setattr(layers, "USE_ONEDNN", path == "onednn")
        monkeypatch.setattr(strided, "AS_PRODUCTS", path == "float32")
        monkeypatch.setattr(strided, "FEWEST_WINDOWS", 1)
    case.encoder.requires_grad_(not frozen)
    inputs = {"input": case.x}
    if not frozen:
        inputs |= case.encoder.named_parameters()
    with torch.autocast("cpu", torch.bfloat16, enabled=path == "bfloat16"):
        features = case.encoder(case.x)
    found = torch.autograd.grad(features.float(), list(inputs.values()), case.cotangent)
    # Some gradients are zero but for rounding, such as that of a bias before a batch norm.
    floor = 0.1 * torch.stack([case.expected[name].norm() for name in inputs]).median()
    errors = {
        name: float((gradient - case.expected[name]).norm() / case.expected[name].norm().max(floor))
        for name, gradient in zip(inputs, found, strict=True)
    }
    assert not {name: error for name, error in errors.items() if not error < TOLERANCE[path]}


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.02)])
@pytest.mark.parametrize("p", [0.0, 0.5])
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    ("n_keys", "width"), [(5, 8), (12, 8), (19, 8), (23, 8), (19, 64), (130, 8), (130, 64)]
)
def test_each_way_to_attend_has_the_formulas_gradients(n_keys, width, causal, p, dtype, tolerance):
    """The number of keys, the width and the precision choose between the ways."""
    inputs = [
        noise(2, n, 3, width, seed=seed).to(dtype).requires_grad_()
        for seed, n in enumerate((4, n_keys, n_keys))
    ]
    dropout = layers.Dropout(p)
    torch.manual_seed(0)
    found = attend(*inputs, dropout, causal=causal)

    q, k, v = (tensor.double() for tensor in inputs)
    scores = torch.einsum("bqhw,bkhw->bhqk", q, k) / width**0.5
    if causal:
        future = torch.arange(n_keys) > torch.arange(n_keys)[-4:, None]
        scores = scores.masked_fill(future, -torch.inf)
    torch.manual_seed(0)
    mask = dropout(torch.ones(scores.shape))
    expected = torch.einsum("bhqk,bkhw->bqhw", scores.softmax(-1) * mask, v).flatten(2)

    cotangent = noise(*found.shape, seed=3)
    gradients = (torch.autograd.grad(y.float(), inputs, cotangent) for y in (found, expected))
    for one, other in zip(*gradients, strict=True):
        assert relative_error(one.float(), other.float()) < tolerance
