"""The names, marks and footnotes of cells, the same in the terminal and in every report."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache

from eegadapt_cli.adapters.registry import Recipe
from eegadapt_cli.analysis.cells import Cell, by_condition, grouped, same_input
from eegadapt_cli.analysis.trials import Condition, settings_text
from eegadapt_cli.errors import UsageError

MARKS = {
    "s": "Simulated data: these scores say nothing about real EEG.",
    "u": "Untrained encoder (random weights): a control, not the pretrained model.",
    "r": "Re-centred on each test subject's own unlabelled windows.",
    "=": "Same input as another adapter of this model; counted once in rankings.",
    "c": "At least one run predicts one class only.",
    "!": "Incomplete: some runs failed or are missing.",
}


@cache
def recentres(adapter: str) -> bool:
    """Tell whether an adapter, as tables name it, whitens each subject's windows."""
    try:
        return Recipe.parse(adapter.removesuffix("+bridge")).recentres
    except UsageError:  # from someone else's table, or a plug-in that is not installed
        return False


def percent(score: float | None) -> str:
    """Write a score from 0 to 1 in percent, or a dash if there is none."""
    return "-" if score is None else f"{100 * score:.1f}"


def score_text(cell: Cell) -> str:
    """Write a cell's mean and standard deviation over seeds."""
    if not cell.seeds:
        return "failed" if cell.failed else "missing"
    return percent(cell.mean) + ("" if cell.sd is None else f" ± {percent(cell.sd)}")


class Labels:
    """Names that tell apart everything in a set of cells, and no longer than that needs."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        self.repeats = same_input(cells)
        self._weights = {c: rivals[0].weights for c, rivals in by_condition(cells).items()}
        self._data = _versions(self._weights, lambda c: c.dataset, lambda c: c.data_id)
        self._files = _versions(
            self._weights, lambda c: (c.model, self._weights[c]), lambda c: c.weights_id
        )

    def dataset(self, condition: Condition) -> str:
        """The dataset, with its version if it was prepared in several ways."""
        version = f" (data {condition.data_id[:6]})" if condition in self._data else ""
        return condition.dataset + version

    def weights(self, condition: Condition) -> str:
        """The weights, unless they are simply the model's own."""
        weights = self._weights[condition]
        if condition in self._files:
            return f"{weights} {condition.weights_id[-6:]}".strip()
        return "" if weights in ("hub", "none") else weights

    def model(self, condition: Condition) -> str:
        """The model with its weights: `bendr`, `bendr (random)`."""
        weights = self.weights(condition)
        return f"{condition.model} ({weights})" if weights else condition.model

    def regime(self, condition: Condition) -> str:
        """The regime with its settings: `probe`, `probe [epochs=5]`."""
        settings = settings_text(condition.settings)
        return f"{condition.regime} [{settings}]" if settings else condition.regime

    def condition(self, condition: Condition) -> str:
        return " / ".join(name(condition) for name in (self.dataset, self.model, self.regime))

    def cell(self, cell: Cell) -> str:
        return f"{self.condition(cell.condition)} / {cell.adapter}"

    def marks(self, cell: Cell) -> str:
        """The keys of MARKS that apply to a cell."""
        applies = {
            "s": cell.simulated,
            "u": cell.weights == "random",
            "r": recentres(cell.adapter),
            "=": cell in self.repeats,
            "c": cell.one_class > 0,
            "!": not cell.complete,
        }
        return "".join(mark for mark in MARKS if applies[mark])

    def footnotes(self, cells: Iterable[Cell]) -> dict[str, str]:
        """What the marks of these cells mean."""
        used = {mark for cell in cells for mark in self.marks(cell)}
        return {mark: text for mark, text in MARKS.items() if mark in used}


def _versions(
    conditions: Iterable[Condition],
    name: Callable[[Condition], object],
    version: Callable[[Condition], str],
) -> set[Condition]:
    """Return the conditions whose name stands for more than one version."""
    groups = grouped(conditions, name).values()
    return {c for group in groups if len(set(map(version, group))) > 1 for c in group}
