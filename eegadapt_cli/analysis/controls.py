"""Does the foundation model help at all? Each model against chance and the other controls."""

from collections.abc import Sequence
from typing import Any

from eegadapt_cli.analysis.cells import TIE, Cell, best_on_validation, by_condition
from eegadapt_cli.analysis.study import Study
from eegadapt_cli.grouping import grouped

Row = dict[str, Any]


def controls(study: Study) -> list[Row]:
    """Compare each condition's adapter with the controls. Both sides are chosen on validation."""
    rows = []
    validated = [cell for cell in study.scored if cell.validation]
    for cells in grouped(validated, lambda cell: cell.condition.task).values():
        pretrained = {_recipe(cell) for cell in cells if cell.weights != "random"}
        for rivals in by_condition(cells).values():
            cell = best_on_validation(rivals)
            is_control = cell.weights == "random" and _recipe(cell) in pretrained
            if cell.weights != "none" and not is_control:
                against = [
                    _against(study, cell, *named) for named in controls_of(cell, cells).items()
                ]
                rows.append(
                    {
                        **study.labels.fields(cell.condition),
                        "adapter": cell.adapter,
                        "marks": study.labels.marks(cell),
                        "mean": cell.mean,
                        "against": _against_chance(study, cell) + against,
                    }
                )
    return rows


def controls_of(cell: Cell, cells: Sequence[Cell]) -> dict[str, Cell]:
    """Return the best of each control that was scored on a cell's own subjects."""
    same = [other for other in cells if other.condition.task == cell.condition.task]
    untrained = [c for c in same if c.weights == "random" and _recipe(c) == _recipe(cell)]
    found = {}
    if untrained and cell.weights != "random":
        twins = [other for other in untrained if other.adapter == cell.adapter]
        found["random weights"] = best_on_validation(twins or untrained)
    baselines = (other for other in same if other.weights == "none")
    for model, variants in grouped(baselines, lambda other: other.condition.model).items():
        found[model] = best_on_validation(variants)
    return found


def _recipe(cell: Cell) -> tuple[object, ...]:
    condition = cell.condition
    settings = [setting for setting in condition.settings if setting[0] != "revision"]
    return (condition.model, condition.regime, *settings)


def _against(study: Study, cell: Cell, name: str, control: Cell) -> Row:
    interval = (study.over_subjects(cell, control) or {}).get("interval")
    return {
        **_row(name, control.mean, cell.mean - control.mean, interval),
        "adapter": control.adapter,
        "marks": study.labels.marks(control),
    }


def _against_chance(study: Study, cell: Cell) -> list[Row]:
    if (chance := cell.chance) is None:
        return []
    own = study.interval(cell)
    interval = own and (own[0] - chance, own[1] - chance)
    return [{**_row("chance", chance, cell.mean - chance, interval), "adapter": None, "marks": ""}]


def _row(name: str, mean: float, difference: float, interval: Sequence[float] | None) -> Row:
    low, high = interval or (0, 0)
    return {
        "control": name,
        "mean": mean,
        "difference": difference,
        "interval": interval,
        "verdict": "better" if low > TIE else "worse" if high < -TIE else "unclear",
    }
