"""Scores from a CSV file: anyone's table, or the one that `eval --format csv` writes."""

import json
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from eegadapt_cli.adapters.registry import Recipe
from eegadapt_cli.analysis.cells import TIE
from eegadapt_cli.analysis.trials import Condition, Settings, Trial
from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.errors import UsageError, listed
from eegadapt_cli.grouping import grouped
from eegadapt_cli.progress import notice
from eegadapt_cli.store.spec import RunSpec
from eegadapt_cli.tables import Row, read_table
from eegadapt_cli.training.regimes import REGIMES

_SCORE, _VALIDATION = "balanced_accuracy", "val_balanced_accuracy"
_REQUIRED = ("dataset", "model", "adapter", "regime", "seed", _SCORE)
_OWN = (
    "weights bridge fold status settings candidate simulated confusion data_id weights_id input_id"
)
_OPTIONAL = (_VALIDATION, *_OWN.split())
# In a table, `precision` is as likely to be a metric as a setting.
_SETTINGS = sorted(
    RunSpec.model_fields.keys() - {*_REQUIRED, *_OPTIONAL, "precision", "folds"} | {"revision"}
)
_NO_VALUE = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")
_DONE = ("", "done", "ok", "complete", "completed", "finished", "success")
_TRUTH = {"": False, "false": False, "no": False, "0": False, "true": True, "yes": True, "1": True}
_NUMBER = re.compile(r"\+?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,3})?", re.IGNORECASE)


def read_trials(path: Path) -> list[Trial]:
    """Read a table with one row per run. Rows that repeat a run count once."""
    rows = read_table(path, _REQUIRED, (*_OPTIONAL, *_SETTINGS))
    if not rows:
        raise UsageError(f"{path} has no rows under its header.")
    table = _Table(path, rows)
    unread = [
        column for column in rows[0] if column not in (*_REQUIRED, *_OPTIONAL, *_SETTINGS, "run")
    ]
    if unread and not rows[0]["data_id"]:  # our own tables have more, all derived from these
        notice(f"{path}: these columns are not used: {listed(unread)}.")
    return _with_fold_counts(table.once_each([table.trial(row) for row in rows]))


def _name_in(row: Row, column: str) -> str:
    """Return a cell without the apostrophe that kept a spreadsheet from running it."""
    return re.sub(r"^'(?=[=+@-])", "", row[column])


def _adapter(name: str) -> str:
    recipe = Recipe.parse(name)
    return f"{recipe.name}+bridge" if recipe.bridge else recipe.name


def _speller(resolve: Callable[[str], str] = str) -> Callable[[str], str]:
    """Give a known name our spelling, and another its first spelling in the table."""
    seen: dict[str, str] = {}

    @cache
    def spell(name: str) -> str:
        try:
            name = resolve(unicodedata.normalize("NFKC", name))
        except UsageError:
            name = " ".join(name.split())
        return seen.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)

    return spell


