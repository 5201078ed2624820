"""A study to its runs, with every impossible combination refused before anything loads."""

import re
from collections.abc import Iterator, Mapping
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

from eegadapt_cli.adapters.registry import Recipe
from eegadapt_cli.backbones.hub import cached_path, checkpoint_path
from eegadapt_cli.backbones.registry import MODELS, resolve_scaling
from eegadapt_cli.datasets.record import Dataset
from eegadapt_cli.errors import EegadaptError, UsageError
from eegadapt_cli.study.definition import Settings, Study
from eegadapt_cli.identity import digest, file_digest
from eegadapt_cli.names import squash
from eegadapt_cli.progress import notice
from eegadapt_cli.store.spec import SEARCHABLE, RunSpec
from eegadapt_cli.store.records import FORMAT, Run
from eegadapt_cli.training.problem import rate_of, recipe_of
from eegadapt_cli.training.regimes import REGIMES
from eegadapt_cli.study.sharing import cell_key

MAX_RUNS = 100_000
# What only gradient descent reads. A solver's run keeps the defaults, so that they do not split it.
_DESCENT = {
    name: Settings.model_fields[name].default
    for name in ("head", "lr", "epochs", "batch_size", "warmup", "patience", "weight_decay")
}


def plan(study: Study, datasets: Mapping[str, Dataset | None], *, dry: bool = False) -> list[Run]:
    """Return a study's runs. A dataset is None where a dry run finds it unprepared."""
    cells: list[RunSpec] = []
    refusals: dict[str, None] = {}
    for count, spec in enumerate(_cells(study, list(datasets)), 1):
        if count * study.seeds * (study.folds or 1) > MAX_RUNS:
            raise UsageError(
                f"This study has more than {MAX_RUNS:,} runs, the limit for one command. "
                "Use fewer seeds, folds or values, or split it by dataset."
            )
        if reason := _refusal(spec, datasets[spec.dataset]):
            refusals[reason] = None
        else:
            cells.append(spec)
    if not cells:
        raise UsageError("\n".join(refusals))
    for reason in refusals:
        notice(f"Skipped: {reason}")
    identify = cache(partial(weights_id, dry=dry))
    return [
        run
        for spec in dict.fromkeys(cells)
        for run in _runs(
            spec, study, datasets[spec.dataset], identify(spec.model, spec.weights, spec.revision)
        )
    ]


def weights_id(model: str, weights: str, revision: str | None, *, dry: bool) -> str:
    """Name starting weights by their content, or by a hub commit, which never changes."""
    checkpoint = MODELS[model].checkpoint
    if checkpoint is None or weights == "random":
        return weights
    if weights != "hub":
        if not Path(weights).is_file():
            raise EegadaptError(
                f"There is no checkpoint file {weights}. --weights takes hub, random or a file."
            )
        return f"sha256:{file_digest(Path(weights))}"
    commit = revision or checkpoint.revision
    if re.fullmatch("[0-9a-f]{40}", commit or "") or (dry and not cached_path(checkpoint, commit)):
        return f"hub:{checkpoint.repo}@{commit}"
    return f"sha256:{file_digest(checkpoint_path(model, revision))}"


def _runs(spec: RunSpec, study: Study, dataset: Dataset | None, weights: str) -> Iterator[Run]:
    seeds = 1 if REGIMES[spec.regime].solver else study.seeds  # a solver has no seed noise
    for fold in range(study.folds) if study.folds else [None]:
        first = Run(
            format=FORMAT,
            id="",
            spec=spec.model_copy(update={"folds": study.folds, "fold": fold}),
            data_id=dataset.id if dataset else "",
            weights_id=weights,
            simulated=bool(dataset and dataset.simulated),
        )
        cell = cell_key(first)
        for seed in range(seeds):
            seeded = first.spec.model_copy(update={"seed": seed})
            yield first.model_copy(update={"id": digest(cell, seed)[:12], "spec": seeded})


def _cells(study: Study, datasets: list[str]) -> Iterator[RunSpec]:
    for dataset, model in product(datasets, study.model):
        backbone, settings = MODELS[model], study.settings(model)
        scaling = resolve_scaling(model, settings.scaling)
        shared = {
            "dataset": dataset,
            "model": model,
            "sfreq": None if settings.sfreq == backbone.sfreq else settings.sfreq,
            "scaling": None if scaling == backbone.scaling else scaling,
        }
        regimes = [backbone.regime] if backbone.regime else study.regime
        sources = map(_source, settings.weights) if backbone.checkpoint else ["none"]
        for weights, regime, adapter in product(sources, regimes, study.adapter):
            recipe = Recipe.parse(adapter, bridge=settings.bridge)
            own = {
                "adapter": recipe.name,
                "bridge": recipe.bridge,
                "regime": regime,
                "weights": weights,
                "revision": settings.revision if weights == "hub" else None,
            }
            read = settings.model_copy(update=_DESCENT) if REGIMES[regime].solver else settings
            values = read.model_dump(include=set(Settings.model_fields))
            for candidate in _candidates(read):
                yield RunSpec.model_validate(values | shared | own | candidate)


def _source(weights: str) -> str:
    if squash(weights) in ("hub", "random"):
        return squash(weights)
    return str(Path(weights).expanduser().absolute())


def _candidates(settings: Settings) -> Iterator[dict[str, Any]]:
    values = {name: sorted(set(getattr(settings, name))) or [None] for name in SEARCHABLE}
    searched = (f"{name}={'|'.join(map(str, v))}" for name, v in values.items() if len(v) > 1)
    search = " ".join(searched) or None
    for choice in product(*values.values()):
        yield dict(zip(values, choice, strict=True)) | {"search": search}


def _refusal(spec: RunSpec, dataset: Dataset | None) -> str | None:
    backbone, regime, recipe = MODELS[spec.model], REGIMES[spec.regime], recipe_of(spec)
    if regime.baseline and backbone.checkpoint:
        usable = ", ".join(name for name in REGIMES if not REGIMES[name].baseline)
        return f"The regime {spec.regime} is for baselines. {backbone.title} takes: {usable}."
    if regime.solver and recipe.learned:
        return (
            f"The regime {spec.regime} cannot learn the matrix of {spec.adapter_label}. "
            "Use a fixed adapter such as ssi."
        )
    if dataset is None:
        return recipe.refusal(backbone, [])
    try:
        backbone.crop(round(dataset.preprocessing.window * rate_of(spec)))
    except UsageError as error:
        return f"{dataset.name}: {error}"
    caps = list(dict.fromkeys(recording.cap for recording in dataset.recordings))
    return recipe.refusal(backbone, caps)
