"""Every statistic of a study, as the plain data of `stats --format json`."""

from statistics import fmean
from typing import Any

from eegadapt_cli.analysis.cells import Cell, by_condition
from eegadapt_cli.analysis.comparisons import comparisons
from eegadapt_cli.analysis.controls import controls
from eegadapt_cli.analysis.gaps import gaps
from eegadapt_cli.analysis.labels import counted, recentres
from eegadapt_cli.analysis.metrics import kappa, macro_f1
from eegadapt_cli.analysis.ranks import friedman_tests, within_one_point
from eegadapt_cli.analysis.study import Study
from eegadapt_cli.analysis.transfer import probe_vs_sft
from eegadapt_cli.analysis.trials import settings_text
from eegadapt_cli.errors import UsageError, listed
from eegadapt_cli.grouping import grouped


def summarise(study: Study, fdr: float) -> dict[str, Any]:
    """Run the whole analysis. `docs/statistics.md` describes each key."""
    if not 0 < fdr < 1:
        raise UsageError(f"--fdr is a share between 0 and 1, such as 0.05, not {fdr:g}.")
    summary: dict[str, Any] = {
        "fdr": fdr,
        "comparisons": comparisons(study, fdr),
        "friedman": friedman_tests(study),
        "within_one_point": within_one_point(study),
        "probe_vs_sft": probe_vs_sft(study),
        "controls": controls(study),
        "cells": [_cell_row(study, cell) for cell in study.cells],
        "gaps": gaps(study),
    }
    return summary | {"notes": _notes(study, summary)}


def _cell_row(study: Study, cell: Cell) -> dict[str, Any]:
    low, high = study.interval(cell) or (None, None)
    twin = study.labels.repeats.get(cell)
    subjects = study.subjects[cell].scores if cell in study.subjects else {}
    counts = list(cell.confusions.values())
    kappas = [value for matrix in counts if (value := kappa(matrix)) is not None]
    chosen = dict.fromkeys(settings_text(trial.candidate) for trial in cell.chosen)
    return {
        **study.labels.row(cell),
        "interval_low": low,
        "interval_high": high,
        "validation_mean": cell.validation_mean,
        "macro_f1": fmean(map(macro_f1, counts)) if counts else None,
        "kappa": fmean(kappas) if kappas else None,
        "n_subjects": len(subjects) or None,
        "complete": cell.complete,
        "simulated": cell.simulated,
        "recentred": recentres(cell.adapter),
        "one_class_runs": cell.one_class,
        "same_input_as": twin and twin.adapter,
        "chosen_in_search": list(filter(None, chosen)),
        "scores": {str(seed): score for seed, score in cell.scores.items()},
        "subjects": subjects,
    }


def _notes(study: Study, summary: dict[str, Any]) -> list[str]:
    """Say which analyses could not be made, and what was counted once."""
    labels = study.labels
    notes = []
    twins = grouped(labels.repeats, lambda cell: (cell.adapter, labels.repeats[cell].adapter))
    for (adapter, twin), cells in twins.items():
        where = listed((labels.condition(cell.condition) for cell in cells), 3)
        notes.append(f"{adapter} gives the same input as {twin} and is counted once, in {where}.")
    if alone := [c for c, rivals in by_condition(study.ranked).items() if len(rivals) == 1]:
        where = listed(map(labels.condition, alone), 3)
        notes.append(f"Only one adapter, so no comparison, in {where}.")
    tested = {(test["regime"], test["group"]) for test in summary["friedman"]}
    models = (cell.condition for cell in study.scored if cell.weights != "none")
    regimes = dict.fromkeys((condition.regime, study.groups[condition]) for condition in models)
    if untested := [f"{r} ({g})" if g else r for r, g in regimes if (r, g) not in tested]:
        notes.append(
            f"No Friedman test for {listed(untested)}: it needs the same three adapters in two "
            "or more blocks (dataset and model)."
        )
    if {"probe", "sft"} <= {regime for regime, _ in regimes} and not summary["probe_vs_sft"]:
        notes.append("No probe and SFT cells share data, model, weights, adapter and settings.")
    if not study.subjects:
        notes.append("There are no counts per subject, so there are no intervals over subjects.")
    if bare := [cell for cell in study.subjects if not study.interval(cell)]:
        notes.append(
            f"No interval over subjects for {counted(len(bare), 'cell')}: it needs three test "
            "subjects whose scores differ, and two per class where each has one class. "
            "`train --folds K` tests every subject."
        )
    mixed = [c for c in study.scored if len({r.result.precision for r in c.runs if r.result}) > 1]
    if mixed:
        where = listed(map(labels.cell, mixed), 3)
        notes.append(
            f"--precision auto came to fp32 for some seeds and bf16 for others in {where}."
        )
    return notes
