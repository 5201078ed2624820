"""Which adapter and regime to use: by validation where there are runs, else by the paper."""

import os
from typing import Any

from eegadapt_cli.analysis.cells import cells
from eegadapt_cli.analysis.choice import choices
from eegadapt_cli.analysis.guidelines import guideline
from eegadapt_cli.analysis.selection import Names
from eegadapt_cli.backbones.registry import MODELS, PAPER_MODELS
from eegadapt_cli.errors import UsageError, listed
from eegadapt_cli.montage.cap import Cap, Channel
from eegadapt_cli.montage.positions import load_montage
from eegadapt_cli.montage.resolve import pick, resolve_labels
from eegadapt_cli.names import split_list, squash
from eegadapt_cli.progress import notice
from eegadapt_cli.store.preparing import ensure_dataset, stored_name
from eegadapt_cli.store.runs import Runs
from eegadapt_cli.store.workspace import Location, Workspace
from eegadapt_cli.training.regimes import PAPER_REGIMES, REGIMES


def recommend(
    *,
    model: Names = None,
    regime: Names = None,
    dataset: str | None = None,
    montage: str | os.PathLike[str] | None = None,
    channels: Names = None,
    workspace: Location = None,
) -> list[dict[str, Any]]:
    """Return recommendations, each with its `source`: `validation` or `paper`.

    Runs say nothing about another cap, so `montage` and `channels` always get the paper's rules.
    So does a model whose only runs are on simulated data or with random weights.
    """
    place = Workspace.at(workspace)
    models = [MODELS.resolve(name) for name in _named(model)]
    regimes = [REGIMES.resolve(name) for name in _named(regime)]
    if dataset and montage:
        raise UsageError("A dataset has its positions already. Give --dataset or --montage.")
    stored = [] if montage or channels is not None else cells(Runs(place).all())
    if dataset:
        named = [cell for cell in stored if squash(cell.condition.dataset) == squash(dataset)]
        if not named:
            dataset = ensure_dataset(place, dataset).name
        stored = named or [cell for cell in stored if cell.condition.dataset == dataset]
    asked = [
        cell
        for cell in stored
        if (not models or cell.condition.model in models)
        and (not regimes or cell.condition.regime in regimes)
    ]
    found = choices(asked, stored)
    settled = {c["model"] for c in found if c["weights"] != "random" and not c["simulated"]}
    models = models or [
        c["model"] for c in found if c["weights"] != "none" and c["model"] in MODELS
    ]
    unsettled = [name for name in dict.fromkeys(models) if name not in settled]
    if not found:
        unsettled = unsettled or list(PAPER_MODELS)
    caps = _caps(place, dataset, montage, channels) if unsettled else []
    return found + [guideline(m, r, caps) for m in unsettled for r in _regimes(m, regimes)]


def _named(names: Names) -> list[str]:
    return [name for name in split_list(names) if name.casefold() != "all"]


def _regimes(model: str, asked: list[str]) -> list[str]:
    if own := MODELS[model].regime:
        return [own]
    if others := [name for name in asked if REGIMES[name].baseline]:
        raise UsageError(f"The regime {others[0]} is for baselines. Give {model} probe or sft.")
    return asked or list(PAPER_REGIMES)


def _caps(
    workspace: Workspace,
    dataset: str | None,
    montage: str | os.PathLike[str] | None,
    channels: Names,
) -> list[Cap]:
    names = split_list(channels)
    if channels is not None and not names:
        raise UsageError("--channels needs at least one channel, as in C3,Cz,C4.")
    if dataset and stored_name(workspace, dataset):
        caps = dict.fromkeys(each.cap for each in ensure_dataset(workspace, dataset).recordings)
        return [c.select(c.names[row] for row in pick(c, names)) if names else c for c in caps]
    positions = load_montage(montage).positions if montage else {}
    if not (labels := names or list(positions)):
        return []
    resolved = list(
        zip(labels, resolve_labels(labels, ["eeg"] * len(labels), positions), strict=True)
    )
    kept = tuple(channel for _, channel in resolved if isinstance(channel, Channel))
    left_out = listed(f"{label} ({why})" for label, why in resolved if isinstance(why, str))
    if not kept:
        raise UsageError(f"None of these is a scalp channel: {left_out}. Check --channels.")
    if left_out:
        notice(f"Left out: {left_out}.")
    return [Cap(channels=kept)]
