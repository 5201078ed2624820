"""The report's tables: scores, controls, each model's best, and significance."""

from collections.abc import Collection, Sequence

from eegadapt_cli.analysis import wording
from eegadapt_cli.analysis.cells import TIE, Cell, best_on_test, by_model
from eegadapt_cli.analysis.comparisons import Comparison
from eegadapt_cli.analysis.controls import ControlCheck
from eegadapt_cli.analysis.labels import footnotes, p_text, percent, points, score_text, span
from eegadapt_cli.analysis.negative_transfer import ProbeSftPair
from eegadapt_cli.analysis.published import INCOMPARABLE, PAPER, PROTOCOL, published
from eegadapt_cli.analysis.ranks import FriedmanTest
from eegadapt_cli.analysis.results import Results
from eegadapt_cli.analysis.subjects import SubjectDifference
from eegadapt_cli.analysis.summary import CellSummary, Summary
from eegadapt_cli.grouping import grouped
from eegadapt_cli.reporting.document import Block, Items, Part, Table, Value

Row = dict[str, str | Value]

_VERDICTS = {"better": "▲ ", "worse": "▼ ", "unclear": ""}
_CONTROLS = ("chance", "random weights", "eegnet", "tangent")


def scores_table(cells: Sequence[CellSummary]) -> Table:
    """List one dataset's cells, with the best of each condition in bold."""
    rows: list[Row] = []
    for rivals in grouped(cells, wording.place).values():
        means = [cell["mean"] for cell in rivals if cell["mean"] is not None]
        for cell in rivals:
            best = len(means) > 1 and (cell["mean"] or 0) >= max(means) - TIE
            low, high = cell["interval_low"], cell["interval_high"]
            interval = (low, high) if low is not None and high else None
            chosen = "; ".join(cell["chosen_in_search"])
            rows.append(
                {
                    "Model": cell["model_label"],
                    "Regime": cell["regime_label"],
                    "Adapter": Value(cell["adapter"], cell["marks"], chosen, bold=best),
                    "Test ± sd": Value(score_text(cell), bold=best),
                    "Over subjects": span(interval),
                    "Validation": percent(cell["validation_mean"]),
                    "F1": percent(cell["macro_f1"]),
                    "Kappa": wording.decimals(cell["kappa"]),
                    "Seeds": f"{cell['n_seeds']}/{cell['n_planned']}",
                }
            )
    return Table(rows, list(rows[0])[3:], footnotes(cell["marks"] for cell in cells))


def control_blocks(summary: Summary) -> list[Block]:
    """Set each model against chance, its untrained self and the baselines."""
    entries = summary["controls"]
    if not entries:
        return []
    blocks: list[Block] = [
        "Each row is a model with the adapter that scored best on validation, and its lead over "
        "each control in points. Below a lead are its 95% interval over test subjects and the "
        "control's own score. ▲ and ▼ mark an interval wholly above or below zero; they are not "
        "corrected for the number of comparisons."
    ]
    for dataset, members in grouped(entries, lambda entry: entry["dataset_label"]).items():
        against = [control for entry in members for control in entry["against"]]
        names = sorted({control["control"] for control in against}, key=_control_order)
        rows = [_control_row(entry, names) for entry in members]
        marks = footnotes([*(e["marks"] for e in members), *(lead["marks"] for lead in against)])
        blocks.append(Part(dataset, [Table(rows, list(rows[0])[2:], marks)]))
    present = {control["control"] for entry in entries for control in entry["against"]}
    if all(entry["weights"] == "random" for entry in entries):
        present.add("random weights")
    options = ("", "--weights random", "--model eegnet", "--model tangent")
    if absent := [o for name, o in zip(_CONTROLS, options, strict=True) if name not in present]:
        blocks.append(f"Not every control has run. To add them, train with: {'; '.join(absent)}.")
    return blocks


def _control_order(name: str) -> tuple[int, str]:
    return (*_CONTROLS, name).index(name), name


def _control_row(entry: ControlCheck, names: Sequence[str]) -> Row:
    row: Row = {
        "Model": Value(entry["model_label"], detail=entry["regime_label"]),
        "Adapter": Value(entry["adapter"], entry["marks"]),
        "Test": percent(entry["mean"]),
        **{f"vs {name}": "-" for name in names},
    }
    for control in entry["against"]:
        adapter = f", {control['adapter']}" if control["adapter"] else ""
        interval = f"{span(control['interval'], points)}\n" if control["interval"] else ""
        row[f"vs {control['control']}"] = Value(
            _VERDICTS[control["verdict"]] + points(control["difference"]),
            control["marks"],
            f"{interval}at {percent(control['mean'])}{adapter}",
            tone=control["verdict"],
        )
    return row


