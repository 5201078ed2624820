"""A stored run as a model again."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from eegadapt_cli.adapters.adaptation import Signals, adapt
from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.errors import EegadaptError
from eegadapt_cli.progress import Advance, notice
from eegadapt_cli.store.records import Run
from eegadapt_cli.store.runs import TUNED, WEIGHTS, Runs
from eegadapt_cli.model.config import read_blueprint
from eegadapt_cli.store.encoders import starting_weights
from eegadapt_cli.model.network import Body, Mixer, new_head, under
from eegadapt_cli.training.problem import recipe_of
from eegadapt_cli.training.regimes import REGIMES


def tell_controls(run: Run) -> None:
    """Say so if a model that is about to be used is only a control or a toy."""
    if run.spec.weights == "random":
        notice("This run started from random weights: it is a control, not a pretrained model.")
    if run.simulated:
        notice("This run was trained on simulated data.")


class Trained:
    """The network of one run, or of several seeds that differ only in their head."""

    def __init__(self, stored: Runs, runs: Sequence[Run], device: torch.device) -> None:
        run = runs[0]
        if stored.lacks_encoder(run):
            raise EegadaptError(
                f"Run {run.id} has no fine-tuned encoder: only a cell's best seed keeps one. Name "
                f"the cell ({run.spec.cell}), or repeat its `train` with --keep-weights all."
            )
        self.blueprint, self.recipe = read_blueprint(stored, run), recipe_of(run.spec)
        self._device = device
        states = [load_file(stored.file(each, WEIGHTS)) for each in runs]
        self._learned = under("mixer", states[0])
        self.body = Body(self.blueprint, starting_weights(stored.workspace, run))
        self.body.scaling.load_state_dict(under("scaling", states[0]))
        self.body.tune(REGIMES[run.spec.regime].tuning)
        tuned = load_file(stored.file(run, TUNED)) if TUNED in stored.kept(run) else states[0]
        for name, value in self.body.trained_state().items():
            value.copy_(tuned[f"encoder.{name}"])
        self.body.requires_grad_(False)
        example = torch.randn(1, len(self.blueprint.target.channels), self.blueprint.n_times)
        shape = tuple(self.body(example * 1e-5).shape[1:])
        self.body.to(device)
        self.heads = [new_head(self.blueprint, shape).requires_grad_(False) for _ in runs]
        for head, state in zip(self.heads, states, strict=True):
            head.to(device).load_state_dict(under("head", state))

    def matrices(self, signals: Sequence[Signals]) -> list[Tensor]:
        """Return the matrix for each recording, built as in training."""
        adaptation = adapt(
            self.recipe, MODELS[self.blueprint.model], signals, home=self.blueprint.home
        )
        if adaptation.target.names != self.blueprint.target.names:
            raise EegadaptError(
                f"The model {self.blueprint.model} now takes other channels than when this run "
                "was trained. Install the version of it that trained the run."
            )
        mixer = Mixer(adaptation)
        mixer.load_state_dict(self._learned)
        return [
            mixer.matrix(group, len(each.cap.channels)).to(self._device)
            for each, group in zip(signals, adaptation.group, strict=True)
        ]

    def probabilities(
        self, blocks: Iterable[np.ndarray], matrix: Tensor, advance: Advance
    ) -> np.ndarray:
        """Return (heads, windows, classes) for one recording."""
        parts = []
        for features in self.body.features(blocks, matrix):
            parts.append(torch.stack([head(features) for head in self.heads]).softmax(-1).cpu())
            advance(len(features))
        probabilities = torch.cat(parts, 1)
        if not probabilities.isfinite().all():
            raise EegadaptError(
                "The model's output is not finite. Check the recording with `eegadapt inspect`."
            )
        return probabilities.numpy()
