"""What the figures share: style, colours, and panels placed in inches.

Matplotlib's layout engines measure every label several times, which for a full study takes
longer than the rest of the report.
"""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import TypedDict

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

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


WIDTH = 9.0  # inches
INK, MUTED, RULE = "#1d2430", "#667085", "#d9dee6"
SMALL: TextStyle = {"size": 7, "color": MUTED}
CHARACTER = 0.068  # inches that a letter of a label takes, on average
# After the palettes of Okabe and Ito and of Tol, made for readers with colour blindness.
_COLOURS = ("#3d9bd9", "#e69f00", "#009e73", "#cc79a7", "#332288")
_MORE_COLOURS = ("#d55e00", "#999933", "#882255", "#44aa99", "#777777", "#aa4499")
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
    known = dict(zip(PAPER_ADAPTERS, _COLOURS, strict=True))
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


def wrapped(text: str, inches: float) -> str:
    """Fit a bold title into two lines of this width."""
    width = int(inches / (1.12 * CHARACTER))
    return textwrap.fill(short(text, 2 * width), width, max_lines=2, placeholder="…")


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


def legend_height(entries: int) -> float:
    return 0.12 + 0.19 * -(-entries // 4)


def legend(figure: Figure, palette: Palette) -> None:
    """Name the adapters' colours along the bottom, in `legend_height` inches."""
    entries = sorted(
        (adapter.label, colour)
        for adapter, colour in palette.items()
        if not adapter.bridge or palette.get(AdapterVariant(adapter.name)) != colour
    )
    figure.legend(
        [Line2D([], [], color=colour, linewidth=3) for _, colour in entries],
        [short(label, 26) for label, _ in entries],
        loc="lower center",
        ncols=min(4, int(figure.get_figwidth() / 1.3)),
        frameon=False,
        handlelength=1.2,
        borderaxespad=0.1,
    )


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
