"""Adaptation matrices, drawn on the scalp."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from eegadapt_cli.reporting.drawing import HALF, MUTED, heading, heading_height, sheet, short
from eegadapt_cli.store.records import Mixing

_TARGETS = ("Fp1", "C3", "Cz", "T8", "O2")  # spread over the head


def scalp_panel(mixing: Mixing, title: str, marks: str) -> Figure:
    """Draw, for a few of a matrix's targets, the weight of every source on a head."""
    side = HALF / len(_TARGETS)
    middle = heading_height(title, HALF) + 0.15 + side / 2
    figure, axes = sheet(HALF, middle + side / 2 + 0.1)
    heading(axes, title, marks, HALF)
    matrix = np.array(mixing.matrix)
    weights = matrix / (np.abs(matrix).max(1, keepdims=True) + 1e-300)
    points = _flattened(mixing)
    rows = [mixing.target.index(name) for name in _TARGETS if name in mixing.target]
    if len(rows) < len(_TARGETS):
        rows = np.unique(np.linspace(0, len(matrix) - 1, len(_TARGETS)).astype(int)).tolist()
    centres = np.array([((column + 0.5) * side, middle) for column in range(len(rows))])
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
        s=min(44, 720 / len(points)),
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
