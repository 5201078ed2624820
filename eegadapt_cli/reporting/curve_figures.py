"""Learning curves. They share one sheet, since a hundred Matplotlib axes take seconds to draw."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from eegadapt_cli.analysis.cells import Cell, by_condition
from eegadapt_cli.analysis.labels import Labels
from eegadapt_cli.reporting.drawing import (
    RULE,
    SMALL,
    WIDTH,
    Palette,
    legend,
    legend_height,
    sheet,
    short,
)
from eegadapt_cli.store.records import Result


def curves_figure(labels: Labels, cells: Sequence[Cell], palette: Palette) -> Figure | None:
    """Draw training loss and validation score by epoch: two panels per condition."""
    results = {cell: result for cell in cells if (result := _median_run(cell))}
    conditions = by_condition(results)
    if not conditions:
        return None
    used = {cell.adapter: palette[cell.adapter] for cell in results}
    across = min(2, len(conditions))
    width, height = (WIDTH / 2, 1.8) if across == 2 else (6.5, 2.3)
    down = -(-len(conditions) // across)
    figure, axes = sheet(across * width, down * height + legend_height(len(used)))
    for index, (condition, rivals) in enumerate(conditions.items()):
        left, top = index % across * width + 0.45, index // across * height + 0.5
        name = f"{labels.model(condition)}, {labels.regime(condition)}"
        axes.text(left, top - 0.26, short(name, int(width / 0.08)), weight="bold")
        runs = [results[cell] for cell in rivals]
        measures = {
            "training loss": [[epoch.train_loss for epoch in run.curve] for run in runs],
            "validation (%)": [[100 * e.val_balanced_accuracy for e in run.curve] for run in runs],
        }
        for side, (measure, curves) in enumerate(measures.items()):
            box = (left + side * (width / 2 - 0.1), top, width / 2 - 0.65, height - 0.8)
            axes.text(box[0], top - 0.09, measure, **SMALL)
            shades = [used[cell.adapter] for cell in rivals]
            _plot(axes, box, curves, [run.best_epoch or 0 for run in runs], shades)
    legend(figure, used)
    return figure


def _median_run(cell: Cell) -> Result | None:
    """Runs stop at different epochs, so a mean curve would change its runs as it goes."""
    results = [run.result for run in cell.runs if run.result and run.result.curve]
    results.sort(key=lambda result: result.val_balanced_accuracy)
    return results[len(results) // 2] if results else None


def _plot(
    axes: Axes,
    box: tuple[float, float, float, float],
    curves: Sequence[Sequence[float]],
    marked: Sequence[int],
    shades: Sequence[str],
) -> None:
    """Draw curves from epoch 1 into a box (left, top, width, height), with a dot on each."""
    left, top, width, height = box
    values, last = np.concatenate(curves), max(2, *map(len, curves))
    pad = max(0, 0.02 * values.max() + 1e-3 - np.ptp(values))  # so that noise looks flat
    levels = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(values.min() - pad, values.max() + pad)

    def place(epochs: Sequence[int], values: Sequence[float]) -> np.ndarray:
        xs = np.interp(epochs, (1, last), (left, left + width))
        return np.c_[xs, np.interp(values, (levels[0], levels[-1]), (top + height, top))]

    rules = [place((1, last), (level, level)) for level in levels]
    lines = [place(range(1, len(curve) + 1), curve) for curve in curves]
    axes.add_collection(LineCollection(rules, colors=RULE, linewidths=0.6), autolim=False)
    axes.add_collection(LineCollection(lines, colors=shades, linewidths=1.2), autolim=False)
    dots = np.array([line[epoch] for line, epoch in zip(lines, marked, strict=True)])
    axes.scatter(dots[:, 0], dots[:, 1], s=14, c=shades, linewidths=0, zorder=3)
    for level, rule in zip(levels, rules, strict=True):
        axes.text(left - 0.07, rule[0, 1], f"{level:.4g}", ha="right", va="center", **SMALL)
    axes.text(left, top + height + 0.15, "1", ha="center", **SMALL)
    axes.text(left + width, top + height + 0.15, f"epoch {last}", ha="right", **SMALL)
