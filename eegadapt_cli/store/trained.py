"""A stored run as a model again."""

import torch

from eegadapt_cli.backbones.checkpoints import State
from eegadapt_cli.errors import EegadaptError
from eegadapt_cli.model.card import ModelCard, licence_terms
from eegadapt_cli.model.trained import TrainedModel
from eegadapt_cli.store.encoders import starting_weights
from eegadapt_cli.store.model_parts import read_adapter, read_config, read_weights
from eegadapt_cli.store.records import Run
from eegadapt_cli.store.runs import TUNED, Runs
from eegadapt_cli.training.regimes import REGIMES


def load_run(stored: Runs, run: Run) -> TrainedModel:
    """Assemble a finished run's model, on the CPU."""
    if stored.lacks_encoder(run):
        raise EegadaptError(
            f"Run {run.id} has no fine-tuned encoder: only a cell's best seed keeps one. Name "
            f"the cell ({run.spec.cell}), or repeat its `train` with --keep-weights all."
        )
    pretrained = starting_weights(stored.workspace, run)
    return TrainedModel(
        read_config(stored, run),
        read_adapter(stored, run),
        pretrained.state if pretrained else None,
        trained_state(stored, run),
        REGIMES[run.spec.regime].tuning,
        model_card(run),
    )


def trained_state(stored: Runs, run: Run) -> State:
    """Return every tensor that training changed."""
    arrays = read_weights(stored, run)
    if TUNED in stored.kept(run):
        arrays |= read_weights(stored, run, TUNED)
    return {name: torch.from_numpy(value) for name, value in arrays.items()}


def model_card(run: Run) -> ModelCard:
    return ModelCard(
        model=run.spec.model,
        adapter=run.spec.adapter_label,
        regime=run.spec.regime,
        weights=run.weights_id,
        **licence_terms(run.spec.model, run.spec.weights),
        code=run.spec.code,
        run=run.id,
        simulated=run.simulated,
    )
