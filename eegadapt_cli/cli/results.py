"""The table of scores that `train`, `eval`, `demo` and `stats` print."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from eegadapt_cli.cli.output import print_table, print_text

if TYPE_CHECKING:
    from eegadapt_cli.analysis.cells import Cell
    from eegadapt_cli.store.records import Run


def print_cells(runs: Iterable["Run"]) -> None:
    """Print the test scores of runs, one row per cell."""
    from eegadapt_cli.analysis.cells import cells

    print_scores(cells(runs))


def print_scores(cells: Sequence["Cell"]) -> None:
    """Print one table for each dataset and choice of settings, then what the marks mean."""
    from eegadapt_cli.analysis.cells import grouped
    from eegadapt_cli.analysis.labels import Labels, percent, score_text
    from eegadapt_cli.analysis.trials import settings_text

    labels = Labels(cells)
    tables = grouped(cells, lambda c: (labels.dataset(c.condition), c.condition.settings))
    for (dataset, settings), members in tables.items():
        rows = [
            {
                "model": labels.model(cell.condition),
                "regime": cell.condition.regime,
                "adapter": cell.adapter,
                "test": score_text(cell),
                "seeds": f"{len(cell.seeds)}/{len(cell.planned)}",
                "marks": " ".join(labels.marks(cell)),
            }
            for cell in members
        ]
        chance = next((f", chance {percent(c.chance)}" for c in members if c.chance), "")
        title = f"{dataset}: balanced accuracy in %, mean ± sd over seeds{chance}"
        if settings:
            title += f"\nSettings: {settings_text(settings)}"
        if not any(row["marks"] for row in rows):
            rows = [{key: row[key] for key in row if key != "marks"} for row in rows]
        print_table(rows, title=title, right=("test", "seeds"))
    for mark, text in labels.footnotes(cells).items():
        print_text(f"{mark}  {text}", "dim")
