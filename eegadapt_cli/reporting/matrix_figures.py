"""Figures of matrices: confusions, scores by subject, and adaptation matrices on the scalp."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from eegadapt_cli.reporting.drawing import (
    CHARACTER,
    INK,
    MUTED,
    SMALL,
    WIDTH,
    sheet,
    short,
    wrapped,
)
from eegadapt_cli.store.records import Mixing

_TARGETS = ("Fp1", "F8", "C3", "Cz", "T8", "P3", "O2")  # spread over the head
_MOST_NUMBERS = 250  # in one grid; more of them are neither legible nor quick to draw


def confusion_figure(matrices: Mapping[str, np.ndarray], classes: Sequence[str]) -> Figure:
    """Draw confusion matrices, by title, as percent of each true class."""
    n = len(classes)
    names = [f"{short(name, 16)} ({number})" for number, name in enumerate(classes, 1)]
    margin = 0.15 + 0.9 * CHARACTER * max(map(len, names))
    side = float(np.clip(0.24 * n, 1.15, 4))
    width, height = max(side + 0.25, 1.55), side + 0.85
    across = max(1, min(len(matrices), int((WIDTH - margin) / width)))
    figure, axes = sheet(margin + across * width, -(-len(matrices) // across) * height)
    step = side / n
    for index, (title, counts) in enumerate(matrices.items()):
        left, top = margin + index % across * width, 0.55 + index // across * height
        _title(axes, left, top - 0.06, title, width - 0.1)
        totals = counts.sum(1, keepdims=True)
        shares = counts / np.where(totals, totals, np.nan)
        # With many classes, only the recalls are written out.
        numbered = np.eye(n, dtype=bool) | (n <= 6 or len(matrices) * n * n <= _MOST_NUMBERS)
        _grid(axes, left, top, step, step, shares, numbered & (step > 0.18))
        for row in range(0, n, int(np.ceil(0.14 / step))):
            middle = (row + 0.5) * step
            axes.text(
                left + middle, top + side + 0.05, str(row + 1), ha="center", va="top", **SMALL
            )
            if index % across == 0:
                axes.text(left - 0.06, top + middle, names[row], ha="right", va="center", **SMALL)
    return figure


def subjects_figure(scores: Mapping[str, Mapping[str, float]]) -> Figure:
    """Draw a row of subjects' scores for each title."""
    subjects = sorted({subject for row in scores.values() for subject in row})
    values = np.array(
        [[row.get(subject, np.nan) for subject in subjects] for row in scores.values()]
    )
    titles = [short(title.replace("\n", ", "), 66) for title in scores]
    margin = 0.15 + CHARACTER * max(map(len, titles))
    step = min(0.42, (WIDTH - margin - 0.1) / len(subjects))
    names = [short(subject, 14) for subject in subjects]
    top = 0.2 + CHARACTER * max(map(len, names))
    figure, axes = sheet(margin + step * len(subjects) + 0.1, top + 0.22 * len(scores) + 0.5)
    _grid(axes, margin, top, step, 0.22, values, np.full(values.shape, step > 0.2))
    for row, title in enumerate(titles):
        axes.text(margin - 0.06, top + 0.22 * (row + 0.5), title, ha="right", va="center")
    for column in range(0, len(names), int(np.ceil(0.12 / step))):
        x = margin + step * (column + 0.5)
        axes.text(x, top - 0.05, names[column], rotation=90, ha="center", va="bottom", **SMALL)
    left, bottom = margin - 1.0, top + 0.22 * len(scores) + 0.18
    _grid(axes, left, bottom, 0.1, 0.1, np.linspace(0, 1, 10)[None], np.zeros((1, 10), bool))
    axes.text(left - 0.05, bottom + 0.05, "0", ha="right", va="center", **SMALL)
    axes.text(left + 1.05, bottom + 0.05, "100%", va="center", **SMALL)
    return figure


def _title(axes: Axes, left: float, bottom: float, title: str, inches: float) -> None:
    """Write a title's first line in bold, above its second."""
    first, _, second = title.partition("\n")
    axes.text(left, bottom - 0.14, wrapped(first, inches), weight="bold", size=7.5, va="bottom")
    axes.text(left, bottom, short(second, int(inches / CHARACTER)), va="bottom", **SMALL)


