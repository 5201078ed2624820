"""Which recordings a per-person matrix is fitted on, for new recordings."""

from collections.abc import Sequence

from eegadapt_cli.adapters.adaptation import Signals
from eegadapt_cli.adapters.registry import Recipe
from eegadapt_cli.adapters.sites import overlap
from eegadapt_cli.preprocessing.streaming import Stream
from eegadapt_cli.errors import UsageError
from eegadapt_cli.progress import notice
from eegadapt_cli.model.config import Blueprint


def check_calibration(recipe: Recipe, blueprint: Blueprint, n_calibration: int) -> None:
    """Refuse to re-centre on recordings that may hold one class only."""
    needed = recipe.recentres and not blueprint.labels_per_subject
    conditions = ", ".join(blueprint.classes)
    if needed and not n_calibration:
        raise UsageError(
            f"The adapter {recipe.name} re-centres each person, and re-centering on a recording of "
            "one class erases that class. Give --calibration FILE (repeatable): unlabelled "
            f"recordings of the same person that span the conditions as in training ({conditions})."
        )
    if needed and n_calibration == 1 and blueprint.labels_per_file:
        notice(
            "Each training file held one class, and there is one calibration file. Unless it spans "
            f"all of {conditions}, these predictions are wrong: give --calibration once per file."
        )
    if n_calibration and not recipe.per_subject:
        notice(f"The adapter {recipe.name} needs no calibration; --calibration is not used.")


def signals_for(
    recipe: Recipe, streams: Sequence[Stream], calibration: Sequence[Stream]
) -> list[Signals]:
    """Return the streams' signals, then those of their calibration."""
    if not (calibration and recipe.per_subject):  # each file stands for a person of its own
        return [Signals(str(at), each.cap, each.blocks) for at, each in enumerate(streams)]
    for each in streams if recipe.recentres else ():
        if all(overlap(each.cap.whole(), other.cap.whole()) < 1 for other in calibration):
            raise UsageError(
                f"No calibration file has the cap of {each.name}, and re-centering holds only for "
                "the cap that it was fitted on. Calibrate with that cap, or give --channels that "
                "all the files have."
            )
    # The files to classify take no part in the fit: they would tilt it to their own class.
    return [
        *(Signals("person", each.cap, tuple) for each in streams),
        *(Signals("person", each.cap, each.blocks) for each in calibration),
    ]