class _Table:
    def __init__(self, path: Path, rows: Sequence[Row]) -> None:
        self.path, self.rows = path, rows
        self.spell = {
            "dataset": _speller(),
            "model": _speller(MODELS.resolve),
            "adapter": _speller(_adapter),
            "regime": _speller(REGIMES.resolve),
        }
        self.in_percent = {column: self._in_percent(column) for column in (_SCORE, _VALIDATION)}
        # A column that only follows the dataset, model or regime parts no runs that compete.
        contests = grouped(rows, lambda row: (row["dataset"], row["model"], row["regime"]))
        self.varied = [
            column
            for column in _SETTINGS
            if any(len({row[column] for row in group}) > 1 for group in contests.values())
        ]

    def error(self, row: Row, column: str, wanted: str) -> UsageError:
        value = row[column]
        found = f"'{value[:60]}'" if value else "empty"
        return UsageError(f"{self.path}, line {row.line}: {column} is {found}. Give {wanted}.")

    def trial(self, row: Row) -> Trial:
        dataset, model, adapter, regime = (self._name(row, column) for column in self.spell)
        if self._truth(row, "bridge") and not adapter.endswith("+bridge"):
            adapter += "+bridge"
        weights = _name_in(row, "weights")
        if weights.casefold() in ("hub", "random", "none"):
            weights = weights.casefold()
        settings = {column: row[column] for column in self.varied if row[column]}
        condition = Condition(
            dataset,
            model,
            regime,
            row["data_id"],
            row["weights_id"] or weights,
            tuple(sorted((settings | dict(self._settings(row, "settings"))).items())),
        )
        score, status = self._score(row, _SCORE), row["status"].casefold()
        if status in _DONE:
            status = "missing" if score is None else "done"
        elif status != "missing":
            status = "failed"
        trial = Trial(
            condition,
            adapter,
            self._whole(row, "seed"),
            weights,
            status,
            score=score if status == "done" else None,
            validation=self._score(row, _VALIDATION),
            fold=self._whole(row, "fold") if self._filled(row, "fold") else None,
            candidate=self._settings(row, "candidate"),
            input_id=row["input_id"] or None,
            simulated=self._truth(row, "simulated"),
            confusion=self._confusion(row),
        )
        if trial.done and trial.candidate and trial.validation is None:
            raise self.error(row, _VALIDATION, "the validation score, which decides a search")
        return trial

    def once_each(self, trials: Sequence[Trial]) -> list[Trial]:
        kept, repeats = [], []
        runs = grouped(zip(self.rows, trials, strict=True), lambda pair: pair[1].place)
        for copies in runs.values():
            (row, first), *rest = sorted(copies, key=lambda pair: not pair[1].done)
            kept.append(first)
            for other_row, other in rest:
                if other.done and abs((other.score or 0) - (first.score or 0)) > TIE:
                    differing = listed(name for name in row if row[name] != other_row[name])
                    raise UsageError(
                        f"{self.path}, lines {row.line} and {other_row.line}: two scores for seed "
                        f"{first.seed} of {' / '.join(first.condition[:3])} / {first.adapter}. "
                        f"The rows differ in {differing}. Remove one, or tell them apart in a "
                        "column named weights, fold or settings."
                    )
                repeats.append(other_row.line)
        if repeats:
            notice(f"{self.path}: rows that repeat a run count once (lines {listed(repeats)}).")
        return kept

    def _name(self, row: Row, column: str) -> str:
        if not row[column]:
            raise self.error(row, column, "a name in every row")
        return self.spell[column](_name_in(row, column))

    def _filled(self, row: Row, column: str) -> bool:
        return row[column].casefold() not in _NO_VALUE

    def _number(self, row: Row, column: str) -> Decimal:
        text = row[column].removesuffix("%").strip()
        if not _NUMBER.fullmatch(text):
            raise self.error(row, column, "a score such as 0.615 or 61.5%, or leave it empty")
        return Decimal(text.replace(",", "."))

    def _in_percent(self, column: str) -> bool:
        """Tell whether a column's bare numbers are percentages. They must all agree."""
        bare = [row for row in self.rows if self._filled(row, column) and row[column][-1] != "%"]
        numbers = [(self._number(row, column), row) for row in bare]
        large = next((row for number, row in numbers if number > 1 + Decimal(TIE)), None)
        small = next((row for number, row in numbers if 0 < number <= 1), None)
        if large is not None and small is not None:
            raise UsageError(
                f"{self.path}: {column} is {small[column]} on line {small.line} and "
                f"{large[column]} on line {large.line}. Give all scores from 0 to 1, or all in "
                "percent with a % sign."
            )
        if large is not None:
            notice(f"{self.path}: {column} is above 1, so it is read as percent.")
        return large is not None

    def _score(self, row: Row, column: str) -> float | None:
        if not self._filled(row, column):
            return None
        in_percent = self.in_percent[column] or row[column].endswith("%")
        score = float(self._number(row, column) / (100 if in_percent else 1))
        if score > 1 + TIE:
            raise self.error(row, column, "a score from 0 to 1, or up to 100%")
        return score

    def _whole(self, row: Row, column: str) -> int:
        if not (match := re.fullmatch(r"(\d{1,20})([.,]0{1,2})?", row[column])):
            raise self.error(row, column, "a whole number without separators")
        return int(match[1])

    def _truth(self, row: Row, column: str) -> bool:
        if (truth := _TRUTH.get(row[column].casefold())) is None:
            raise self.error(row, column, "true or false")
        return truth

    def _json(self, row: Row, column: str, convert: Callable[[Any], Any]) -> Any:
        try:
            return convert(json.loads(row[column]))
        except (ValueError, TypeError, AttributeError):
            raise self.error(row, column, "it as `eegadapt eval --format csv` writes it") from None

    def _settings(self, row: Row, column: str) -> Settings:
        if not row[column].startswith("{"):
            return ((column, row[column]),) if row[column] else ()
        return self._json(row, column, lambda fields: tuple(sorted(frozenset(fields.items()))))

    def _confusion(self, row: Row) -> np.ndarray | None:
        if not self._filled(row, "confusion"):
            return None
        return self._json(row, "confusion", lambda m: np.array(m, int).reshape(len(m), len(m)))


def _with_fold_counts(trials: list[Trial]) -> list[Trial]:
    """Expect of every cell all the folds that its dataset has in the table."""
    datasets = grouped((t for t in trials if t.fold is not None), lambda t: t.condition.task)
    counts = {task: len({trial.fold for trial in group}) for task, group in datasets.items()}

    def counted(trial: Trial) -> Trial:
        if trial.fold is None:
            return trial
        settings: dict[str, Any] = dict(trial.condition.settings)
        settings["folds"] = settings.get("folds") or counts[trial.condition.task]
        condition = trial.condition._replace(settings=tuple(sorted(settings.items())))
        return replace(trial, condition=condition)

    return list(map(counted, trials))
