"""Each foundation model against its controls: chance, random weights and the baselines."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from eegadapt_cli.analysis.cells import TIE, Cell, best_on_validation, by_condition
from eegadapt_cli.analysis.labels import ConditionFields
from eegadapt_cli.analysis.results import Results
from eegadapt_cli.analysis.subjects import Interval
from eegadapt_cli.grouping import grouped

Verdict = Literal["better", "worse", "unclear"]


class ControlLead(TypedDict):
    """A model's lead over one control. `mean`, `adapter` and `marks` are the control's."""

    control: str
    mean: float
    difference: float
    interval: Interval | None
    p_adjusted: float | None
    verdict: Verdict | None  # None where there are too few people to test
    adapter: str | None  # None for chance
    marks: str


class ControlCheck(ConditionFields):
    """A condition's best adapter on validation, against each control."""

    adapter: str
    marks: str
    mean: float
    against: list[ControlLead]


def controls(results: Results) -> list[ControlCheck]:
    """Compare each condition's adapter with the controls. Both sides are chosen on validation."""
    rows: list[ControlCheck] = []
    validated = [cell for cell in results.scored if cell.validation]
    for cells in grouped(validated, lambda cell: cell.condition.task).values():
        pretrained = {_recipe(cell) for cell in cells if not cell.untrained}
        for rivals in by_condition(cells).values():
            cell = best_on_validation(rivals)
            is_control = cell.untrained and _recipe(cell) in pretrained
            if not cell.baseline and not is_control:
                against = [
                    _against(results, cell, *named) for named in controls_of(cell, cells).items()
                ]
                rows.append(
                    {
                        **results.labels.fields(cell.condition),
                        "adapter": cell.adapter.label,
                        "marks": results.labels.marks(cell),
                        "mean": cell.mean,
                        "against": _against_chance(results, cell) + against,
                    }
                )
    return rows


def controls_of(cell: Cell, cells: Sequence[Cell]) -> dict[str, Cell]:
    """Return the best of each control that was scored on a cell's own subjects."""
    same = [other for other in cells if other.condition.task == cell.condition.task]
    untrained = [c for c in same if c.untrained and _recipe(c) == _recipe(cell)]
    found = {}
    if untrained and not cell.untrained:
        twins = [other for other in untrained if other.adapter == cell.adapter]
        found["random weights"] = best_on_validation(twins or untrained)
    baselines = (other for other in same if other.baseline)
    for model, variants in grouped(baselines, lambda other: other.condition.model).items():
        found[model] = best_on_validation(variants)
    return found


def _recipe(cell: Cell) -> tuple[object, ...]:
    condition = cell.condition
    settings = [setting for setting in condition.settings if setting[0] != "revision"]
    return (condition.model, condition.regime, *settings)


def _against(results: Results, cell: Cell, name: str, control: Cell) -> ControlLead:
    interval = results.difference_interval(cell, control)
    return {
        "control": name,
        "mean": control.mean,
        "difference": cell.mean - control.mean,
        "interval": interval,
        "p_adjusted": None,
        "verdict": _verdict(interval),
        "adapter": control.adapter.label,
        "marks": results.labels.marks(control),
    }


def _against_chance(results: Results, cell: Cell) -> list[ControlLead]:
    if (chance := cell.chance) is None:
        return []
    own = results.interval(cell)
    interval = (own[0] - chance, own[1] - chance) if own else None
    return [
        {
            "control": "chance",
            "mean": chance,
            "difference": cell.mean - chance,
            "interval": interval,
            "p_adjusted": None,
            "verdict": _verdict(interval),
            "adapter": None,
            "marks": "",
        }
    ]


def _verdict(interval: Interval | None) -> Verdict:
    if interval and interval[0] > TIE:
        return "better"
    if interval and interval[1] < -TIE:
        return "worse"
    return "unclear"
