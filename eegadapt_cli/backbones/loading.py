"""Building encoders, and giving them exactly the weights that were asked for."""

from collections.abc import Callable, Sequence
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import nn
from torch.overrides import TorchFunctionMode

from eegadapt_cli.backbones.checkpoints import Layout, State, read_state
from eegadapt_cli.backbones.hub import checkpoint_path
from eegadapt_cli.backbones.inputs import describe_input
from eegadapt_cli.backbones.registry import MODELS


def load_encoder(
    model: str,
    *,
    weights: str | PathLike[str],
    n_times: int,
    channels: Sequence[str] | None = None,
    positions: ArrayLike | None = None,
) -> nn.Module:
    """Return a model's encoder, in eval mode: scaled (batch, channels, n_times) -> features.

    `weights` is "hub", "random" or a file. `channels` names the rows of the input, by default
    the model's own electrodes. `positions` is (channels, 3) in metres, by default the template's.
    """
    model = MODELS.resolve(model)
    MODELS[model].crop(n_times)
    if weights == "random":
        state = None
    else:
        state = read_checkpoint(model, checkpoint_path(model) if weights == "hub" else weights)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(_CONTROL_SEED)
        if state is None and MODELS[model].checkpoint:
            state = random_state(model)
        encoder = build_encoder(
            model, n_times=n_times, channels=channels, positions=positions, state=state
        )
    return encoder.eval()


_CONTROL_SEED = 0


def build_encoder(
    model: str,
    *,
    n_times: int,
    channels: Sequence[str] | None = None,
    positions: ArrayLike | None = None,
    state: State | None = None,
) -> nn.Module:
    """Return an encoder with a copy of `state`, or else weights drawn from torch's generator."""
    backbone = MODELS[model]
    build = import_module(backbone.module).Encoder
    given = describe_input(backbone, n_times, channels, positions)
    if state is None:
        return build(given)
    with _Undrawn():
        encoder = build(given)
    encoder.load_state_dict(state)
    return encoder


def read_checkpoint(model: str, path: str | PathLike[str]) -> State:
    """Return a file's weights under the encoder's own keys, or refuse it, naming the tensors."""
    backbone = MODELS[model]
    layout = getattr(import_module(backbone.module), "LAYOUT", Layout())
    with torch.random.fork_rng(devices=[]), _Undrawn():
        expected = _any_encoder(model).state_dict()
    return read_state(Path(path).expanduser(), expected, layout, backbone.title)


def random_state(model: str) -> State:
    """Return the weights of the untrained control: always the same draw."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(_CONTROL_SEED)
        return dict(_any_encoder(model).state_dict())


def _any_encoder(model: str) -> nn.Module:
    """Build a pretrained model, whose tensors are the same for every input."""
    backbone = MODELS[model]
    n_channels = len(backbone.electrodes)
    positions = torch.zeros(n_channels, 3).numpy()  # spares loading the template
    return build_encoder(model, n_times=backbone.min_times, positions=positions)


class _Undrawn(TorchFunctionMode):
    """Skips the random initialisation of parameters, which is most of the time to build a model."""

    _DRAWS = (nn.init.kaiming_uniform_, nn.init.uniform_, nn.init.normal_)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in self._DRAWS and isinstance(kwargs.get("tensor"), nn.Parameter):
            return kwargs["tensor"]
        return func(*args, **kwargs)
