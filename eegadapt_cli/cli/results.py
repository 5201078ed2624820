"""The table of scores that `train`, `eval`, `demo` and `stats` print."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from eegadapt_cli.cli.output import Row, print_table, print_text

if TYPE_CHECKING:
    from eegadapt_cli.store.records import Run


def print_cells(runs: Iterable["Run"]) -> None:
    """Print the test scores of runs, one row per cell."""
    from eegadapt_cli.analysis.cells import cells
    from eegadapt_cli.analysis.labels import Labels

    found = cells(runs)
    print_scores(list(map(Labels(found).row, found)))


def print_scores(cells: Sequence[Row]) -> None:
    """Print rows of `Labels.row`, with any intervals, then what their marks mean."""
    from eegadapt_cli.analysis.labels import percent, score_text

    for title, members in by_dataset(cells).items():
        rows = [
            {
                "model": cell["model_label"],
                "regime": cell["regime"],
                "adapter": cell["adapter"],
                "test %": score_text(cell),
                "subjects": cell.get("interval_high")
                and f"{percent(cell['interval_low'])}-{percent(cell['interval_high'])}",
                "seeds": f"{cell['n_seeds']}/{cell['n_planned']}",
                "marks": cell["marks"],
            }
            for cell in members
        ]
        chance = next((f", chance {percent(c['chance'])}" for c in members if c["chance"]), "")
        print_table(
            without_empty_columns(rows),
            title=f"{title}: balanced accuracy, mean ± sd{chance}",
            right=("test %", "subjects", "seeds"),
        )
    print_footnotes(cell["marks"] for cell in cells)


def print_footnotes(marks: Iterable[str]) -> None:
    from eegadapt_cli.analysis.labels import footnotes

    for mark, text in footnotes(marks).items():
        print_text(f"{mark}  {text}", "dim")


def by_dataset(entries: Iterable[Row]) -> dict[str, list[Row]]:
    """Group entries under titles that name dataset and settings, which keeps tables narrow."""
    from eegadapt_cli.analysis.trials import settings_text
    from eegadapt_cli.grouping import grouped

    def title(entry: Row) -> str:
        settings = settings_text(tuple(entry["settings"].items()))
        return entry["dataset_label"] + (f" [{settings}]" if settings else "")

    return grouped(entries, title)


def without_empty_columns(rows: Sequence[Row]) -> list[Row]:
    used = {column for row in rows for column, value in row.items() if value}
    return [{column: value for column, value in row.items() if column in used} for row in rows]
