"""Figures of scores: every seed, and probe against SFT."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from eegadapt_cli.analysis.cells import TIE, Cell, by_condition
from eegadapt_cli.analysis.negative_transfer import ProbeSftPair
from eegadapt_cli.analysis.results import Results
from eegadapt_cli.grouping import grouped
from eegadapt_cli.reporting.drawing import (
    CHARACTER,
    INK,
    MUTED,
    RULE,
    WIDTH,
    Palette,
    legend,
    legend_height,
    panel,
    short,
    wrapped,
)

_ROW = 0.19  # inches
_ABOVE, _BELOW = 0.42, 0.5


def seeds_figure(results: Results, cells: Sequence[Cell], palette: Palette) -> Figure:
    """Draw every seed of one dataset: a panel per regime, a row per model and adapter."""
    labels = results.labels
    regimes = grouped(
        cells, lambda c: "baselines" if _plain_baseline(c) else labels.regime(c.condition)
    )
    panels = sorted(regimes.items(), key=lambda item: (item[1][0].baseline, item[0]))
    across = min(2, len(panels))
    rows = [panels[start : start + across] for start in range(0, len(panels), across)]
    heights = [_ROW * max(len(c) + len(by_condition(c)) for _, c in row) for row in rows]
    width = WIDTH / 2 if across == 2 else 6.5
    figure = Figure((across * width, sum(heights) + len(rows) * (_ABOVE + _BELOW)))
    margin = 0.55 + CHARACTER * min(24, max(11, *(len(cell.adapter.label) + 2 for cell in cells)))
    limits = _limits(results, cells)
    top = _ABOVE
    for row, height in zip(rows, heights, strict=True):
        for column, (title, members) in enumerate(row):
            own = _ROW * (len(members) + len(by_condition(members)))
            axes = panel(figure, column * width + margin, top, width - margin - 0.2, own)
            axes.set_xlim(limits)
            edge = -(margin - 0.1) / (width - margin - 0.2)
            axes.set_title(wrapped(title, width - 0.3), x=edge, fontsize=9.5)
            _seed_rows(axes, edge, results, members, palette)
        top += height + _ABOVE + _BELOW
    return figure


def _limits(results: Results, cells: Sequence[Cell]) -> tuple[float, float]:
    """Span the scores and chance. The wide intervals of a few subjects may run off the edge."""
    scores = [score for cell in cells for score in cell.scores.values()]
    scores += [cell.chance for cell in cells if cell.chance]
    ends = scores + [end for cell in cells for end in results.interval(cell) or ()]
    low, high = max(min(ends), min(scores) - 0.2), min(max(ends), max(scores) + 0.2)
    return 100 * low - 2, 100 * high + 2


def _plain_baseline(cell: Cell) -> bool:
    return cell.baseline and not cell.condition.settings


def _seed_rows(
    axes: Axes, edge: float, results: Results, cells: Sequence[Cell], palette: Palette
) -> None:
    by_row = axes.get_yaxis_transform()  # x as a share of the panel's width, y in rows
    write = partial(axes.text, transform=by_row, va="center")
    placed: dict[Cell, int] = {}
    y = 0
    for condition, rivals in by_condition(cells).items():
        axes.plot([edge, 1], [y - 0.5] * 2, color=RULE, lw=0.6, clip_on=False, transform=by_row)
        write(edge, y + 0.08, short(results.labels.model(condition), 44), weight="bold")
        means = [cell.mean for cell in rivals if cell.seeds]
        for cell in rivals:
            y += 1
            best = len(means) > 1 and bool(cell.seeds) and cell.mean >= max(means) - TIE
            name = f"{short(cell.adapter.label, 22)} {'★' if best else ''}"
            write(edge * 0.93, y, name, color=INK if best else MUTED)
            write(-0.01, y, results.labels.marks(cell), ha="right", size=6.5, color=MUTED)
            if cell.seeds:
                placed[cell] = y
            else:
                write(0.02, y, "failed" if cell.failed else "missing", style="italic")
        y += 1
    _seed_dots(axes, results, placed, palette)
    chances = {100 * cell.chance for cell in cells if cell.chance}
    axes.vlines(list(chances), -0.5, y - 0.5, color=MUTED, lw=0.8, linestyle=(0, (3, 3)), zorder=0)
    axes.set(ylim=(y - 0.5, -0.5), yticks=[], xlabel="test balanced accuracy (%)")
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.spines["left"].set_visible(False)


def _seed_dots(axes: Axes, results: Results, placed: dict[Cell, int], palette: Palette) -> None:
    if not placed:
        return
    dots = [
        (100 * score, y + 0.2 * np.sin(2.4 * index), palette[cell.adapter])
        for cell, y in placed.items()
        for index, score in enumerate(cell.scores.values())
    ]
    xs, ys, shades = zip(*dots, strict=True)
    axes.scatter(xs, ys, s=11, c=shades, alpha=0.8, linewidths=0, zorder=2)
    spans = {cell: interval for cell in placed if (interval := results.interval(cell))}
    bands = [[(100 * end, placed[cell]) for end in ends] for cell, ends in spans.items()]
    tints = [palette[cell.adapter] for cell in spans]
    axes.add_collection(LineCollection(bands, colors=tints, linewidths=8, alpha=0.16, zorder=1))
    rows = np.array(list(placed.values()))
    axes.vlines([100 * cell.mean for cell in placed], rows - 0.38, rows + 0.38, color=INK, lw=1.2)


def transfer_figure(pairs: Sequence[ProbeSftPair], palette: Palette) -> Figure:
    """Draw each pair's SFT score against its probe score."""
    by_label = {adapter.label: adapter for adapter in palette}
    adapters = [by_label[pair["adapter"]] for pair in pairs]
    used = {adapter: palette[adapter] for adapter in adapters}
    figure = Figure((6.0, 4.2 + legend_height(len(used))))
    axes = panel(figure, 1.3, 0.1, 3.6, 3.6)
    probe, sft = 100 * np.array([(pair["probe"], pair["sft"]) for pair in pairs]).T
    ends = np.array([min(*probe, *sft) - 3, max(*probe, *sft) + 3])
    axes.fill_between(ends, ends - 1, ends[0] - 1, color="#d55e00", alpha=0.07, linewidth=0)
    axes.plot(ends, ends, color=MUTED, linewidth=0.8)
    axes.scatter(probe, sft, s=22, c=[used[a] for a in adapters], alpha=0.85, linewidths=0)
    axes.text(0.97, 0.03, "SFT lower", ha="right", color=MUTED, transform=axes.transAxes)
    axes.set(xlim=ends, ylim=ends, xlabel="probe (%)", ylabel="SFT (%)")
    legend(figure, used)
    return figure
