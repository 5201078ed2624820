"""Each encoder as braindecode or plain torch computes it, with none of our layers.

A builder returns the tensors under the released file's keys, and the function that uses them.
Modules are in training mode without dropout, so a batch norm uses the batch's statistics.
"""

import json
import warnings
from unittest.mock import patch

import mne
import numpy as np
import torch
from standins import FOLDER, make_tensor
from torch import nn
from torch.nn import functional as F

from eegadapt_cli.montage.standard import standard_cap

with warnings.catch_warnings(action="ignore"):
    from braindecode import models

CHANNELS = ["O2", "T7", "Fp1"]


def without_dropout(module):
    for layer in module.modules():
        if "Dropout" in type(layer).__name__:
            layer.p = 0.0
        elif isinstance(layer, nn.MultiheadAttention):
            layer.dropout = 0.0
    return module.train()


def _filled(module):
    """Give a module stand-in values, which keep every layer's effect visible, and return them."""
    tensors = without_dropout(module).state_dict(keep_vars=True)
    for key, tensor in tensors.items():
        tensor.data.copy_(make_tensor(key, list(tensor.shape), str(tensor.dtype)[6:], 3))
    return tensors


def bendr():
    with patch.object(models.bendr, "_BENDRContextualizer", nn.Identity):
        net = models.BENDR(n_chans=20, n_outputs=2, encoder_only=True)
    return _filled(net), net.encoder


def cbramod():
    net = models.CBraMod(return_encoder_output=True)
    net.proj_out = nn.Identity()
    return _filled(net), net


def eegnet():
    net = models.EEGNet(n_chans=3, n_times=64, n_outputs=2, final_layer_with_constraint=True)
    layers = nn.Sequential(*list(net.children())[:-1])
    return _filled(layers), layers


def eegpt():
    info = [{"ch_name": name.upper()} for name in CHANNELS]
    net = models.EEGPT(n_outputs=2, n_times=96, chs_info=info, chan_proj_type="none")
    sites = net.chans_id.clone()
    return _filled(net), lambda x: net.target_encoder(x, sites)


def labram():
    net = models.Labram(n_times=3000, n_chans=128, n_outputs=2)
    tensors = _filled(net)
    short = without_dropout(models.Labram(n_times=400, n_chans=3, n_outputs=2))

    def forward(x):
        cut = tensors | {"temporal_embedding": tensors["temporal_embedding"][:, :3]}
        options = {"return_features": True, "ch_names": CHANNELS}
        return torch.func.functional_call(short, cut, x, options)["features"].unflatten(1, (3, 2))

    return tensors, forward


def luna():
    with warnings.catch_warnings(action="ignore"):
        net = models.LUNA(n_outputs=2)
    net.final_layer = nn.Identity()
    for mlp in net.channel_location_embedder, net.cross_attn.ffn:  # braindecode leaves these out
        mlp.norm = nn.LayerNorm(mlp.fc2.in_features)
        mlp.fc2.register_forward_pre_hook(lambda _, args, norm=mlp.norm: norm(*args))
    tensors = {k.replace("n_embedder", "n_embedder.0"): v for k, v in _filled(net).items()}
    positions = torch.tensor([channel.position for channel in standard_cap(CHANNELS).channels])
    return tensors, lambda x: net(x, channel_locations=positions.expand(len(x), -1, -1))


def neurogpt_encoder():
    with warnings.catch_warnings(action="ignore"):
        net = models.EEGConformer(n_chans=22, n_times=500, n_outputs=2)
    for block in net.transformer:  # Neuro-GPT scales by the whole width, not by that of a head
        block[0].fn[1].queries.register_forward_hook(lambda _, __, q: q * (4 / 40) ** 0.5)
        block[0].fn[1].att_drop = 0.0

    def forward(x):
        chunks = torch.stack([x[..., :500], x[..., -500:]], 1).flatten(0, 1)
        return net.transformer(net.patch_embedding(chunks[:, None])).reshape(len(x), 2, -1)

    return {f"encoder.{key}": tensor for key, tensor in _filled(net).items()}, forward


def neurogpt():
    tensors, chunks = neurogpt_encoder()
    for key, spec in json.loads((FOLDER / "neurogpt.json").read_text())["tensors"].items():
        if not key.startswith(("encoder.", "unembedder.", "decoder.transformer.wte")):
            tensors[key] = make_tensor(key, spec["shape"], spec["dtype"], 3).requires_grad_()

    def dense(name, x):
        weight = tensors[f"{name}.weight"]
        return x @ (weight if ".c_" in name else weight.T) + tensors[f"{name}.bias"]

    def norm(name, x):
        return F.layer_norm(x, (1024,), tensors[f"{name}.weight"], tensors[f"{name}.bias"])

    def forward(x):
        x = torch.cat([chunks(x), tensors["embedder.cls_embed"].expand(len(x), -1, -1)], 1)
        x = norm("embedder.embed_model.model.1", dense("embedder.embed_model.model.0", x))
        x = x + tensors["decoder.transformer.wpe.weight"][:3]
        for depth in range(6):
            block = f"decoder.transformer.h.{depth}"
            qkv = dense(f"{block}.attn.c_attn", norm(f"{block}.ln_1", x))
            q, k, v = qkv.unflatten(-1, (3, 16, 64)).permute(2, 0, 3, 1, 4)
            attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + dense(f"{block}.attn.c_proj", attended.transpose(1, 2).flatten(2))
            hidden = dense(f"{block}.mlp.c_fc", norm(f"{block}.ln_2", x))
            x = x + dense(f"{block}.mlp.c_proj", F.gelu(hidden, approximate="tanh"))
        return dense("decoder.pooler_layer.0", norm("decoder.transformer.ln_f", x[:, -1])).tanh()

    return tensors, forward


def reve():
    with patch.object(models.reve, "RevePositionBank", nn.Identity):  # it would download
        net = models.REVE(n_outputs=2, n_chans=3, n_times=380)
    template = mne.channels.make_standard_montage("colin27_1005").get_positions()["ch_pos"]
    positions = torch.tensor(np.array([template[name] for name in CHANNELS])).float()

    def forward(x):
        return net(x, positions.expand(len(x), -1, -1), return_features=True)["features"]

    return _filled(net), forward


# The builder, and the channels and samples of a window: two patches or chunks of each.
REFERENCES = {
    "bendr": (bendr, 20, 289),
    "cbramod": (cbramod, 3, 400),
    "eegnet": (eegnet, 3, 64),
    "eegpt": (eegpt, 3, 96),
    "labram": (labram, 3, 400),
    "luna": (luna, 3, 80),
    "neurogpt": (neurogpt, 22, 600),
    "neurogpt-encoder": (neurogpt_encoder, 22, 600),
    "reve": (reve, 3, 380),
}
