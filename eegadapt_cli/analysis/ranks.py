"""Across conditions: Friedman's test of the adapters, and how often their choice matters."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from eegadapt_cli.analysis.cells import POINT, Cell, by_condition, distinct
from eegadapt_cli.analysis.significance import friedman
from eegadapt_cli.analysis.study import Study
from eegadapt_cli.analysis.trials import Condition
from eegadapt_cli.grouping import grouped

Blocks = dict[Condition, list[Cell]]


def friedman_tests(study: Study) -> list[dict[str, Any]]:
    """Test the adapters of each regime. A block is a dataset and model, scored by its means."""
    regimes = grouped(study.scored, lambda c: (study.groups[c.condition], c.condition.regime))
    tests = []
    for (group, regime), cells in regimes.items():
        blocks = by_condition(cells)
        for adapters in _adapter_sets(blocks):
            used = _complete(blocks, adapters)
            scores = np.array([[cell.mean for cell in block] for block in used.values()])
            statistic, p, ranks = friedman(scores)
            tests.append(
                {
                    "regime": regime,
                    "group": group,
                    "adapters": list(adapters),
                    "n_blocks": len(used),
                    "statistic": statistic,
                    "p": p,
                    "mean_ranks": dict(zip(adapters, ranks, strict=True)),
                    "blocks": _names(study, used),
                    "left_out": _names(study, (block for block in blocks if block not in used)),
                }
            )
    return tests


def _complete(blocks: Blocks, adapters: tuple[str, ...]) -> Blocks:
    """Return the blocks in which all these adapters ran, and no two gave the same input."""
    complete = {}
    for condition, cells in blocks.items():
        chosen = distinct([cell for cell in cells if cell.adapter in adapters])
        if len(chosen) == len(adapters):
            complete[condition] = sorted(chosen, key=lambda cell: cell.adapter)
    return complete


def _adapter_sets(blocks: Blocks) -> list[tuple[str, ...]]:
    """Choose by what ran, never by scores: the most adapters, the most blocks, then the rest."""
    ran = {frozenset(cell.adapter for cell in cells) for cells in blocks.values()}
    ran |= {frozenset(cell.adapter for cell in distinct(cells)) for cells in blocks.values()}
    sets = sorted({tuple(sorted(a & b)) for a in ran for b in ran if len(a & b) > 2})
    sizes = {s: n for s in sets if (n := len(_complete(blocks, s))) > 1}
    if not sizes:
        return []
    widest = sorted(sizes, key=lambda s: (-len(s), -sizes[s]))
    chosen = list(dict.fromkeys([widest[0], max(widest, key=lambda s: sizes[s])]))
    for adapters in widest:
        if set(adapters).difference(*chosen):
            chosen.append(adapters)
    return chosen


def _names(study: Study, blocks: Iterable[Condition]) -> list[dict[str, str]]:
    return [{"dataset": study.labels.dataset(block), "model": block.model} for block in blocks]


def within_one_point(study: Study) -> list[dict[str, Any]]:
    """Count the adapters within 1 point of the best, which is one of them, in both wordings."""
    shares = []
    for group, cells in grouped(study.ranked, lambda c: study.groups[c.condition]).items():
        contests = [[c.mean for c in rivals] for rivals in by_condition(cells).values()]
        contests = [means for means in contests if len(means) > 1]
        near = [sum(max(means) - mean <= POINT for mean in means) for means in contests]
        if contests:
            adapters, several = sum(map(len, contests)), sum(n > 1 for n in near)
            shares.append(
                {
                    "group": group,
                    "adapters": adapters,
                    "adapters_within": sum(near),
                    "share_of_adapters": sum(near) / adapters,
                    "conditions": len(contests),
                    "conditions_with_several": several,
                    "share_of_conditions": several / len(contests),
                }
            )
    return shares
