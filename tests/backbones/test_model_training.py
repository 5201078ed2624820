"""What the trainer and the exporter rely on, for every model."""

import copy
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from standins import relative_error
from torch import nn
from torch.func import functional_call, stack_module_state, vmap

from eegadapt_cli.backbones.heads import build_head
from eegadapt_cli.backbones.layers import Dropout, linear
from eegadapt_cli.backbones.loading import build_encoder
from eegadapt_cli.backbones.lowrank import add_low_rank
from eegadapt_cli.backbones.registry import HEADS, MODELS
from eegadapt_cli.backbones.scaling import build_scaling

PRETRAINED = ["bendr", "neurogpt", "neurogpt-encoder", "eegpt", "luna", "cbramod", "labram", "reve"]
FEATURES = {
    "bendr": (512, 5),
    "neurogpt": (1024,),
    "neurogpt-encoder": (2, 1080),
    "eegpt": (3, 4, 512),
    "luna": (5, 256),
    "cbramod": (3, 2, 200),
    "labram": (3, 2, 200),
    "reve": (3, 2, 512),
    "eegnet": (16, 1, 4),
    "tangent": (6,),
}


def network(model, steps=1):
    """Return scaling, encoder and head in a row, and windows in volts with one flat channel."""
    torch.manual_seed(0)
    backbone = MODELS[model]
    channels = ("C3", "Cz", "O2") if backbone.any_montage else backbone.electrodes
    n_times = backbone.min_times + steps * max(backbone.stride, 32)
    x = 2e-5 * torch.randn(3, len(channels), n_times)
    x[0, 1] = 0
    scaling = build_scaling(backbone.scaling, len(channels))
    scaling.fit([x])
    encoder = build_encoder(model, n_times=n_times, channels=channels).eval()
    with torch.no_grad():
        head = build_head(model, "own", encoder(scaling(x)).shape[1:], 3).eval()
    return nn.Sequential(scaling, encoder, head), x


def without_gradient(module):
    return [name for name, p in module.named_parameters() if p.requires_grad and p.grad is None]


@pytest.mark.parametrize("model", [*PRETRAINED, "eegnet"])
def test_every_weight_trains_and_low_rank_updates_start_from_the_same_model(model):
    net, x = network(model)
    encoder = net[1]
    with torch.autocast("cpu", torch.bfloat16):
        net.train()(x.requires_grad_()).float().square().sum().backward()
    assert not without_gradient(net)
    assert x.grad.isfinite().all() and x.grad.any()
    if model == "eegnet":
        return
    before, old = net.eval()(x), set(encoder.parameters())
    add_low_rank(encoder, dora=PRETRAINED.index(model) % 2 == 0)
    assert {p for p in encoder.parameters() if p.requires_grad} == set(encoder.parameters()) - old
    after = net(x)
    assert relative_error(after, before) < 1e-4
    after.square().sum().backward()
    assert not without_gradient(encoder)


@pytest.mark.parametrize("model", ["bendr", "neurogpt-encoder", "luna", "cbramod"])
def test_dropout_follows_torchs_seed(model):
    net, x = network(model)
    outputs = []
    for seed in 1, 1, 2:
        torch.manual_seed(seed)
        outputs.append(net[:2].train()(x))
    assert torch.equal(outputs[0], outputs[1])
    assert not torch.equal(outputs[0], outputs[2])


@pytest.mark.parametrize("p", [0.1, 0.5])
def test_dropout_drops_its_share_independently_and_keeps_the_mean(p):
    torch.manual_seed(0)
    first, second = (Dropout(p)(torch.ones(999, 1001)).flatten() for _ in range(2))
    assert (first == 0).float().mean() == pytest.approx(p, abs=2e-3)
    assert first.mean() == pytest.approx(1, abs=4e-3)
    for other in second, first.roll(1):
        assert abs(np.corrcoef(first, other)[0, 1]) < 5e-3


@pytest.mark.parametrize("shape", [(5,), (1, 5), (7, 5), (2, 3, 5), (0, 5)])
def test_the_quick_linear_layer_equals_torchs_on_strided_tensors(shape, monkeypatch):
    if not torch.backends.mkldnn.is_available():
        pytest.skip("this torch has no oneDNN")
    monkeypatch.setattr("eegadapt_cli.backbones.layers.USE_ONEDNN", True)
    torch.manual_seed(0)
    inputs = [torch.randn(*size, 2)[..., 0].requires_grad_() for size in (shape, (4, 5), (4,))]
    found, expected = linear(*inputs), nn.functional.linear(*inputs)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), inputs) for y in (found, expected)))


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("model", FEATURES)
def test_stacked_heads_equal_single_ones(model, head):
    torch.manual_seed(0)
    heads = [build_head(model, head, FEATURES[model], 3).eval() for _ in range(2)]
    x = torch.randn(2, 4, *FEATURES[model])
    parameters, buffers = stack_module_state(heads)
    assert not buffers
    together = vmap(lambda p, x: functional_call(heads[0], p, x))(parameters, x)
    assert together.shape == (2, 4, 3)
    together.square().sum().backward()
    heads[1](x[1]).square().sum().backward()
    for name, parameter in heads[1].named_parameters():
        torch.testing.assert_close(parameters[name].grad[1], parameter.grad, rtol=1e-3, atol=1e-4)


def test_the_pooled_head_averages_over_tokens():
    for model, axes in ("bendr", [2]), ("eegpt", [1, 2]):
        head, x = build_head(model, "pooled", FEATURES[model], 3), torch.randn(2, *FEATURES[model])
        torch.testing.assert_close(head(x), head[-1](x.mean(axes)))


@pytest.mark.parametrize(
    "model", ["bendr", "neurogpt", "eegpt", "luna", "cbramod", "labram", "reve"]
)
@pytest.mark.parametrize("device", ["meta", "cuda"])
@pytest.mark.slow
def test_nothing_is_tied_to_the_cpu(model, device, monkeypatch):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    net, x = network(model)
    moved = copy.deepcopy(net).to(device)
    if device == "cuda":
        assert relative_error(moved(x.cuda()).cpu(), net(x)) < 1e-2  # convolutions use TF32
    else:  # tensors without values, which still show a mix of devices, but have no autocast
        monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    moved.train()(x.to(device)).sum().backward()
    assert not without_gradient(moved)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "dora"),
    [
        *((model, None) for model in [*PRETRAINED, "eegnet"]),
        ("neurogpt-encoder", False),
        ("bendr", True),
    ],
)
def test_onnx_runtime_gives_the_same_logits_for_any_batch(model, dora, tmp_path):
    import onnxruntime

    net, x = network(model, steps=2)
    if dora is not None:
        add_low_rank(net[1], dora=dora)
        for parameter in net[1].parameters():
            if parameter.requires_grad:
                parameter.data += 0.02 * torch.randn_like(parameter)
    path = tmp_path / "model.onnx"
    torch.onnx.export(
        net.eval(),
        (x,),
        path,
        input_names=["x"],
        dynamic_shapes=({0: torch.export.Dim("batch")},),
        dynamo=True,
        verbose=False,
    )
    session = onnxruntime.InferenceSession(path)
    for batch in x[:1], torch.cat([x, 2 * x.flip(-1)]):
        assert relative_error(session.run(None, {"x": batch.numpy()})[0], net(batch)) < 1e-4
