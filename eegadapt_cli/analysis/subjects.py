"""How a score would vary with other test subjects, which seeds cannot tell."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TypedDict

import numpy as np
from scipy import stats

from eegadapt_cli.analysis.cells import TIE
from eegadapt_cli.analysis.permutation import Design, design_of, overlap_factor
from eegadapt_cli.analysis.run_scores import RunScore, SamePerson
from eegadapt_cli.evaluation.metrics import mean_recall
from eegadapt_cli.grouping import grouped

RESAMPLES = 4000

Interval = tuple[float, float]


class SubjectDifference(TypedDict):
    """One cell's score minus another's on the same test subjects, with its 95% interval."""

    n_subjects: int
    difference: float
    interval: Interval | None
    ahead: int  # how many subjects score higher in the first cell
    behind: int
    by_subject: dict[str, float]


@dataclass(frozen=True, eq=False)
class SubjectCounts:
    """A cell's confusion matrix per subject, summed over its seeds.

    Tests and intervals are over units: the subjects, with those that are one person joined.
    """

    names: tuple[str, ...]
    confusions: np.ndarray
    folds: int | None = None
    same_person: SamePerson = ()

    @classmethod
    def of(cls, scores: Sequence[RunScore]) -> "SubjectCounts | None":
        """Return the counts of some runs of one cell, unless they come from a table."""
        counts: dict[str, np.ndarray] = {}
        for score in scores:
            for name, matrix in score.subjects.items():
                counts[name] = counts.get(name, 0) + matrix
        if not counts:
            return None
        names = tuple(sorted(counts))
        stack = np.array([counts[name] for name in names], float)
        return cls(names, stack, scores[0].condition.folds, scores[0].same_person)

    @cached_property
    def _units(self) -> dict[str, list[int]]:
        """The rows of each unit, under the name of its first subject."""
        linked: dict[str, set[str]] = {}
        for pair in self.same_person:
            person = set(pair).union(*(linked.get(name, ()) for name in pair))
            linked |= dict.fromkeys(person, person)
        rows = range(len(self.names))
        return grouped(rows, lambda row: min(linked.get(self.names[row], [self.names[row]])))

    @property
    def unit_names(self) -> list[str]:
        return list(self._units)

    @property
    def n_units(self) -> int:
        return len(self._units)

    @cached_property
    def by_unit(self) -> np.ndarray:
        """The confusion matrices (units, true, predicted)."""
        if self.n_units == len(self.names):
            return self.confusions
        return np.array([self.confusions[rows].sum(0) for rows in self._units.values()])

    @cached_property
    def hits(self) -> np.ndarray:
        """The correct windows (units, classes that occur)."""
        return self.by_unit.diagonal(0, 1, 2)[:, self.by_unit.any((0, 2))]

    @cached_property
    def totals(self) -> np.ndarray:
        """All windows (units, classes that occur)."""
        return self.by_unit.sum(2)[:, self.by_unit.any((0, 2))]

    @cached_property
    def design(self) -> Design:
        return design_of(self.totals)

    @cached_property
    def layout(self) -> tuple[tuple[str, ...], bytes]:
        """Who was tested, on which classes. Only cells that share it can be paired."""
        return self.names, self.confusions.any(2).tobytes()

    @cached_property
    def scores(self) -> dict[str, float]:
        """Each subject's mean recall over the classes that the subject has."""
        recalls = mean_recall(self.confusions.diagonal(0, 1, 2), self.confusions.sum(2))
        return dict(zip(self.names, recalls.tolist(), strict=True))

    @cached_property
    def _shares(self) -> np.ndarray:
        return (self.hits / self.totals.sum(0)).mean(1)

    def leads(self, other: "SubjectCounts") -> np.ndarray:
        """Return each unit's part of the lead in score over a cell of the same layout."""
        return self._shares - other._shares

    @cached_property
    def score(self) -> float:
        return float(mean_recall(self.hits.sum(0), self.totals.sum(0)))

    @cached_property
    def interval(self) -> Interval | None:
        """The 95% interval of the score."""
        return self._interval(self.score, self._resampled, lowest=0)

    def minus(self, other: "SubjectCounts") -> SubjectDifference:
        """Return the difference to a cell of the same layout, resampling the same units."""
        difference = self.score - other.score
        each = {name: self.scores[name] - other.scores[name] for name in self.names}
        return {
            "n_subjects": len(each),
            "difference": difference,
            "interval": self._interval(difference, self._resampled - other._resampled, lowest=-1),
            "ahead": sum(gain > TIE for gain in each.values()),
            "behind": sum(gain < -TIE for gain in each.values()),
            "by_subject": each,
        }

    @cached_property
    def _strata(self) -> tuple[int, ...]:
        """The group within which each subject is resampled: their class, if they have only one."""
        has = self.totals > 0
        return tuple(has.argmax(1).tolist()) if (has.sum(1) == 1).all() else (0,) * len(has)

    @cached_property
    def _resampled(self) -> np.ndarray:
        draws = _draws(self._strata).T
        hits, totals = self.hits.T @ draws, self.totals.T @ draws
        whole = totals.all(0)  # without one of the classes it would be another metric
        return (hits / np.maximum(totals, 1)).mean(0)[whole]

    def _interval(self, estimate: float, resampled: np.ndarray, lowest: float) -> Interval | None:
        """Return estimate ± t × the bootstrap's standard error, corrected for few subjects.

        The bootstrap's percentiles would be too narrow for the few subjects of an EEG study.
        """
        sizes = np.unique(self._strata, return_counts=True)[1]
        freedom = self.n_units - len(sizes)
        if sizes.min() < 2 or freedom < 2 or len(resampled) < RESAMPLES / 40:
            return None
        if resampled.std() < TIE:  # a few equal counts do not show that people never differ
            return None
        error = resampled.std() * np.sqrt(self.n_units / freedom) * overlap_factor(self.folds)
        half = float(stats.t.ppf(0.975, freedom) * error)
        return max(estimate - half, lowest), min(estimate + half, 1)


@lru_cache(maxsize=8)
def _draws(strata: tuple[int, ...]) -> np.ndarray:
    """Return how often each subject is drawn (resamples, subjects). It is the same every time."""
    generator = np.random.default_rng(0)
    draws = np.zeros((RESAMPLES, len(strata)))
    for stratum in sorted(set(strata)):
        members = np.flatnonzero(np.array(strata) == stratum)
        n = len(members)
        draws[:, members] = generator.multinomial(n, np.full(n, 1 / n), RESAMPLES)
    return draws
