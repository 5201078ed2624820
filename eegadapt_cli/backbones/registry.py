"""The models, heads and scalings by name. Nothing here imports torch."""

from collections.abc import Iterable
from dataclasses import replace

from eegadapt_cli.backbones.description import TEN_TWENTY, Backbone, Checkpoint
from eegadapt_cli.backbones.electrodes import (
    CBRAMOD_ORDER,
    EEGPT_TABLE,
    LABRAM_SITES,
    NEUROGPT_ORDER,
)
from eegadapt_cli.errors import UsageError
from eegadapt_cli.names import Registry, expand, resolve, split_list, squash

PAPER_MODELS = ("bendr", "neurogpt", "eegpt", "luna", "cbramod")
HEADS = ("own", "linear", "pooled", "mlp")
POOLS = ("none", "mean")  # of the features of a window's tokens
# These keep a window's shape, so one can stand in for another. `bendr` and `tangent` do not.
SCALINGS = ("zscore", "recording", "minmax", "microvolts", "millivolts")

_NEUROGPT = Backbone(
    title="Neuro-GPT",
    module="eegadapt_cli.backbones.neurogpt",
    replayable=True,
    sfreq=250,
    scaling="zscore",
    band=(0.5, 100),
    checkpoint=Checkpoint(
        "wenhuic/Neuro-GPT",
        "pretrained_model/pytorch_model.bin",
        "2e0b940580db95e6237227c27c13b2319909d0fc",
        "GPL-3.0",
        sharing="A model made from these weights may be shared only under GPL-3.0.",
    ),
    electrodes=NEUROGPT_ORDER,
    any_montage=False,
    min_times=500,
    max_times=500 + 510 * 450,  # 512 positions, one of which is the class token's
    weight_bytes=3.1e8,
    gflop=0.0071,
    feature_bytes=47,
    activation_bytes=6.3e4,
    blocks=6,
    block_bytes=1.8e2,
)

_LUNA_BASE = Checkpoint(
    "PulpBio/LUNA",
    "LUNA_base.safetensors",
    "999c1af0fd6fbfb43ed47169c61fe9faa49cfe9f",
    "CC BY-ND 4.0",
    sharing="CC BY-ND 4.0 does not allow you to share fine-tuned or altered weights.",
)
_LUNA = Backbone(
    title="LUNA",
    module="eegadapt_cli.backbones.luna",
    replayable=True,
    sfreq=256,
    scaling="zscore",
    checkpoint=_LUNA_BASE,
    band=(0.1, 75),
    needs_positions=True,
    min_times=40,
    stride=40,
    weight_bytes=2.6e7,
    gflop=0.0053,
    feature_bytes=3.4e2,
    activation_bytes=1.2e5,
    blocks=8,
)

