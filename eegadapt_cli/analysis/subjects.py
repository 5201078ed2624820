"""How a score would vary with other test subjects, which seeds cannot tell."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TypedDict

import numpy as np
from scipy import stats

from eegadapt_cli.analysis.cells import TIE
from eegadapt_cli.analysis.run_scores import RunScore
from eegadapt_cli.evaluation.metrics import mean_recall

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
    """A cell's correct and total windows (subjects, classes), summed over its seeds."""

    names: tuple[str, ...]
    hits: np.ndarray
    totals: np.ndarray

    @classmethod
    def of(cls, scores: Iterable[RunScore]) -> "SubjectCounts | None":
        """Return the counts of some runs, unless they come from a table."""
        counts: dict[str, np.ndarray] = {}
        for score in scores:
            for name, matrix in score.subjects.items():
                counts[name] = counts.get(name, 0) + matrix
        if not counts:
            return None
        names = tuple(sorted(counts))
        stack = np.array([counts[name] for name in names], float)
        occurs = stack.any((0, 2))
        return cls(names, stack.diagonal(0, 1, 2)[:, occurs], stack.sum(2)[:, occurs])

    @cached_property
    def scores(self) -> dict[str, float]:
        """Each subject's mean recall over the classes that the subject has."""
        return dict(zip(self.names, mean_recall(self.hits, self.totals).tolist(), strict=True))

    @cached_property
    def score(self) -> float:
        return float(mean_recall(self.hits.sum(0), self.totals.sum(0)))

    @cached_property
    def interval(self) -> Interval | None:
        """The 95% interval of the score."""
        return self._interval(self.score, self._resampled, lowest=0)

    def minus(self, other: "SubjectCounts") -> SubjectDifference | None:
        """Return the difference to another cell, resampling the same subjects for both."""
        if self.names != other.names or not np.array_equal(self.totals > 0, other.totals > 0):
            return None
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
        draws = _draws(self._strata)
        hits, totals = draws @ self.hits, draws @ self.totals
        whole = totals.all(1)  # without one of the classes it would be another metric
        return mean_recall(hits[whole], totals[whole])

    def _interval(self, estimate: float, resampled: np.ndarray, lowest: float) -> Interval | None:
        """Return estimate ± t × the bootstrap's standard error, corrected for few subjects.

        The bootstrap's percentiles would be too narrow for the few subjects of an EEG study.
        """
        sizes = np.unique(self._strata, return_counts=True)[1]
        freedom = len(self.names) - len(sizes)
        if sizes.min() < 2 or freedom < 2 or len(resampled) < RESAMPLES / 40:
            return None
        if resampled.std() < TIE:  # a few equal counts do not show that people never differ
            return None
        error = resampled.std() * np.sqrt(len(self.names) / freedom)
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
