"""Cells: the runs that may be pooled, because they differ only in seed, fold or candidate."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import TypeVar

import numpy as np

from eegadapt_cli.analysis.metrics import balanced_accuracy, one_class
from eegadapt_cli.analysis.trials import Condition, Trial, trial_of
from eegadapt_cli.grouping import grouped
from eegadapt_cli.progress import notice
from eegadapt_cli.store.records import Run

TIE = 1e-7  # means closer than this differ by rounding only, even in float32
POINT = 0.01 + TIE  # a margin of one percentage point, the point itself included

T = TypeVar("T")


def highest(items: Sequence[T], value: Callable[[T], float]) -> T:
    """Return the first item that ties with the highest value."""
    top = max(map(value, items))
    return next(item for item in items if value(item) >= top - TIE)


@dataclass(frozen=True, eq=False)
class Cell:
    """One adapter in one condition."""

    condition: Condition
    adapter: str
    trials: tuple[Trial, ...]  # all of them: failed, missing and unchosen candidates too
    seeds: dict[int, tuple[Trial, ...]]  # the chosen trial of each fold, for finished seeds

    @property
    def weights(self) -> str:
        return self.trials[0].weights

    @property
    def simulated(self) -> bool:
        return self.trials[0].simulated

    @cached_property
    def chosen(self) -> list[Trial]:
        return [trial for folds in self.seeds.values() for trial in folds]

    @property
    def runs(self) -> list[Run]:
        """The finished runs that the scores come from."""
        return [trial.run for trial in self.chosen if trial.run]

    @cached_property
    def planned(self) -> list[int]:
        return sorted({trial.seed for trial in self.trials})

    @property
    def failed(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.status == "failed"]

    @property
    def missing(self) -> list[Trial]:
        return [trial for trial in self.trials if trial.status == "missing"]

    @property
    def complete(self) -> bool:
        return len(self.seeds) == len(self.planned) and all(t.done for t in self.trials)

    @cached_property
    def scores(self) -> dict[int, float]:
        """Test balanced accuracy by seed. With folds it is taken over all their windows."""
        return {
            seed: balanced_accuracy(self.confusions[seed])
            if len(folds) > 1 and seed in self.confusions
            else fmean(trial.score or 0 for trial in folds)
            for seed, folds in self.seeds.items()
        }

    @cached_property
    def confusions(self) -> dict[int, np.ndarray]:
        """The counts of each seed over its folds, where known."""
        counts = {seed: _summed(folds) for seed, folds in self.seeds.items()}
        return {seed: matrix for seed, matrix in counts.items() if matrix is not None}

    @cached_property
    def validation(self) -> dict[int, float]:
        """Validation balanced accuracy by seed, where known. With folds it is their mean."""
        return {
            seed: fmean(trial.validation or 0 for trial in folds)
            for seed, folds in self.seeds.items()
            if all(trial.validation is not None for trial in folds)
        }

    @cached_property
    def validation_mean(self) -> float | None:
        return fmean(self.validation.values()) if self.validation else None

    @cached_property
    def mean(self) -> float:
        """The mean test score. Only a cell with `seeds` has one."""
        return fmean(self.scores.values())

    @cached_property
    def sd(self) -> float | None:
        return float(np.std(list(self.scores.values()), ddof=1)) if len(self.seeds) > 1 else None

    @cached_property
    def confusion(self) -> np.ndarray | None:
        """The counts of all seeds and folds together."""
        return _summed(self.chosen)

    @property
    def chance(self) -> float | None:
        """What a constant prediction scores."""
        return None if self.confusion is None else 1 / int(self.confusion.any(1).sum())

    @cached_property
    def one_class(self) -> int:
        """How many of the chosen runs predict a single class."""
        return sum(t.confusion is not None and one_class(t.confusion) for t in self.chosen)

    @cached_property
    def inputs(self) -> frozenset[str]:
        """Equal for two cells whose adapters give the model the same input."""
        return frozenset(trial.input_id for trial in self.chosen if trial.input_id)


def cells(runs: Iterable[Run]) -> list[Cell]:
    """Group stored runs into cells."""
    return cells_of(map(trial_of, runs))


def cells_of(trials: Iterable[Trial]) -> list[Cell]:
    """Group trials into cells. Those of one condition stay together."""
    trials = sorted(trials, key=_order)
    return [
        Cell(condition, adapter, members, _finished_seeds(members, condition))
        for condition, rivals in grouped(trials, lambda trial: trial.condition).items()
        for adapter, group in grouped(rivals, lambda trial: trial.adapter).items()
        for members in [_once_each(group)]
    ]


def by_condition(cells: Iterable[Cell]) -> dict[Condition, list[Cell]]:
    """Group the cells that compete with each other."""
    return grouped(cells, lambda cell: cell.condition)


def by_model(cells: Iterable[Cell]) -> list[list[Cell]]:
    """Group the ways to use one model's weights that were scored on the same subjects."""
    return list(
        grouped(
            cells,
            lambda cell: (cell.condition.task, cell.condition.model, cell.condition.weights_id),
        ).values()
    )


