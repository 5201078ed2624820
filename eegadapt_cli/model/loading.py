"""A model file as a model again. Only a network makes this import torch."""

from os import PathLike
from pathlib import Path

from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.model.model_file import ModelFile
from eegadapt_cli.model.stacked import StackedModel
from eegadapt_cli.model.tangent import TangentModel
from eegadapt_cli.model.trained import TrainedModel
from eegadapt_cli.prefixes import strip_prefix


def model_from_file(file: ModelFile) -> TrainedModel:
    """Assemble the model that a file holds, if today's code computes what it did."""
    model: TrainedModel
    if MODELS[file.config.model].stacks:
        model = StackedModel(file.config, file.adapter, file.arrays, file.card)
    elif MODELS[file.config.model].tangent:
        model = TangentModel(file.config, file.adapter, file.arrays, file.card)
    else:
        from eegadapt_cli.model.neural import NeuralModel, tensors

        state = tensors(file.arrays)
        encoder = strip_prefix("encoder", state)
        model = NeuralModel(file.config, file.adapter, encoder, state, "frozen", file.card)
    file.check_features(model.example())
    model.carried, model.familiar = file.carried, file.familiar
    return model


def load_model(path: str | PathLike[str], *, device: str = "cpu") -> TrainedModel:
    """Load a model file. This needs no workspace and no hub, and runs no code from the file.

    Parameters
    ----------
    path : path
        A `.safetensors` file that `export` or a model's `save` wrote.
    device : str
        `cpu`, `mps`, `cuda`, `cuda:N` or `auto`.

    Returns
    -------
    TrainedModel
        It has `predict`, `predict_proba`, `predictions` and `embed`. A network is a frozen torch
        module in eval mode.
    """
    model = model_from_file(ModelFile.open(Path(path)))
    model.card.tell_caveats()
    return model.on(device)
