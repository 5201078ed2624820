"""One run as the statistics see it, whether it comes from the workspace or from a table."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from eegadapt_cli.analysis.metrics import balanced_accuracy, subject_confusions
from eegadapt_cli.store.records import Run

Settings = tuple[tuple[str, Any], ...]


class Condition(NamedTuple):
    """Everything but the adapter. Adapters are compared only within one condition."""

    dataset: str
    model: str
    regime: str
    data_id: str
    weights_id: str
    settings: Settings

    @property
    def task(self) -> tuple[str, str, int | None]:
        """Equal for conditions that were validated and tested on the same windows."""
        return (self.dataset, self.data_id, dict(self.settings).get("folds"))


@dataclass(frozen=True, eq=False)
class Trial:
    """A run's place in the grid and what it scored. A table may lack the optional parts."""

    condition: Condition
    adapter: str
    seed: int
    weights: str
    status: str
    score: float | None
    validation: float | None = None
    fold: int | None = None
    candidate: Settings = ()
    input_id: str | None = None
    simulated: bool = False
    confusion: np.ndarray | None = None
    subjects: dict[str, np.ndarray] = field(default_factory=dict)
    run: Run | None = None

    @property
    def place(self) -> tuple[object, ...]:
        """Equal for two records of one run."""
        return (self.condition, self.adapter, self.seed, self.fold, self.candidate)

    @property
    def done(self) -> bool:
        return self.status == "done"


def trial_of(run: Run) -> Trial:
    """Return the trial of a stored run."""
    spec = run.spec
    settings = tuple(sorted(spec.settings().items()))
    result = run.result if run.status == "done" else None
    subjects = subject_confusions(result) if result else {}
    counts = np.sum(list(subjects.values()), 0) if result else None
    return Trial(
        Condition(spec.dataset, spec.model, spec.regime, run.data_id, run.weights_id, settings),
        spec.adapter_label,
        spec.seed,
        str(spec.weights),
        run.status,
        score=None if counts is None else balanced_accuracy(counts),
        validation=result.val_balanced_accuracy if result else None,
        fold=spec.fold,
        candidate=tuple(sorted(spec.candidate.items())),
        input_id=run.input_id,
        simulated=run.simulated,
        confusion=counts,
        subjects=subjects,
        run=run,
    )


def settings_text(settings: Settings) -> str:
    """Write settings as `epochs=5 lr=0.001`."""
    return " ".join(
        str(value) if name == "search" else f"{name}={value}" for name, value in settings
    )
