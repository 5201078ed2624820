"""What the figures share: style, colours, and panels placed in inches.

Matplotlib's layout engines measure every label several times, which for a full study takes
longer than the rest of the report.
"""

import io
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import TypedDict

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from eegadapt_cli.adapters.registry import PAPER_ADAPTERS
from eegadapt_cli.analysis.cells import Cell
from eegadapt_cli.analysis.run_scores import AdapterVariant
from eegadapt_cli.progress import notice
from eegadapt_cli.reporting.document import one_line

Palette = dict[AdapterVariant, str]


class TextStyle(TypedDict):
    """Options of Matplotlib's `text`."""

    size: float
    color: str


HALF, THIRD = 4.4, 2.9  # inches of a panel. Two or three fill a page, and one a telephone
INK, MUTED, RULE = "#1d2430", "#667085", "#d9dee6"
SMALL: TextStyle = {"size": 7, "color": MUTED}
MARK: TextStyle = {"size": 7, "color": "#8a5200"}
CHARACTER = 0.068  # inches that a letter of a label takes, on average
# After the palettes of Okabe and Ito and of Tol, made for readers with colour blindness.
COLOURS = ("#3d9bd9", "#e69f00", "#009e73", "#cc79a7", "#332288", "#d55e00")
_MORE_COLOURS = (COLOURS[-1], "#999933", "#882255", "#44aa99", "#777777", "#aa4499")
_LINE = 0.15  # inches
_STYLE = {
    "font.size": 8,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "text.parse_math": False,  # a label such as $x$ is text
    "text.color": INK,
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 8.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "svg.fonttype": "none",
    "svg.hashsalt": "eegadapt",
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
}


@contextmanager
def styled() -> Iterator[None]:
    """Make and save figures in our style, whatever the user's matplotlibrc says."""
    with style.context(["default", _STYLE]):
        yield


def colours(cells: Sequence[Cell]) -> Palette:
    """Give each adapter a colour. A bridge changes it only where both forms compete."""
    known = dict(zip(PAPER_ADAPTERS, COLOURS, strict=False))
    names = {cell.adapter: cell.adapter.name for cell in cells}
    ran = {(cell.condition, cell.adapter) for cell in cells}
    for condition, adapter in ran:
        if (condition, AdapterVariant(adapter.name)) in ran:
            names[adapter] = adapter.label
    known |= zip(sorted(set(names.values()) - known.keys()), cycle(_MORE_COLOURS), strict=False)
    return {adapter: known[name] for adapter, name in names.items()}


def short(text: str, most: int) -> str:
    """Cut the middle out of a long label. The tables have it whole."""
    text = one_line(text)
    half = (most - 1) // 2
    return text if len(text) <= most else f"{text[:half]}…{text[-half:]}"


def wrapped(text: str, inches: float) -> list[str]:
    """Fit a bold title into at most three lines of this width."""
    width = int(inches / (1.05 * CHARACTER))
    return textwrap.wrap(short(text, 5 * width // 2), width, max_lines=3, placeholder="…")


def heading_height(title: str, inches: float) -> float:
    return 0.1 + _LINE * (len(wrapped(title, inches)) + 1)


def heading(axes: Axes, title: str, marks: str, inches: float) -> None:
    """Write a title and its marks at the top of a sheet, in `heading_height` inches."""
    lines = wrapped(title, inches)
    for number, line in enumerate(lines, 1):
        axes.text(0.03, _LINE * number, line, weight="bold")
    size = min(MARK["size"], 8 * inches / (CHARACTER * max(len(marks), 1)))
    axes.text(0.03, _LINE * (len(lines) + 1), marks, color=MARK["color"], size=size)


def panel(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    """Add axes at a place given in inches from the figure's top left corner."""
    full_width, full_height = figure.get_size_inches()
    bottom = 1 - (top + height) / full_height
    return figure.add_axes((left / full_width, bottom, width / full_width, height / full_height))


def sheet(width: float, height: float) -> tuple[Figure, Axes]:
    """Return a figure to draw on in inches from its top left corner, without ticks or frame."""
    figure = Figure((width, height))
    axes = panel(figure, 0, 0, width, height)
    axes.set(xlim=(0, width), ylim=(height, 0))
    axes.set_axis_off()
    return figure, axes


def key_height(colours: Mapping[str, str], inches: float) -> float:
    places = _key_places(colours, inches)
    return max((y + _LINE * len(lines) for _, y, lines in places), default=0) + 0.05


def key(axes: Axes, top: float, colours: Mapping[str, str], inches: float) -> None:
    """Name colours on a sheet from `top` down, in `key_height` inches."""
    for (x, y, lines), colour in zip(_key_places(colours, inches), colours.values(), strict=True):
        axes.plot([x, x + 0.13], [top + y + _LINE / 2] * 2, color=colour, linewidth=3)
        for number, line in enumerate(lines):
            axes.text(x + 0.2, top + y + _LINE * (number + 0.5), line, va="center", size=7.5)


def _key_places(colours: Mapping[str, str], inches: float) -> list[tuple[float, float, list[str]]]:
    """Return where each name starts and its lines. Short names share a line."""
    widest = 0.35 + CHARACTER * max(map(len, colours), default=0)
    across = max(1, int((inches - 0.1) / widest))
    places, y, height = [], 0.0, 0.0
    for index, name in enumerate(colours):
        if index % across == 0:
            y += height
        lines = wrapped(name, inches - 0.1)
        height = _LINE * len(lines)
        places.append((0.1 + index % across * widest, y, lines))
    return places


def saved(figure: Figure, kind: str) -> bytes:
    """Return a figure as `svg` or `pdf`. The same figure gives the same bytes."""
    out = io.BytesIO()
    undated = {"Date": None} if kind == "svg" else {"CreationDate": None}
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph")
        figure.savefig(out, format=kind, metadata=undated)
    if kind == "pdf" and any("Glyph" in str(warning.message) for warning in caught):
        notice("The font of the PDF figures lacks some characters of your labels; SVG has them.")
    return out.getvalue()
