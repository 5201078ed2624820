"""Results to stdout as a table, JSON or CSV. Users' text is never read as markup."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any, TextIO

from eegadapt_cli.cli.options import Format
from eegadapt_cli.tables import csv_text

Row = Mapping[str, Any]

_GAP = 2  # between columns
_READABLE = 24  # the width of a column of sentences
_results: list[TextIO] = []


@contextmanager
def only_results_on_stdout() -> Iterator[None]:
    """Send what libraries and plug-ins print to stderr, where it cannot corrupt JSON or CSV."""
    _results.append(sys.stdout)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _results.pop()


def _stdout() -> TextIO:
    return _results[-1] if _results else sys.stdout


def printable(text: str) -> str:
    """Replace the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def print_data(format: Format, data: Any, rows: Iterable[Row] | None = None) -> bool:
    """Print `data` as JSON, or `rows` (by default `data`) as CSV. False if a table is wanted."""
    if format is Format.json:
        print(json.dumps(data, indent=2, allow_nan=False), file=_stdout())
    elif format is Format.csv:
        _stdout().write(csv_text(data if rows is None else rows))
    return format is not Format.table


def print_text(text: str, style: str | None = None) -> None:
    """Print a wrapped paragraph."""
    from rich.console import Console
    from rich.text import Text

    console = Console(file=_stdout())
    console.print(Text(printable(text), style or ""), soft_wrap=not console.is_terminal)


def print_table(
    rows: Sequence[Row],
    *,
    title: str | None = None,
    notes: Iterable[str] = (),
    right: Iterable[str] = (),
    bold: Iterable[int] = (),
) -> None:
    """Print rows under their keys. Numbers and the columns in `right` align right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    if title:
        print_text(title, "bold")
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    right, bold = set(right), set(bold)
    texts = _column_texts(rows)
    numeric = {key for row in rows for key, v in row.items() if type(v) in (int, float)} | right
    console = Console(file=_stdout())
    for column, width in _widths(texts, numeric, console.width).items():
        table.add_column(
            Text(texts[column][0]),
            justify="right" if column in numeric else "left",
            overflow="fold",
            width=width,
        )
    for index in range(len(rows)):
        cells = (Text(own[index + 1]) for own in texts.values())
        table.add_row(*cells, style="bold" if index in bold else None)
    if rows:
        console.print(table)
    for note in notes:
        print_text(note, "dim")
    print_text("")


def fits(rows: Sequence[Row]) -> bool:
    """Tell whether a table is narrow enough to be printed without wrapping."""
    from rich.console import Console

    widths = [_widest(texts, "\n") for texts in _column_texts(rows).values()]
    return sum(widths) + _GAP * (len(widths) - 1) <= Console(file=_stdout()).width


def _column_texts(rows: Sequence[Row]) -> dict[str, list[str]]:
    """Return each column's heading, followed by its cells."""
    columns = dict.fromkeys(key for row in rows for key in row)
    return {
        column: [printable(text) for text in (column, *(_shown(row.get(column)) for row in rows))]
        for column in columns
    }


def _widest(texts: Iterable[str], breaks: str) -> int:
    from rich.cells import cell_len

    return max(cell_len(part) for text in texts for part in re.split(f"[{breaks}]", text))


def _widths(texts: Mapping[str, list[str]], numeric: set[str], room: int) -> dict[str, int]:
    """Fit columns into `room`, wrapping what suffers least first, and numbers last."""
    widths = {column: _widest(own, "\n") for column, own in texts.items()}
    cells = {column: _widest(own[1:], "\n") for column, own in texts.items()}
    numbers = {column: cells[column] for column in texts if column in numeric}
    words = {c: max(_widest(own, "\n "), numbers.get(c, 1)) for c, own in texts.items()}
    limits = [
        {column: max(words[column], cells[column]) for column in texts},  # headings
        {column: max(words[column], _READABLE) for column in texts},  # sentences
        *({column: words[column]} for column in reversed(list(texts))),  # between any words
        dict.fromkeys(texts, 4) | numbers,  # within words
        dict.fromkeys(texts, 1),
    ]
    for least in limits:
        while sum(widths.values()) + _GAP * (len(widths) - 1) > room:
            if not (roomy := [column for column in least if widths[column] > least[column]]):
                break
            widths[max(roomy, key=lambda column: widths[column])] -= 1
    return widths


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, list | tuple):
        return ", ".join(map(_shown, value))
    return "" if value is None else str(value)


def size_text(n_bytes: float) -> str:
    """Write a size as `1.2 GB`."""
    from rich.filesize import decimal

    return decimal(int(n_bytes))
