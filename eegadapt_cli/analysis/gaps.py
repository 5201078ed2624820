"""What a study lacks: failed runs, absent cells and unequal seeds."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from eegadapt_cli.analysis.cells import Cell, by_condition
from eegadapt_cli.analysis.labels import counted
from eegadapt_cli.analysis.study import Study
from eegadapt_cli.analysis.trials import Condition
from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.grouping import grouped


def gaps(study: Study) -> list[dict[str, Any]]:
    """Name each cell that is incomplete, has fewer seeds than its rivals, or never ran."""
    conditions = by_condition(study.cells)
    found = []
    for peers in grouped(conditions, lambda c: (study.groups[c], c.regime)).values():
        adapters = dict.fromkeys(cell.adapter for peer in peers for cell in conditions[peer])
        for condition in peers:
            rivals = conditions[condition]
            seeds = {seed for cell in rivals for seed in cell.seeds}
            problems = {cell.adapter: _problem(cell, seeds) for cell in rivals}
            have = {_family(adapter) for adapter in problems}
            for adapter in map(_family, adapters):
                if adapter not in have and _applies(adapter, condition):
                    problems[adapter] = ("absent", "no runs")
            found += [
                {**study.labels.fields(condition), "adapter": adapter, "kind": kind, "detail": text}
                for adapter, problem in problems.items()
                if problem
                for kind, text in [problem]
            ]
    return found


def _problem(cell: Cell, seeds: set[int]) -> tuple[str, str] | None:
    if not cell.complete:
        parts = [f"{len(cell.seeds)} of {counted(len(cell.planned), 'seed')} done"]
        for status, trials in (("failed", cell.failed), ("missing", cell.missing)):
            if trials:
                parts.append(f"{status}: {_seeds(trial.seed for trial in trials)}")
        if error := next((t.run.error for t in cell.failed if t.run and t.run.error), None):
            parts.append(f"error: {error.splitlines()[0]}")
        return "failed" if cell.failed else "missing", "; ".join(parts)
    if lacking := seeds - cell.seeds.keys():
        return "unequal_seeds", f"unequal seeds: lacks {_seeds(lacking)}, which others have"
    return None


def _seeds(seeds: Iterable[int]) -> str:
    """Write `seed 3` or `seeds 0-4, 7`."""
    ordered = sorted(set(seeds))
    runs = groupby(enumerate(ordered), lambda pair: pair[1] - pair[0])
    spans = ([seed for _, seed in run] for _, run in runs)
    text = ", ".join(f"{s[0]}-{s[-1]}" if len(s) > 1 else str(s[0]) for s in spans)
    return f"seeds {text}" if len(ordered) > 1 else f"seed {text}"


def _family(adapter: str) -> str:
    """A model that ran an adapter with a bridge does not lack it."""
    return adapter.removesuffix("+bridge")


def _applies(adapter: str, condition: Condition) -> bool:
    return (
        adapter != "native" or condition.model not in MODELS or MODELS[condition.model].any_montage
    )
