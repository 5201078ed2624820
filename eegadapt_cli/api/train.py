"""Train a grid of runs."""

from os import PathLike
from typing import Any

from eegadapt_cli.analysis.metrics import run_row
from eegadapt_cli.store.preparing import ensure_dataset
from eegadapt_cli.datasets.record import Dataset
from eegadapt_cli.store.datasets import load_dataset, prepared
from eegadapt_cli.datasets.registry import DATASETS
from eegadapt_cli.evaluation.splitters import check_split
from eegadapt_cli.store.windows import check_unchanged
from eegadapt_cli.errors import UsageError
from eegadapt_cli.study.costs import Size
from eegadapt_cli.study.estimate import estimate
from eegadapt_cli.study.grid import plan
from eegadapt_cli.study.resources import Resources
from eegadapt_cli.study.runner import Runner
from eegadapt_cli.study.definition import Study, read_study
from eegadapt_cli.names import resolve, squash
from eegadapt_cli.progress import notice
from eegadapt_cli.store.records import Run
from eegadapt_cli.store.runs import Runs
from eegadapt_cli.store.workspace import Location, Workspace
from eegadapt_cli.training.problem import recipe_of, split_of


def train(
    *,
    spec: str | PathLike[str] | None = None,
    study: str | None = None,
    dry_run: bool = False,
    workspace: Location = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """Train every combination that the options name, and return a row per run.

    The options are those of `eegadapt train`, with underscores: `dataset`, `model`, `adapter`,
    `regime`, `seeds`, `weights`, `epochs`, `workers` and so on. Finished runs are not repeated. A
    run that fails has the `status` "failed" and no score. With `dry_run`, nothing is trained and
    the rows are cells with their estimated cost.
    """
    if dry_run:
        return preview(spec, study, workspace, options)
    return [run_row(run) for run in train_runs(spec, study, workspace, options)]


def train_runs(
    spec: str | PathLike[str] | None, study: str | None, location: Location, options: dict[str, Any]
) -> list[Run]:
    """Train as `train` does, and return the runs' records."""
    workspace = Workspace.at(location)
    wanted, resources = _read(spec, study, options)
    datasets = {name: ensure_dataset(workspace, name) for name in _names(workspace, wanted)}
    planned = plan(wanted, datasets)
    _check(planned, datasets)
    for dataset in datasets.values():
        check_unchanged(dataset)  # else finished runs would pass for results on the edited files
    return Runner(workspace, datasets, resources).run(planned)


def preview(
    spec: str | PathLike[str] | None, study: str | None, location: Location, options: dict[str, Any]
) -> list[dict[str, Any]]:
    """Return a study's cells with what is done and what the rest would cost. Nothing is written."""
    workspace = Workspace.at(location)
    wanted, resources = _read(spec, study, options)
    ready = prepared(workspace)
    datasets = {
        name: load_dataset(workspace, name) if name in ready else None
        for name in _names(workspace, wanted)
    }
    planned = plan(wanted, datasets, dry=True)
    _check(planned, {name: dataset for name, dataset in datasets.items() if dataset})
    sizes = {
        name: Size.of(dataset) if dataset else Size(*DATASETS[name].size)
        for name, dataset in datasets.items()
    }
    return estimate(Runs(workspace), planned, sizes, resources.keep_weights == "all")


def _read(
    spec: str | PathLike[str] | None, study: str | None, options: dict[str, Any]
) -> tuple[Study, Resources]:
    how = {key: value for key, value in options.items() if key in Resources.model_fields}
    what = {key: value for key, value in options.items() if key not in how}
    return read_study(what, spec, study), Resources.read(how)


def _names(workspace: Workspace, study: Study) -> list[str]:
    ready = prepared(workspace)
    names = []
    for typed in study.dataset or ["all"]:
        if squash(typed) == "all":
            names += ready
        else:
            names.append(
                resolve("dataset", typed, dict.fromkeys([*ready, *DATASETS]), DATASETS.aliases)
            )
    if not names:
        raise UsageError(
            f"No dataset is prepared in {workspace.root}. Run `eegadapt prepare` first, or name a "
            "built-in one, as in --dataset simulated."
        )
    return list(dict.fromkeys(names))


def _check(planned: list[Run], datasets: dict[str, Dataset]) -> None:
    """Refuse a split that cannot be trained on, and say what re-centering does to these labels."""
    specs = [run.spec for run in planned if run.spec.seed == 0 and run.spec.dataset in datasets]
    for spec in {(spec.dataset, spec.fold): spec for spec in specs}.values():
        check_split(datasets[spec.dataset], split_of(datasets[spec.dataset], spec))
    for name in {spec.dataset for spec in specs if recipe_of(spec).recentres}:
        if datasets[name].labels_per_subject:
            notice(
                f"Each person in {name} has one label. Re-centering removes the differences in "
                "covariance between people, and with them any that tell the classes apart."
            )