def best_blocks(results: Results, paper_data: Collection[str]) -> list[Block]:
    """Give each model's best test score, beside the published one where that is comparable."""
    rows: list[Row] = []
    for cells in by_model(results.scored):
        best = best_on_test(cells)
        rows.append(
            {
                "Dataset": results.labels.dataset(best.condition),
                "Model": results.labels.model(best.condition),
                "Adapter": best.adapter.label,
                "Regime": results.labels.regime(best.condition),
                "Our best": _scored(results, best),
                **(_beside_paper(results, cells) if best.condition.data_id in paper_data else {}),
            }
        )
    values = [value for row in rows for value in row.values() if isinstance(value, Value)]
    used = {value.marks for value in values}
    notes = footnotes(used) | {key: text for key, text in INCOMPARABLE.items() if key in used}
    blocks: list[Block] = [
        "As in the paper's Table III, the best adapter and regime are picked here on test scores, "
        "which flatters them. To choose one for use, run eegadapt recommend, which picks on "
        "validation.",
        Table(rows, ("Our best", "Paper's best", "Ours in that cell", "Difference"), notes),
    ]
    if any("Paper's best" in row for row in rows):
        return [
            *blocks,
            f"The published figures are from “{PAPER}”. The protocols differ, so the scores are "
            "not expected to be equal:",
            Items(PROTOCOL),
        ]
    return [
        *blocks,
        "No published figure is shown. One is comparable only for the paper's datasets and "
        "splits, with pretrained weights and its training settings (eegadapt train --study paper).",
    ]


def _scored(results: Results, cell: Cell) -> Value:
    row = results.labels.row(cell)
    return Value(score_text(row), row["marks"])


def _beside_paper(results: Results, cells: Sequence[Cell]) -> Row:
    found = published(cells)
    if found is None:
        return {}
    if isinstance(found, str):
        return {"Paper's best": Value("not comparable", found)}
    score, ours, name = found
    return {
        "Paper's best": Value(percent(score), detail=name),
        "Ours in that cell": _scored(results, ours) if ours else "not run",
        "Difference": points(ours.mean - score if ours else None),
    }


def transfer_table(pairs: Sequence[ProbeSftPair]) -> Table:
    """List probe and SFT pairs, the largest loss first."""
    rows: list[Row] = [
        {
            "Dataset": pair["dataset"],
            "Model": pair["model"],
            "Adapter": pair["adapter"],
            "Probe": percent(pair["probe"]),
            "SFT": percent(pair["sft"]),
            "SFT − probe (over subjects)": Value(
                wording.difference_text(pair), tone="worse" if pair["sft_lower"] else ""
            ),
        }
        for pair in sorted(pairs, key=lambda pair: pair["difference"])
    ]
    return Table(rows, list(rows[0])[3:])


def significance_blocks(summary: Summary) -> list[Block]:
    """Give the pairwise tests, Friedman's test and the shares near the best."""
    blocks: list[Block] = [wording.significance_text(summary)]
    datasets = grouped(summary["comparisons"], lambda entry: entry["dataset_label"])
    blocks += [Part(name, [_comparison_table(entries)]) for name, entries in datasets.items()]
    if tests := summary["friedman"]:
        blocks.append(Part("Friedman test across adapters", [_friedman_table(tests)]))
    if shares := [wording.share_text(share) for share in summary["within_one_point"]]:
        blocks.append(Part("How much the adapter matters", [Items(shares)]))
    return blocks


def _friedman_table(tests: Sequence[FriedmanTest]) -> Table:
    rows: list[Row] = [
        {
            "Regime": Value(test["regime"], detail=test["group"]),
            "Mean ranks (1 is best)": Value(
                wording.ranks_text(test), detail=wording.blocks_text(test)
            ),
            "Blocks": str(test["n_blocks"]),
            "χ²": wording.decimals(test["statistic"]),
            "p": p_text(test["p"]),
        }
        for test in tests
    ]
    return Table(rows, ("Blocks", "χ²", "p"))


def _comparison_table(entries: Sequence[Comparison]) -> Table:
    numbers = wording.numbered_notes(entries)
    rows: list[Row] = [
        {
            "Model": Value(entry["model_label"], detail=entry["regime_label"]),
            "Best": Value(entry["best"], entry["best_marks"], percent(entry["best_mean"])),
            "Runner-up": Value(
                entry["runner_up"], entry["runner_up_marks"], percent(entry["runner_up_mean"])
            ),
            "Lead over subjects": _lead(entry["subjects"]),
            "Seeds": str(entry["n_seeds"]),
            "p": p_text(entry["p"]),
            "Adjusted p": Value(
                p_text(entry["p_adjusted"]),
                "*" if entry["significant"] else "",
                bold=entry["significant"],
            ),
            "d": wording.decimals(entry["cohens_d"]),
            **({"Notes": wording.note_numbers(entry, numbers)} if numbers else {}),
        }
        for entry in entries
    ]
    notes = footnotes(entry["best_marks"] + entry["runner_up_marks"] for entry in entries)
    notes |= {str(number): note for note, number in numbers.items()}
    if any(entry["significant"] for entry in entries):
        notes["*"] = "Significant over seeds, after the correction."
    return Table(rows, list(rows[0])[3:], notes)


def _lead(subjects: SubjectDifference | None) -> Value:
    detail = f"ahead in {subjects['ahead']} of {subjects['n_subjects']}" if subjects else ""
    return Value(wording.difference_text(subjects), detail=detail)
