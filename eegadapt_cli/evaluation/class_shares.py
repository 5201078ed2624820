"""Whose mean covariance is mostly that of one class, which re-centering on it would erase."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np

from eegadapt_cli.grouping import grouped

# A person with more of their weight than this in other classes than usual, such as nine windows in
# ten where it is usually five, scores better with the group's mean than with their own.
MOST_SKEW = 1 / 3


class Labelled(Protocol):
    """A recording whose windows have classes."""

    @property
    def subject(self) -> str | None: ...

    @property
    def targets(self) -> Sequence[str | float] | None: ...


def has_conditions(recordings: Sequence[Labelled]) -> bool:
    """Tell whether each recording is of one class, and some people have several."""
    pairs = {(each.subject, target) for each in recordings for target in each.targets or ()}
    several = len(pairs) > len({subject for subject, _ in pairs})
    return several and all(len(set(each.targets or ())) == 1 for each in recordings)


def skewed_subjects(recordings: Sequence[Labelled]) -> set[str | None]:
    """Return those whose class shares are far from the usual ones.

    Nobody is if all have one class, as with a diagnosis. Where recordings are conditions, each
    counts the same, as it does in re-centering.
    """
    classes = list({target for each in recordings for target in each.targets or ()})
    equally = has_conditions(recordings)

    def shares(own: Iterable[Labelled]) -> np.ndarray:
        counts = Counter(t for each in own for t in (each.targets or ())[: 1 if equally else None])
        return np.array([counts[name] for name in classes]) / counts.total()

    people = {name: shares(own) for name, own in grouped(recordings, lambda r: r.subject).items()}
    mixed = [own for own in people.values() if own.max() < 1]
    if not mixed:
        return set()
    usual = np.median(mixed, 0)
    usual = usual / usual.sum() if usual.any() else np.mean(mixed, 0)
    return {name for name, own in people.items() if abs(own - usual).sum() / 2 > MOST_SKEW}


def is_uneven(recordings: Sequence[Labelled]) -> bool:
    """Tell whether a plain mean over each person's windows would favour some class of theirs."""
    lengths = {(each.subject, len(each.targets or ())) for each in recordings}
    unequal = len(lengths) > len({subject for subject, _ in lengths})
    return (unequal and has_conditions(recordings)) or bool(skewed_subjects(recordings))
