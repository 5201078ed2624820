"""Which adapter and regime to use, judged on validation scores alone."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from eegadapt_cli.analysis.cells import POINT, Cell, best_on_validation, by_model, distinct
from eegadapt_cli.analysis.controls import controls_of
from eegadapt_cli.analysis.guidelines import CALIBRATION
from eegadapt_cli.analysis.labels import MARKS, ConditionFields, Labels, percent, recentres
from eegadapt_cli.analysis.negative_transfer import FINE_TUNING, probe_pairs
from eegadapt_cli.analysis.significance import FEWEST_SEEDS, paired
from eegadapt_cli.store.records import best_by_validation

_LEVEL = 0.05

Verdict = Literal["worse", "indistinguishable", "too few seeds"]


class Rival(TypedDict):
    """Another adapter or regime, tested against the choice on validation scores."""

    adapter: str
    regime: str
    validation: float
    n_seeds: int
    p: float | None
    verdict: Verdict


class NegativeTransfer(TypedDict):
    """A fine-tuned cell that is more than 1 point below its probe on validation."""

    adapter: str
    regime: str
    validation: float
    probe_validation: float


class Choice(ConditionFields):
    """The adapter and regime with the best validation score, for one dataset, model and weights."""

    source: Literal["validation"]
    adapter: str
    simulated: bool
    validation: float
    test: float
    n_seeds: int
    run: str | None  # the id of its best run; None with folds
    reason: str
    same_input: list[str]
    indistinguishable: list[Rival]
    worse: list[Rival]
    negative_transfer: list[NegativeTransfer]
    notes: list[str]


def choices(asked: Sequence[Cell], everything: Sequence[Cell]) -> list[Choice]:
    """Choose for each dataset, model and weights among `asked`, the best of a dataset first.

    `everything` also has the probes and controls that the choice is checked against.
    """
    labels = Labels(everything)
    ranked = distinct(asked)
    trained = {(c.condition.task, c.condition.model) for c in ranked if not c.untrained}
    usable = [
        cell
        for cell in ranked  # next to real weights, random ones are a control and no candidate
        if not cell.untrained or (cell.condition.task, cell.condition.model) not in trained
    ]
    found = [_choice(cells, everything, labels) for cells in by_model(usable)]
    return sorted(found, key=lambda choice: (choice["dataset_label"], -choice["validation"]))


def _validation(cell: Cell) -> float:
    return cell.validation_mean or 0


def _choice(cells: Sequence[Cell], everything: Sequence[Cell], labels: Labels) -> Choice:
    best = best_on_validation(cells)
    others = _others(best, sorted(cells, key=_validation, reverse=True), labels)
    among = f"The highest of {len(cells)} choices" if others else "The only choice that has run"
    return {
        "source": "validation",
        **labels.fields(best.condition),
        "adapter": best.adapter.label,
        "simulated": best.simulated,
        "validation": _validation(best),
        "test": best.mean,
        "n_seeds": len(best.seeds),
        "run": None if len(best.runs) > len(best.seeds) else best_by_validation(best.runs).id,
        "reason": f"{among}: {percent(_validation(best))}% balanced accuracy on validation.",
        "same_input": [
            cell.adapter.label for cell, first in labels.repeats.items() if first is best
        ],
        "indistinguishable": [other for other in others if other["verdict"] != "worse"],
        "worse": [other for other in others if other["verdict"] == "worse"],
        "negative_transfer": _negative_transfer(cells, everything, labels),
        "notes": _notes(best, everything, labels),
    }


def _others(best: Cell, cells: Sequence[Cell], labels: Labels) -> list[Rival]:
    """Test each rival on its own. Corrected, six seeds would leave clear losers in the running."""
    rows: list[Rival] = []
    for cell in (cell for cell in cells if cell is not best):
        test = paired(best.validation, cell.validation)
        p = test.p if test.n_seeds >= FEWEST_SEEDS else None
        verdict: Verdict = "indistinguishable"
        if p is None:
            verdict = "too few seeds"
        elif p <= _LEVEL and (test.difference or 0) > 0:
            verdict = "worse"
        rows.append(
            {
                "adapter": cell.adapter.label,
                "regime": labels.regime(cell.condition),
                "validation": _validation(cell),
                "n_seeds": test.n_seeds,
                "p": p,
                "verdict": verdict,
            }
        )
    return rows


def _negative_transfer(
    cells: Sequence[Cell], everything: Sequence[Cell], labels: Labels
) -> list[NegativeTransfer]:
    conditions = {cell.condition for cell in cells}
    return [
        {
            "adapter": tuned.adapter.label,
            "regime": labels.regime(tuned.condition),
            "validation": _validation(tuned),
            "probe_validation": _validation(probe),
        }
        for probe, tuned in probe_pairs(everything, FINE_TUNING)
        if conditions & {probe.condition, tuned.condition}
        and _validation(probe) - _validation(tuned) > POINT
    ]


def _notes(best: Cell, everything: Sequence[Cell], labels: Labels) -> list[str]:
    notes = [MARKS[mark] for mark in labels.marks(best) if mark in "su"]
    rivals = next(cells for cells in by_model(everything) if best in cells)
    if not all(cell.complete for cell in rivals):
        notes.append("Some runs failed or are missing, so this choice may change.")
    if recentres(best.adapter.name):
        notes.append(CALIBRATION)
    if best.chance and _validation(best) - best.chance <= POINT:
        notes.append(f"It is no better than chance, {percent(best.chance)}%.")
    controls = controls_of(best, [cell for cell in everything if cell.seeds])
    for name, control in controls.items():
        if not best.baseline and _validation(best) - _validation(control) <= POINT:
            notes.append(
                f"A control is within 1 point of it or better: {name} with "
                f"{control.adapter.label} has {percent(_validation(control))}% on validation."
            )
    return notes
