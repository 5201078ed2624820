"""A stored run as a model again."""

from collections import defaultdict
from contextlib import suppress

import numpy as np
import torch

from eegadapt_cli.adapters.sites import overlap
from eegadapt_cli.backbones.checkpoints import State
from eegadapt_cli.datasets.record import Dataset
from eegadapt_cli.errors import EegadaptError
from eegadapt_cli.evaluation.accuracy import Accuracy
from eegadapt_cli.evaluation.metrics import balanced_accuracy
from eegadapt_cli.evaluation.predictions import Confusion
from eegadapt_cli.model.card import ModelCard, licence_terms
from eegadapt_cli.model.config import ModelConfig
from eegadapt_cli.model.familiar import Familiar
from eegadapt_cli.model.trained import TrainedModel
from eegadapt_cli.store.carried_heads import CachedCarry
from eegadapt_cli.store.datasets import load_dataset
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
    config, dataset = read_config(stored, run), None
    with suppress(EegadaptError):  # a run predicts without its dataset
        dataset = load_dataset(stored.workspace, run.spec.dataset, run.data_id)
    return TrainedModel(
        config,
        read_adapter(stored, run),
        pretrained.state if pretrained else None,
        trained_state(stored, run),
        REGIMES[run.spec.regime].tuning,
        model_card(run, _accuracies(stored, run, config, dataset)),
        CachedCarry(stored.workspace, run),
        _familiar(run, dataset) if dataset else None,
    )


def trained_state(stored: Runs, run: Run) -> State:
    """Return every tensor that training changed."""
    arrays = read_weights(stored, run)
    if TUNED in stored.kept(run):
        arrays |= read_weights(stored, run, TUNED)
    return {name: torch.from_numpy(value) for name, value in arrays.items()}


def model_card(run: Run, accuracies: tuple[Accuracy | None, ...]) -> ModelCard:
    assert run.result is not None
    confusion = np.sum(list(run.result.test.values()), axis=0)
    return ModelCard(
        model=run.spec.model,
        adapter=run.spec.adapter_label,
        regime=run.spec.regime,
        weights=run.weights_id,
        **licence_terms(run.spec.model, run.spec.weights),
        code=run.spec.code,
        run=run.id,
        simulated=run.simulated,
        balanced_accuracy=balanced_accuracy(confusion),
        test_subjects=len(run.result.test),
        test_windows=int(confusion.sum()),
        accuracies=accuracies,
    )


def _accuracies(
    stored: Runs, run: Run, config: ModelConfig, dataset: Dataset | None
) -> tuple[Accuracy | None, ...]:
    """Return the test accuracy on each training cap. Under cross-validation, all folds count."""
    tested: dict[str, Confusion] = {}
    for fold in range(run.spec.folds or 0):
        other = run.model_copy(update={"spec": run.spec.model_copy(update={"fold": fold})})
        if (sibling := stored.done(other.planned_id)) and sibling.result:
            tested |= sibling.result.test
    assert run.result is not None
    tested |= run.result.test
    if len(config.caps) == 1:
        return (Accuracy.of(tested.values()),)
    wholes, worn = [cap.whole() for cap in config.caps], defaultdict(set)
    for each in dataset.recordings if dataset else ():
        worn[each.subject].add(tuple(overlap(each.cap.whole(), cap) == 1 for cap in wholes))
    return tuple(
        Accuracy.of(
            own for name, own in tested.items() if {caps[at] for caps in worn[name]} == {True}
        )
        for at in range(len(wholes))
    )


def _familiar(run: Run, dataset: Dataset) -> Familiar:
    parts = dataset.splitter(run.spec.folds).assign(dataset.subject_classes, run.spec.fold or 0)
    seen = [each for each in dataset.recordings if parts[each.subject] != "test"]
    return Familiar.of((each.sha256 for each in seen), [each.sketch for each in seen])
