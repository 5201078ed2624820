"""What a study lacks: failed runs, absent cells and unequal seeds."""

from collections.abc import Iterable
from itertools import groupby
from typing import Literal

from eegadapt_cli.analysis.cells import Cell, by_condition
from eegadapt_cli.analysis.labels import ConditionFields, counted
from eegadapt_cli.analysis.results import Results
from eegadapt_cli.analysis.run_scores import Condition
from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.grouping import grouped

GapKind = Literal["failed", "missing", "unequal_seeds", "absent"]


class Gap(ConditionFields):
    """A cell that lacks runs, and which ones."""

    adapter: str
    kind: GapKind
    detail: str


def gaps(results: Results) -> list[Gap]:
    """Name each cell that is incomplete, has fewer seeds than its rivals, or never ran."""
    conditions = by_condition(results.cells)
    found: list[Gap] = []
    for peers in grouped(conditions, lambda c: (results.groups[c], c.regime)).values():
        adapters = dict.fromkeys(cell.adapter.name for peer in peers for cell in conditions[peer])
        for condition in peers:
            rivals = conditions[condition]
            fields = results.labels.fields(condition)
            seeds = {seed for cell in rivals for seed in cell.seeds}
            for cell in rivals:
                if problem := _problem(cell, seeds):
                    kind, detail = problem
                    found.append(
                        {**fields, "adapter": cell.adapter.label, "kind": kind, "detail": detail}
                    )
            have = {cell.adapter.name for cell in rivals}  # with a bridge or without
            for name in adapters:
                if name not in have and _applies(name, condition):
                    found.append({**fields, "adapter": name, "kind": "absent", "detail": "no runs"})
    return found


def _problem(cell: Cell, seeds: set[int]) -> tuple[GapKind, str] | None:
    if not cell.complete:
        parts = [f"{len(cell.seeds)} of {counted(len(cell.planned), 'seed')} done"]
        for status, scores in (("failed", cell.failed), ("missing", cell.missing)):
            if scores:
                parts.append(f"{status}: {_seeds(score.seed for score in scores)}")
        if error := next((s.run.error for s in cell.failed if s.run and s.run.error), None):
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


def _applies(adapter: str, condition: Condition) -> bool:
    return (
        adapter != "native" or condition.model not in MODELS or MODELS[condition.model].any_montage
    )