def distinct(cells: Sequence[Cell]) -> list[Cell]:
    """Return the cells that enter a ranking: those with a score, and each input once."""
    repeats = same_input(cells)
    return [cell for cell in cells if cell.seeds and cell not in repeats]


def best_on_test(cells: Sequence[Cell]) -> Cell:
    """Return the highest test score, to describe results. Names settle a tie."""
    return highest(sorted(cells, key=_name), lambda cell: cell.mean)


def best_on_validation(cells: Sequence[Cell]) -> Cell:
    """Return the cell to use. Names settle a tie, so test scores play no part."""
    return highest(sorted(cells, key=_name), lambda cell: cell.validation_mean or 0)


def _name(cell: Cell) -> tuple[object, ...]:
    # Of two that tie, the one with less to train or fit comes first.
    simple = (cell.condition.regime != "probe", cell.adapter != "native", cell.adapter != "ssi")
    return (*simple, cell.adapter.count("+"), cell.adapter, str(cell.condition))


def same_input(cells: Iterable[Cell]) -> dict[Cell, Cell]:
    """Map each cell that repeats another's input to the one that counts: the fullest."""
    repeats: dict[Cell, Cell] = {}
    known = (cell for cell in cells if cell.inputs)
    for group in grouped(known, lambda cell: (cell.condition, cell.inputs)).values():
        first, *rest = sorted(group, key=lambda cell: (-len(cell.seeds), _name(cell)))
        repeats |= dict.fromkeys(rest, first)
    return repeats


def _order(trial: Trial) -> tuple[object, ...]:
    """Controls follow the models that they check, and no order of the input shows."""
    dataset, model, regime, data_id, weights_id, settings = trial.condition
    weights = (trial.weights == "random", trial.weights, weights_id)
    baseline = trial.weights == "none"
    return (dataset, data_id, baseline, model, weights, regime, str(settings), trial.adapter)


def _once_each(trials: list[Trial]) -> tuple[Trial, ...]:
    """Keep one trial of a seed, fold and candidate, so that no seed weighs double."""
    kept = []
    for copies in grouped(trials, lambda trial: trial.place).values():
        first, *rest = sorted(copies, key=lambda t: (not t.done, t.run.id if t.run else ""))
        kept.append(first)
        for other in rest:
            if other.done and other.run and first.run and other.run.id != first.run.id:
                notice(f"Left out run {other.run.id}: it repeats the seed of run {first.run.id}.")
    return tuple(kept)


def _finished_seeds(trials: Sequence[Trial], condition: Condition) -> dict[int, tuple[Trial, ...]]:
    folds = grouped(trials, lambda trial: trial.fold)
    needed = dict(condition.settings).get("folds") or len(folds)
    chosen = (trial for fold in folds.values() for trial in _best_candidate(fold))
    seeds = grouped(sorted(chosen, key=lambda t: (t.seed, t.fold or 0)), lambda t: t.seed)
    return {seed: tuple(done) for seed, done in seeds.items() if len(done) == needed}


def _best_candidate(fold: list[Trial]) -> list[Trial]:
    """Choose within one fold: another fold's validation subjects may be its test subjects."""
    done = sorted((trial for trial in fold if trial.done), key=lambda trial: str(trial.candidate))
    candidates = list(grouped(done, lambda trial: trial.candidate).values())
    if not candidates:
        return []
    most = max(map(len, candidates))
    fullest = [trials for trials in candidates if len(trials) == most]
    return highest(fullest, lambda trials: fmean(trial.validation or 0 for trial in trials))


def _summed(trials: Sequence[Trial]) -> np.ndarray | None:
    matrices = [trial.confusion for trial in trials if trial.confusion is not None]
    return np.sum(matrices, 0) if matrices and len(matrices) == len(trials) else None
