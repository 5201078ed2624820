"""`eegadapt stats`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eegadapt_cli.cli.options import (
    AdapterOption,
    DatasetOption,
    Format,
    FormatOption,
    ModelOption,
    RegimeOption,
    WorkspaceOption,
)
from eegadapt_cli.cli.output import print_data, print_table, print_text
from eegadapt_cli.cli.results import by_dataset, print_scores, without_empty_columns

if TYPE_CHECKING:
    from eegadapt_cli.analysis.comparisons import Comparison
    from eegadapt_cli.analysis.summary import CellSummary, Summary

FdrOption = Annotated[
    float, typer.Option("--fdr", metavar="RATE", help="False discovery rate over all comparisons.")
]


def command(
    fdr: FdrOption = 0.05,
    results: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.csv",
            help="Analyse this table in place of the workspace. It needs the columns dataset, "
            "model, adapter, regime, seed and balanced_accuracy.",
        ),
    ] = None,
    dataset: DatasetOption = None,
    model: ModelOption = None,
    adapter: AdapterOption = None,
    regime: RegimeOption = None,
    format: FormatOption = Format.table,
    workspace: WorkspaceOption = None,
) -> None:
    """Test which adapters differ, over seeds and over subjects.

    \b
    Example:
      eegadapt stats --fdr 0.05
      eegadapt stats --results scores.csv --format json
    """
    from eegadapt_cli.api.stats import stats

    summary = stats(
        fdr=fdr,
        results=results,
        dataset=dataset,
        model=model,
        adapter=adapter,
        regime=regime,
        workspace=workspace,
    )
    if not print_data(format, summary, map(_flat, summary["comparisons"])):
        print_scores(summary["cells"], _interval_text)
        _print_comparisons(summary)
        _print_findings(summary)


def _interval_text(cell: "CellSummary") -> str:
    from eegadapt_cli.analysis.labels import percent

    low, high = cell["interval_low"], cell["interval_high"]
    return f"{percent(low)}-{percent(high)}" if high else ""


def _flat(comparison: "Comparison") -> dict[str, object]:
    """Return a comparison as a row of CSV."""
    subjects = comparison["subjects"]
    low, high = _interval(comparison) or (None, None)
    return {
        **{key: value for key, value in comparison.items() if key != "subjects"},
        "notes": " ".join(comparison["notes"]),
        "n_subjects": subjects["n_subjects"] if subjects else None,
        "subject_interval_low": low,
        "subject_interval_high": high,
    }


def _interval(comparison: "Comparison") -> tuple[float, float] | None:
    return comparison["subjects"]["interval"] if comparison["subjects"] else None


def _print_comparisons(summary: "Summary") -> None:
    from eegadapt_cli.analysis import wording
    from eegadapt_cli.analysis.labels import p_text, points, span

    print_text("")
    notes = wording.numbered_notes(summary["comparisons"])
    for title, comparisons in by_dataset(summary["comparisons"]).items():
        rows = [
            {
                "model\nregime": f"{entry['model_label']}\n{entry['regime']}",
                "best\nrunner-up": f"{entry['best']}\n{entry['runner_up']}",
                "points\nsubjects": f"{points(entry['difference'])}\n"
                + span(_interval(entry), points),
                "p\nadjusted": f"{p_text(entry['p'])}\n"
                + ("*" if entry["significant"] else "")
                + p_text(entry["p_adjusted"]),
                "d": wording.decimals(entry["cohens_d"]),
                "note": wording.note_numbers(entry, notes),
            }
            for entry in comparisons
        ]
        print_table(
            without_empty_columns(rows),
            title=f"{title}: best adapter against runner-up",
            right=("points\nsubjects", "p\nadjusted", "d"),
        )
    for note, number in notes.items():
        print_text(f"{number}  {note}", "dim")
    if any(entry["significant"] for entry in summary["comparisons"]):
        print_text("*  Significant.", "dim")
    print_text(wording.significance_text(summary))
    if any(cell["interval_high"] for cell in summary["cells"]):
        print_text(wording.INTERVALS)


def _print_findings(summary: "Summary") -> None:
    from eegadapt_cli.analysis import wording

    sections = {
        "Friedman test across adapters": list(map(wording.friedman_text, summary["friedman"])),
        "How much the adapter matters": list(map(wording.share_text, summary["within_one_point"])),
        "Probe against SFT": list(map(wording.transfer_text, summary["probe_vs_sft"])),
        "Missing and unequal": list(map(wording.gap_text, summary["gaps"])),
        "Notes": summary["notes"],
    }
    for title, lines in sections.items():
        if lines:
            print_text("")
            print_text(title, "bold")
            for line in lines:
                print_text(f"- {line}")
