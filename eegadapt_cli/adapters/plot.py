"""A picture of a cap beside what a model would get from it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from eegadapt_cli.adapters.coverage import Coverage
from eegadapt_cli.adapters.referencing import wiring
from eegadapt_cli.adapters.sites import directions
from eegadapt_cli.atomic import new_file
from eegadapt_cli.montage.cap import Cap

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SUFFIXES = (".png", ".pdf", ".svg")
# Colours and shapes both tell the classes apart, for print and for colour-blind readers.
STYLES = {
    "measured": ("measured", "#0072b2", "o"),
    "interpolated": ("interpolated", "#e69f00", "s"),
    "far": ("far outside the cap", "#c2321c", "^"),
}
HEAD = 1.2  # the outline's radius, where 1 is 90 degrees from the top of the head


def draw(
    path: Path,
    name: str,
    cap: Cap,
    target: Cap,
    heading: str,
    reaches: Sequence[Coverage],
    errors: Mapping[str, float],
) -> None:
    """Save both panels. `errors` are kriging's, in microvolts by target."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 6.2), layout="constrained")
    left, right = figure.subplots(1, 2, sharex=True, sharey=True)
    figure.suptitle(name, fontweight="bold", parse_math=False)
    _draw_cap(left, cap)
    right.scatter(*_flat(wiring(cap)[0]).T, s=10, color="0.75")
    points = _flat(target)
    for status, (label, colour, marker) in STYLES.items():
        if rows := [row for row, reach in enumerate(reaches) if reach.status == status]:
            label = f"{label} ({len(rows)})"
            right.scatter(*points[rows].T, s=110, color=colour, marker=marker, label=label)
    for point, site in zip(points, target.names, strict=True):
        _label(right, site, point, 8, 9)
        if errors.get(site):
            _label(right, f"±{errors[site]:.1f}", point, -16, 8, "0.3")
    note = "\n± is the error that kriging expects, in µV" if any(errors.values()) else "\n"
    _finish(left, f"The cap: {len(cap.channels)} channels in use\n")
    _finish(right, heading + note)
    with new_file(path) as temporary:
        figure.savefig(temporary, dpi=150)


def _draw_cap(axes: "Axes", cap: Cap) -> None:
    electrodes, wires = wiring(cap.whole())
    points, crowded = _flat(electrodes), len(electrodes.channels) > 70
    for ends, channel in zip(wires, cap.whole().channels, strict=True):
        if channel.pair:
            style = ":" if channel in cap.bad else "-"
            axes.plot(*points[ends != 0].T, style, color="0.55", zorder=1)
    good = np.isin(electrodes.names, wiring(cap)[0].names)
    size, (x, y) = 18 if crowded else 60, points.T
    axes.scatter(x[good], y[good], s=size, color=STYLES["measured"][1], label="in use")
    if not good.all():
        axes.scatter(x[~good], y[~good], s=size, color="black", marker="x", label="bad or flat")
    for point, name in zip(points, electrodes.names, strict=True):
        _label(axes, name, point, *((3, 5.5) if crowded else (6, 8)))


def _flat(cap: Cap) -> np.ndarray:
    """Project to the plane, keeping each electrode's angle from the top of the head."""
    x, y, z = directions(cap).T
    radius, azimuth = np.arctan2(np.hypot(x, y), z) / (np.pi / 2), np.arctan2(y, x)
    return np.column_stack([radius * np.cos(azimuth), radius * np.sin(azimuth)])


def _label(
    axes: "Axes", text: str, point: np.ndarray, above: float, size: float, colour: str = "black"
) -> None:
    axes.annotate(
        text,
        (point[0], point[1]),
        (0, above),
        textcoords="offset points",
        ha="center",
        fontsize=size,
        color=colour,
        parse_math=False,
    )


def _finish(axes: "Axes", title: str) -> None:
    turn = np.linspace(0, 2 * np.pi, 200)
    nose = np.array([[-0.1, 0, 0.1], [0.995, 1.1, 0.995]])
    for line in (np.array([np.cos(turn), np.sin(turn)]), nose):
        axes.plot(*HEAD * line, color="0.75", linewidth=1.2, zorder=0)
    axes.set_title(title, fontsize=11)
    axes.set_aspect("equal")
    axes.axis("off")
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False)
