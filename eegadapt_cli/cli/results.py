"""The table of scores that `train`, `eval`, `demo` and `stats` print."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

from eegadapt_cli.cli.output import Row, print_table, print_text
from eegadapt_cli.grouping import grouped

if TYPE_CHECKING:
    from eegadapt_cli.analysis.labels import CellRow, ConditionFields
    from eegadapt_cli.store.records import Run

Entry = TypeVar("Entry", bound="ConditionFields")
Scored = TypeVar("Scored", bound="CellRow")


def print_cells(runs: Iterable["Run"]) -> None:
    """Print the test scores of runs, one row per cell."""
    from eegadapt_cli.analysis.cells import cells
    from eegadapt_cli.analysis.labels import Labels

    found = cells(runs)
    print_scores(list(map(Labels(found).row, found)))


def print_scores(
    cells: Sequence[Scored], interval: Callable[[Scored], str] = lambda cell: ""
) -> None:
    """Print cells, then what their marks mean. `interval` writes a cell's range over subjects."""
    from eegadapt_cli.analysis.labels import percent, score_text

    for title, members in by_dataset(cells).items():
        rows = [
            {
                "model": cell["model_label"],
                "regime": cell["regime"],
                "adapter": cell["adapter"],
                "test %": score_text(cell),
                "95% interval": interval(cell),
                "seeds": f"{cell['n_seeds']}/{cell['n_planned']}",
                "marks": cell["marks"],
            }
            for cell in members
        ]
        chance = next((f", chance {percent(c['chance'])}" for c in members if c["chance"]), "")
        spread = ", mean ± sd over seeds" if any(c["sd"] is not None for c in members) else ""
        heading = f"{title}: balanced accuracy{spread}{chance}"
        print_marked(rows, heading, right=("test %", "95% interval", "seeds"))
    print_footnotes(cell["marks"] for cell in cells)


def print_marked(rows: Sequence[Row], title: str, right: Iterable[str]) -> None:
    """Print rows that have `marks`. Those that all rows share are said once, below the table."""
    from eegadapt_cli.analysis.labels import marks_without, shared_marks

    shared = shared_marks(row["marks"] for row in rows) if len(rows) > 1 else []
    shown = [{**row, "marks": marks_without(row["marks"], shared)} for row in rows]
    notes = [f"Every row: {', '.join(shared)}."] if shared else []
    print_table(without_empty_columns(shown), title=title, right=right, notes=notes)


def print_footnotes(marks: Iterable[str]) -> None:
    from eegadapt_cli.analysis.labels import footnotes

    for mark, text in footnotes(marks).items():
        print_text(f"[{mark}] {text}", "dim")


def by_dataset(entries: Iterable[Entry]) -> dict[str, list[Entry]]:
    """Group entries under the titles of their tables."""
    return grouped(entries, table_title)


def table_title(entry: "ConditionFields") -> str:
    """Name an entry's dataset and settings, which would make a table too wide as columns."""
    from eegadapt_cli.analysis.run_scores import settings_text

    settings = settings_text(tuple(entry["settings"].items()))
    return entry["dataset_label"] + (f" [{settings}]" if settings else "")


def without_empty_columns(rows: Sequence[Row]) -> list[Row]:
    used = {column for row in rows for column, value in row.items() if value}
    return [{column: value for column, value in row.items() if column in used} for row in rows]