_BUILT_IN = {
    "bendr": Backbone(
        title="BENDR",
        module="eegadapt_cli.backbones.bendr",
        replayable=True,
        sfreq=256,
        scaling="bendr",
        checkpoint=Checkpoint(
            "braindecode/braindecode-bendr",
            "model.safetensors",
            "191f221cd56de8203899ea9a8d0f43238724f8b6",
            "none stated",
            sharing="These weights state no licence. Ask their authors before you share them.",
        ),
        electrodes=TEN_TWENTY,
        any_montage=False,
        min_times=289,
        cpu_batch=8,  # glibc hands larger activations back after each pass, and faults them in anew
        weight_bytes=1.6e7,
        gflop=0.0072,
        feature_bytes=3e2,
        activation_bytes=5.6e4,
        blocks=6,
        block_bytes=6e2,
    ),
    "neurogpt": _NEUROGPT,
    "eegpt": Backbone(
        title="EEGPT",
        module="eegadapt_cli.backbones.eegpt",
        replayable=True,
        sfreq=256,
        scaling="millivolts",
        checkpoint=Checkpoint(
            "braindecode/eegpt-pretrained",
            "model.safetensors",
            "e41cb3ae2ce4fd9eb736862292c91f8128d15618",
            "BSD-3-Clause",
        ),
        vocabulary=frozenset(EEGPT_TABLE),
        min_times=64,
        stride=32,
        deterministic=True,
        weight_bytes=1e8,
        gflop=0.44,
        feature_bytes=3.3e3,
        activation_bytes=2.3e6,
        blocks=8,
        block_bytes=1.9e4,
    ),
    "luna": _LUNA,
    "cbramod": Backbone(
        title="CBraMod",
        module="eegadapt_cli.backbones.cbramod",
        replayable=True,
        sfreq=200,
        scaling="microvolts",
        checkpoint=Checkpoint(
            "braindecode/cbramod-pretrained",
            "model.safetensors",
            "584cdc415913739a05d84bf0c1cb3db397764507",
            "BSD-3-Clause",
        ),
        band=(0.3, 75),
        electrodes=CBRAMOD_ORDER,
        min_times=200,
        stride=200,
        weight_bytes=2e7,
        gflop=0.01,
        feature_bytes=8e2,
        activation_bytes=2.4e5,
        blocks=12,
    ),
    "neurogpt-encoder": replace(
        _NEUROGPT,
        title="Neuro-GPT encoder",
        module="eegadapt_cli.backbones.neurogpt_encoder",
        max_times=None,
        weight_bytes=6.2e5,
        gflop=0.00076,
        feature_bytes=1.5e2,
        activation_bytes=4.4e4,
        block_bytes=None,
    ),
    "luna-large": replace(
        _LUNA,
        title="LUNA-large",
        module="eegadapt_cli.backbones.luna_large",
        checkpoint=replace(_LUNA_BASE, file="LUNA_large.safetensors"),
        weight_bytes=1.6e8,
        gflop=0.029,
        feature_bytes=7.8e2,
        activation_bytes=3e5,
        blocks=10,
    ),
    "luna-huge": replace(
        _LUNA,
        title="LUNA-huge",
        module="eegadapt_cli.backbones.luna_huge",
        checkpoint=replace(_LUNA_BASE, file="LUNA_huge.safetensors"),
        weight_bytes=1.2e9,
        gflop=0.21,
        feature_bytes=1.4e3,
        activation_bytes=9e5,
        blocks=24,
    ),
    "labram": Backbone(
        title="LaBraM",
        module="eegadapt_cli.backbones.labram",
        replayable=True,
        sfreq=200,
        scaling="microvolts",
        band=(0.1, 75),
        checkpoint=Checkpoint(
            "braindecode/labram-pretrained",
            "model.safetensors",
            "0563b6c626e7b40d9a36653b763715db94d945d7",
            "BSD-3-Clause",
            named_by_content=True,
        ),
        vocabulary=frozenset(LABRAM_SITES),
        old_names=True,
        min_times=200,
        stride=200,
        max_times=3000,
        deterministic=True,
        weight_bytes=2.3e7,
        gflop=0.012,
        feature_bytes=8e2,
        activation_bytes=2.6e5,
        blocks=12,
    ),
    "reve": Backbone(
        title="REVE",
        module="eegadapt_cli.backbones.reve",
        sfreq=200,
        scaling="recording",
        band=(0.5, 99.5),
        checkpoint=Checkpoint(
            "brain-bzh/reve-base",
            "model.safetensors",
            "dc2a075c287bb2f6c04ee5875bd79535a0f7dba6",
            "the authors' responsible use agreement",
            sharing="Its authors do not allow you to share these weights or models made from them.",
            named_by_content=True,
        ),
        needs_positions=True,
        min_times=200,
        stride=180,
        deterministic=True,
        weight_bytes=2.8e8,
        gflop=0.14,
        feature_bytes=2e3,
        activation_bytes=9.8e5,
        blocks=22,
    ),
    "eegnet": Backbone(
        title="EEGNet",
        module="eegadapt_cli.backbones.eegnet",
        replayable=True,
        sfreq=128,
        scaling="zscore",
        checkpoint=None,
        min_times=32,
        regime="scratch",
        weight_bytes=5.6e3,
        gflop=0.00014,
        feature_bytes=13,
        activation_bytes=1.1e4,
    ),
    "tangent": Backbone(
        title="Tangent space",
        module="eegadapt_cli.backbones.tangent",
        sfreq=200,
        scaling="oas",
        checkpoint=None,
        min_times=2,
        regime="logistic",
        tangent=True,
        weight_bytes=0,
        gflop=1e-5,
        feature_bytes=10,
        activation_bytes=0,
    ),
    **{
        name: Backbone(
            title=title,
            module="eegadapt_cli.conventional",
            sfreq=200,
            scaling="none",
            checkpoint=None,
            min_times=2,
            regime="stack",
            weight_bytes=0,
            gflop=1e-4,
            feature_bytes=100,
            activation_bytes=0,
        )
        for name, title in {
            "filterbank": "Filter bank",
            "xdawn": "xDAWN",
            "spectrum": "Spectrum",
            "auto": "Auto",
        }.items()
    },
}
BASELINES = ("tangent", "filterbank", "xdawn", "spectrum")

MODELS = Registry("model", _BUILT_IN, group="eegadapt.backbones")


def model_names(typed: str | Iterable[str] | None) -> list[str]:
    """Return the models in a typed list, where `all` is the paper's five and `baselines` ours."""
    names = [
        name
        for item in split_list(typed)
        for name in (BASELINES if squash(item) in ("baselines", "baseline") else [item])
    ]
    return expand(names, MODELS.resolve, PAPER_MODELS)


def resolve_scaling(model: str, name: str | None) -> str:
    """Return the scaling that a model gets when `name` is asked for; None or `own` is its own."""
    backbone = MODELS[model]
    name = None if squash(name or "") == "own" else name
    scaling = resolve(
        "scaling", name or backbone.scaling, {**dict.fromkeys(SCALINGS), backbone.scaling: None}
    )
    if backbone.scaling not in SCALINGS and scaling != backbone.scaling:
        raise UsageError(
            f"{backbone.title} works only with its own scaling, not '{scaling}'. "
            "Leave the scaling out."
        )
    return scaling
