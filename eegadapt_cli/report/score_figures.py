"""Figures of scores: every seed, and probe against SFT."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from eegadapt_cli.analysis.cells import TIE, Cell, by_condition
from eegadapt_cli.analysis.study import Study
from eegadapt_cli.grouping import grouped
from eegadapt_cli.report.drawing import (
    CHARACTER,
    INK,
    MUTED,
    RULE,
    WIDTH,
    legend,
    legend_height,
    panel,
    short,
    wrapped,
)

_ROW = 0.19  # inches
_ABOVE, _BELOW = 0.42, 0.5


def seeds_figure(study: Study, cells: Sequence[Cell], palette: dict[str, str]) -> Figure:
    """Draw every seed of one dataset: a panel per regime, a row per model and adapter."""
    labels = study.labels
    regimes = grouped(
        cells, lambda c: "baselines" if _plain_baseline(c) else labels.regime(c.condition)
    )
    panels = sorted(regimes.items(), key=lambda item: (item[1][0].weights == "none", item[0]))
    across = min(2, len(panels))
    rows = [panels[start : start + across] for start in range(0, len(panels), across)]
    heights = [_ROW * max(len(c) + len(by_condition(c)) for _, c in row) for row in rows]
    width = WIDTH / 2 if across == 2 else 6.5
    figure = Figure((across * width, sum(heights) + len(rows) * (_ABOVE + _BELOW)))
    margin = 0.55 + CHARACTER * min(24, max(11, *(len(cell.adapter) + 2 for cell in cells)))
    limits = _limits(study, cells)
    top = _ABOVE
    for row, height in zip(rows, heights, strict=True):
        for column, (title, members) in enumerate(row):
            own = _ROW * (len(members) + len(by_condition(members)))
            axes = panel(figure, column * width + margin, top, width - margin - 0.2, own)
            axes.set_xlim(limits)
            edge = -(margin - 0.1) / (width - margin - 0.2)
            axes.set_title(wrapped(title, width - 0.3), x=edge, fontsize=9.5)
            _seed_rows(axes, edge, study, members, palette)
        top += height + _ABOVE + _BELOW
    return figure


def _limits(study: Study, cells: Sequence[Cell]) -> tuple[float, float]:
    """Span the scores and chance. The wide intervals of a few subjects may run off the edge."""
    scores = [score for cell in cells for score in cell.scores.values()]
    scores += [cell.chance for cell in cells if cell.chance]
    ends = scores + [end for cell in cells for end in study.interval(cell) or ()]
    low, high = max(min(ends), min(scores) - 0.2), min(max(ends), max(scores) + 0.2)
    return 100 * low - 2, 100 * high + 2


def _plain_baseline(cell: Cell) -> bool:
    return cell.weights == "none" and not cell.condition.settings


def _seed_rows(
    axes: Axes, edge: float, study: Study, cells: Sequence[Cell], palette: dict[str, str]
) -> None:
    beside: dict[str, Any] = {"transform": axes.get_yaxis_transform(), "va": "center"}
    placed: dict[Cell, int] = {}
    y = 0
    for condition, rivals in by_condition(cells).items():
        axes.plot(
            [edge, 1],
            [y - 0.5] * 2,
            color=RULE,
            lw=0.6,
            clip_on=False,
            transform=beside["transform"],
        )
        axes.text(edge, y + 0.08, short(study.labels.model(condition), 44), weight="bold", **beside)
        means = [cell.mean for cell in rivals if cell.seeds]
        for cell in rivals:
            y += 1
            best = len(means) > 1 and bool(cell.seeds) and cell.mean >= max(means) - TIE
            name = f"{short(cell.adapter, 22)} {'★' * best}"
            axes.text(edge * 0.93, y, name, color=INK if best else MUTED, **beside)
            axes.text(
                -0.01, y, study.labels.marks(cell), ha="right", size=6.5, color=MUTED, **beside
            )
            if cell.seeds:
                placed[cell] = y
            else:
                axes.text(0.02, y, "failed" if cell.failed else "missing", style="italic", **beside)
        y += 1
    _seed_dots(axes, study, placed, palette)
    chances = {100 * cell.chance for cell in cells if cell.chance}
    axes.vlines(list(chances), -0.5, y - 0.5, color=MUTED, lw=0.8, linestyle=(0, (3, 3)), zorder=0)
    axes.set(ylim=(y - 0.5, -0.5), yticks=[], xlabel="test balanced accuracy (%)")
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.spines["left"].set_visible(False)


def _seed_dots(axes: Axes, study: Study, placed: dict[Cell, int], palette: dict[str, str]) -> None:
    if not placed:
        return
    dots = [
        (100 * score, y + 0.2 * np.sin(2.4 * index), palette[cell.adapter])
        for cell, y in placed.items()
        for index, score in enumerate(cell.scores.values())
    ]
    xs, ys, shades = zip(*dots, strict=True)
    axes.scatter(xs, ys, s=11, c=shades, alpha=0.8, linewidths=0, zorder=2)
    spans = {cell: interval for cell in placed if (interval := study.interval(cell))}
    bands = [[(100 * end, placed[cell]) for end in ends] for cell, ends in spans.items()]
    tints = [palette[cell.adapter] for cell in spans]
    axes.add_collection(LineCollection(bands, colors=tints, linewidths=8, alpha=0.16, zorder=1))
    rows = np.array(list(placed.values()))
    axes.vlines([100 * cell.mean for cell in placed], rows - 0.38, rows + 0.38, color=INK, lw=1.2)


def transfer_figure(pairs: Sequence[dict[str, Any]], palette: dict[str, str]) -> Figure:
    """Draw each pair's SFT score against its probe score."""
    used = {pair["adapter"]: palette[pair["adapter"]] for pair in pairs}
    figure = Figure((6.0, 4.2 + legend_height(len(used))))
    axes = panel(figure, 1.3, 0.1, 3.6, 3.6)
    probe, sft = (100 * np.array([pair[key] for pair in pairs]) for key in ("probe", "sft"))
    ends = np.array([min(*probe, *sft) - 3, max(*probe, *sft) + 3])
    axes.fill_between(ends, ends - 1, ends[0] - 1, color="#d55e00", alpha=0.07, linewidth=0)
    axes.plot(ends, ends, color=MUTED, linewidth=0.8)
    axes.scatter(probe, sft, s=22, c=[used[p["adapter"]] for p in pairs], alpha=0.85, linewidths=0)
    axes.text(0.97, 0.03, "SFT lower", ha="right", color=MUTED, transform=axes.transAxes)
    axes.set(xlim=ends, ylim=ends, xlabel="probe (%)", ylabel="SFT (%)")
    legend(figure, used)
    return figure
