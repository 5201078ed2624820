"""What held-out people say about a model's accuracy on the next person."""

from collections.abc import Iterable
from typing import Self

import numpy as np

from eegadapt_cli.evaluation.predictions import Confusion
from eegadapt_cli.identity import Frozen

LEVEL = 0.05  # how often a model that knows nothing may pass as above chance


class Accuracy(Frozen):
    """A balanced accuracy, measured on windows that the model was not fitted on."""

    value: float
    chance: float
    standard_error: float
    above_chance: bool  # by a one-sided test at `LEVEL`
    subjects: int
    new_people: bool = True  # False: other windows of the people that it was trained on

    @classmethod
    def of(cls, confusions: Iterable[Confusion], *, new_people: bool = True) -> Self | None:
        """Sum up a confusion matrix per person. None unless they have every class.

        The standard error is that of a ratio over clusters (Cochran, 1977, chapter 9), the people.
        The test must hold over windows too. For one person with all classes it is over those alone.
        """
        from scipy.special import ndtri, stdtrit

        counts = np.array(list(confusions), float)
        if not len(counts) or not counts.sum((0, 2)).all():
            return None
        hits, sizes = counts.diagonal(axis1=1, axis2=2), counts.sum(2)
        totals, n_classes = sizes.sum(0), sizes.shape[1]
        recalls, chance = hits.sum(0) / totals, 1 / n_classes
        people = (sizes > 0).sum(0)
        shares = (hits - recalls * sizes) / totals * np.sqrt(people / np.maximum(people - 1, 1))
        over_people = float(np.linalg.norm(shares.mean(1)))
        over_windows = np.sqrt(chance * (1 - chance) * (1 / totals).sum()) / n_classes
        one_class_each = people.sum() == len(counts)
        freedom = len(counts) - (n_classes if one_class_each else 1)
        testable = not one_class_each or people.min() > 1  # else a class and a person are one thing
        margin = max(
            ndtri(1 - LEVEL) * over_windows, stdtrit(max(freedom, 1), 1 - LEVEL) * over_people
        )
        return cls(
            value=recalls.mean(),
            chance=chance,
            standard_error=max(over_people, over_windows),
            above_chance=bool(testable and recalls.mean() - chance > margin),
            subjects=len(counts),
            new_people=new_people,
        )

    def __str__(self) -> str:
        people = "1 held-out person" if self.subjects == 1 else f"{self.subjects} held-out people"
        if not self.new_people:
            people = "held-out windows, not on new people"
        return (
            f"{self.value:.1%} (standard error {self.standard_error:.1%}, on {people}; "
            f"chance is {self.chance:.1%})"
        )
