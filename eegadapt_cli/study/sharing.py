"""What the runs of a cell have in common. This module does not import torch."""

from eegadapt_cli.identity import digest
from eegadapt_cli.store.spec import RunSpec
from eegadapt_cli.store.records import Run
from eegadapt_cli.training.problem import recipe_of
from eegadapt_cli.training.regimes import REGIMES


def cell_key(run: Run) -> str:
    """Return a hash that runs share if they differ only in their seed."""
    spec = run.spec.model_copy(update={"seed": 0, "weights": "", "revision": None})
    return digest(spec, run.data_id, run.weights_id)


def uses_features(spec: RunSpec) -> bool:
    """Tell whether a run starts on cached features."""
    return REGIMES[spec.regime].starts_frozen and not recipe_of(spec).learned


def shares_work(spec: RunSpec) -> bool:
    """Tell whether a cell's seeds train together, on cached features alone."""
    return uses_features(spec) and REGIMES[spec.regime].tuning == "frozen"
