"""A trained model as one ONNX file."""

import json
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn

from eegadapt_cli.errors import EegadaptError
from eegadapt_cli.store.trained import Trained
from eegadapt_cli.atomic import new_file

TOLERANCE = 1e-3  # on a probability


class _Classifier(nn.Module):
    """Filtered windows in volts, and the person's matrix if it has none, to probabilities."""

    fixed: Tensor | None

    def __init__(self, model: Trained, matrix: Tensor | None) -> None:
        super().__init__()
        self.body, self.head = model.body, model.heads[0]
        self.register_buffer("fixed", matrix)

    def forward(self, windows: Tensor, matrix: Tensor | None = None) -> Tensor:
        mixing = self.fixed if matrix is None else matrix
        assert mixing is not None
        return self.head(self.body(mixing @ windows)).softmax(-1)


def write_onnx(
    model: Trained, matrix: Tensor | None, shape: tuple[int, int], about: dict[str, Any], out: Path
) -> float:
    """Write the file, and return how far its output is from torch's on random windows.

    `shape` is a window's (channels, samples). Without `matrix`, that is the second input.
    """
    network = _Classifier(model, matrix).eval()
    generator = torch.Generator().manual_seed(0)
    inputs = {"windows": 2e-5 * torch.randn(3, *shape, generator=generator)}
    channels = torch.export.Dim.STATIC if matrix is not None else torch.export.Dim("channels")
    axes = {"windows": {0: torch.export.Dim("batch"), 1: channels}}
    if matrix is None:
        n_targets = len(model.blueprint.target.channels)
        inputs["matrix"] = torch.randn(n_targets, shape[0], generator=generator) / shape[0] ** 0.5
        axes["matrix"] = {1: channels}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        try:
            program = torch.onnx.export(
                network,
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=["probabilities"],
                dynamic_shapes=axes,
                dynamo=True,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            raise EegadaptError(
                f"The model {model.blueprint.model} uses operations that ONNX lacks, so it cannot "
                "be exported. Use `eegadapt predict` with it."
            ) from error
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    program.model.metadata_props.update(
        {
            key: value if isinstance(value, str) else json.dumps(value)
            for key, value in about.items()
        }
    )
    inputs["windows"] = inputs["windows"][:2]  # another batch size than was traced
    with new_file(out) as temporary:
        temporary.write_bytes(program.model_proto.SerializeToString())
        session = onnxruntime.InferenceSession(temporary, providers=["CPUExecutionProvider"])
        [got] = session.run(None, {name: value.numpy() for name, value in inputs.items()})
        difference = float(np.abs(got - network(**inputs).numpy()).max())
        if not difference < TOLERANCE:
            raise EegadaptError(
                f"The exported model differs from the run by {difference:.2g} in probability, so "
                "it was not written. Use `eegadapt predict` with this run."
            )
    return difference