def _grid(
    axes: Axes,
    left: float,
    top: float,
    width: float,
    height: float,
    shares: np.ndarray,
    numbered: np.ndarray,
) -> None:
    """Colour shares from 0 to 1 in boxes of this width and height. NaN stays blank."""
    xs = left + width * np.arange(shares.shape[1] + 1)
    ys = top + height * np.arange(shares.shape[0] + 1)
    axes.pcolormesh(xs, ys, shares, cmap="Blues", vmin=-0.05, vmax=1, edgecolors="white", lw=0.3)
    for row, column in np.argwhere(numbered & ~np.isnan(shares)):
        share = shares[row, column]
        axes.text(
            xs[column] + width / 2,
            ys[row] + height / 2,
            f"{100 * share:.0f}",
            ha="center",
            va="center_baseline",
            size=7,
            color="white" if share > 0.6 else INK,
        )


def scalp_figure(mixings: Mapping[str, Mixing]) -> Figure:
    """Draw, for a few of each matrix's targets, the weight of every source on a head."""
    side, margin = 1.0, 1.9
    figure, axes = sheet(WIDTH, len(mixings) * (side + 0.22))
    for index, (title, mixing) in enumerate(mixings.items()):
        middle = index * (side + 0.22) + 0.2 + side / 2
        _title(axes, 0.05, middle + 0.14, title, margin - 0.15)
        matrix = np.array(mixing.matrix)
        weights = matrix / (np.abs(matrix).max(1, keepdims=True) + 1e-300)
        points = _flattened(mixing)
        rows = [mixing.target.index(name) for name in _TARGETS if name in mixing.target]
        if len(rows) < len(_TARGETS):
            rows = np.unique(np.linspace(0, len(matrix) - 1, len(_TARGETS)).astype(int)).tolist()
        centres = np.array(
            [(margin + (column + 0.5) * side, middle) for column in range(len(rows))]
        )
        for row, (x, _) in zip(rows, centres, strict=True):
            axes.text(x, middle - side / 2 - 0.02, short(mixing.target[row], 12), ha="center")
        if points is None:
            _bars(axes, centres, 0.4 * side, weights[rows])
        else:
            _heads(axes, centres, 0.42 * side, points, weights[rows])
    return figure


def _flattened(mixing: Mixing) -> np.ndarray | None:
    """Project the sources into the unit disc, nose up, keeping angles from the vertex."""
    if None in mixing.positions:
        return None
    x, y, z = np.array(mixing.positions, float).T
    tilt, turn = np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
    radius = 0.85 * tilt / max(tilt.max(), np.pi / 2)
    return np.c_[radius * np.cos(turn), -radius * np.sin(turn)]


def _heads(
    axes: Axes, centres: np.ndarray, radius: float, points: np.ndarray, weights: np.ndarray
) -> None:
    angles = np.linspace(0, 2 * np.pi, 40)
    outline = np.c_[np.cos(angles), np.sin(angles)]
    nose = np.array([(-0.14, -0.99), (0, -1.13), (0.14, -0.99)])
    lines = [centre + radius * shape for centre in centres for shape in (outline, nose)]
    axes.add_collection(LineCollection(lines, colors=MUTED, linewidths=0.6))
    xs, ys = (centres[:, None] + radius * points).reshape(-1, 2).T
    axes.scatter(
        xs,
        ys,
        c=weights.ravel(),
        s=min(55, 900 / len(points)),
        cmap="RdBu_r",
        vmin=-1,
        vmax=1,
        edgecolors="#aab2bf",
        linewidths=0.3,
    )


def _bars(axes: Axes, centres: np.ndarray, radius: float, weights: np.ndarray) -> None:
    """Without positions, show the weights side by side in the order of the sources."""
    for (x, y), row in zip(centres, weights, strict=True):
        xs = x + radius * np.linspace(-1, 1, len(row))
        shades = np.where(row > 0, "#b2182b", "#2166ac").tolist()
        axes.vlines(xs, y, y - radius * row, colors=shades, linewidths=min(3, 40 / len(row)))
        axes.hlines(y, x - radius, x + radius, colors=MUTED, linewidths=0.5)
