"""What jobs do. Each is safe to repeat: finished work is found and skipped."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from eegadapt_cli.analysis.cells import grouped
from eegadapt_cli.datasets.record import Dataset
from eegadapt_cli.store.windows import window_entries
from eegadapt_cli.study.jobs import Slot
from eegadapt_cli.study.retention import is_settled, pin
from eegadapt_cli.progress import notice
from eegadapt_cli.store.spec import RunSpec
from eegadapt_cli.store.records import Run
from eegadapt_cli.store.runs import Runs
from eegadapt_cli.store.workspace import Workspace
from eegadapt_cli.training.problem import Problem, rate_of

if TYPE_CHECKING:
    from eegadapt_cli.training.trainer import Trainer


def record_weights(workspace: Workspace, run: Run, slot: Slot) -> None:
    """Check a run's checkpoint and copy it into the workspace."""
    from eegadapt_cli.store.encoders import starting_weights

    starting_weights(workspace, run)


def build_inputs(
    workspace: Workspace, dataset: Dataset, specs: Sequence[RunSpec], slot: Slot
) -> dict[RunSpec, str]:
    """Cache a dataset's windows and matrices, and return the id of each spec's input."""
    ids = {}
    for rate, at_rate in grouped(specs, rate_of).items():
        entries = window_entries(workspace, dataset, rate)
        for spec in at_rate:
            problem = Problem.build(workspace, dataset, spec, entries)
            ids[spec] = problem.input_id()
            if (taken := problem.blueprint.n_times) < (total := entries[0].shape[-1]):
                notice(
                    f"{spec.model} takes the first {taken} of the {total} samples in each window "
                    f"of {dataset.name}, to fit its patches."
                )
    return ids


def build_features(workspace: Workspace, dataset: Dataset, run: Run, slot: Slot) -> None:
    """Cache features that several jobs will read."""
    with _trainer(workspace, dataset, run, slot) as trainer:
        trainer.feature_entries()


def train(
    workspace: Workspace, dataset: Dataset, runs: Sequence[Run], keep_all: bool, slot: Slot
) -> None:
    """Train and store runs that differ only in their seed."""
    from eegadapt_cli.store.save_run import store

    stored = Runs(workspace)
    if runs := [run for run in runs if not is_settled(stored, run, keep_all)]:
        with _trainer(workspace, dataset, runs[0], slot) as trainer:
            for fit in trainer.fits(runs):
                store(fit, trainer)
                if keep_all:
                    pin(stored, fit.run)


@contextmanager
def _trainer(workspace: Workspace, dataset: Dataset, run: Run, slot: Slot) -> Iterator["Trainer"]:
    from eegadapt_cli.store.encoders import starting_weights
    from eegadapt_cli.training.hardware import computing, device_named
    from eegadapt_cli.training.trainer import Trainer

    with computing(slot.threads):
        problem = Problem.build(workspace, dataset, run.spec)
        yield Trainer(problem, starting_weights(workspace, run), device_named(slot.device))
