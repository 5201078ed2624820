"""What the estimators share: reading `X`, and knowing whose windows it holds."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from eegadapt_cli.adapters.fitted import FittedAdapter
from eegadapt_cli.adapters.registry import Recipe
from eegadapt_cli.errors import EegadaptError, UsageError
from eegadapt_cli.estimators.epochs import (
    EpochGroup,
    epoch_groups,
    has_epochs,
    window_rows,
    with_their_timing,
)
from eegadapt_cli.model.calibration import (
    FEWEST_TO_RECENTRE,
    calibration_fault,
    check_calibration_cap,
)
from eegadapt_cli.montage.resolve import layout
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.preprocessing.drop_log import summarise
from eegadapt_cli.preprocessing.epochs import epochs_recording
from eegadapt_cli.preprocessing.options import Frequencies, preprocessing_of
from eegadapt_cli.progress import notice
from eegadapt_cli.training.config import TrainingConfig
from eegadapt_cli.windows import Windows

if TYPE_CHECKING:
    from eegadapt_cli.model.model import Model
    from eegadapt_cli.model.trained import TrainedModel

_WHOSE = "it is not known whose these are. Give groups=, or metadata with `subject`"


class EpochsEstimator(BaseEstimator):
    """An estimator whose `X` is `Epochs`, or an array (windows, channels, times)."""

    channels: str | Iterable[str] | None
    sfreq: float | None
    montage: str | PathLike[str] | None
    screen: bool

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags


def check_people(
    adapter: FittedAdapter, windows: Windows, calibration: Windows | None, one_label: bool = False
) -> None:
    """Refuse to z-score or re-centre windows that may be of several people, or of one class."""
    fitted = {subject for subject, _ in adapter.people}
    unnamed = None not in fitted and any(each.subject is None for each in windows.recordings)
    if adapter.standardises and unnamed and calibration is None:
        raise UsageError(f"This model z-scores each person's windows together, and {_WHOSE}.")
    if not adapter.recipe.recentres:
        return
    if calibration is not None:
        check_calibration_cap(windows, calibration)
        return
    counts = Counter(windows.table["subject"])
    for each in windows.recordings:
        if (each.subject, each.cap) in adapter.people:
            continue
        if each.subject is None and unnamed:
            problem = _WHOSE
        elif one_label:
            continue
        elif each.subject in fitted:
            problem = f"{each.name} has other channels than in fit"
        elif counts[each.subject] < FEWEST_TO_RECENTRE:
            problem = f"{each.name} has fewer than {FEWEST_TO_RECENTRE}"
        else:
            continue
        raise UsageError(
            f"The adapter {adapter.recipe.name} re-centres each person on their own windows, and "
            f"{problem}. calibration= takes unlabelled windows of one person that span the "
            "conditions."
        )


def tell_unnamed(recipe: Recipe, windows: Windows, scaling: str | None = None) -> None:
    """Say that what is fitted without people cannot remove their differences."""
    if (recipe.recentres or scaling == "recording") and windows.recordings[0].subject is None:
        step = f"{recipe.name} re-centres" if recipe.recentres else "the model z-scores"
        notice(
            f"No people are named, so {step} all windows as one person's, here "
            "and in later calls. If there are several, give Epochs with a metadata column "
            "`subject`: cross-validation gives groups= to its splitter alone."
        )


def check_one_person(windows: Windows, calibration: Windows) -> None:
    """Refuse a calibration that would serve several people."""
    if len({each.subject for each in (*windows.recordings, *calibration.recordings)} - {None}) > 1:
        raise UsageError("With calibration=, all windows must be one person's. Call once for each.")


class ModelEstimator(EpochsEstimator):
    """An estimator that preprocesses epochs as `prepare` does, and whose fit leaves `model_`."""

    band: Frequencies | None
    notch: Frequencies | None
    unit: str | None
    model_: "Model | TrainedModel"

    def _training_windows(
        self, X: Any, groups: ArrayLike | None, settings: TrainingConfig
    ) -> tuple[Windows, np.ndarray, Preprocessing]:
        """Return the windows, the window of each row of `X`, and how they were made."""
        found = epoch_groups(X, groups, self.channels, self.sfreq)
        preprocessing = preprocessing_of(
            found[0].seconds,
            (None, None) if self.band is None else self.band,
            self.notch,
            self.montage,
            self.channels if has_epochs(X) else None,
            self.unit,
        )
        preprocessing = settings.filtered(with_their_timing(X, preprocessing))
        if montage := preprocessing.montage:
            nets = tuple(dict.fromkeys(layout(group.info.ch_names) for group in found))
            placed = montage.model_copy(update={"layouts": nets})
            preprocessing = preprocessing.model_copy(update={"montage": placed})
        self.n_features_in_ = found[0].data.shape[1]
        windows = _preprocessed(found, preprocessing, settings.sfreq, self.screen)
        tell_unnamed(settings.recipe, windows, settings.scaling)
        return windows, window_rows(found), preprocessing

    def _new_windows(
        self, X: Any, groups: ArrayLike | None, calibration: Any
    ) -> tuple[Windows, Windows | None, np.ndarray]:
        """Return the windows, the calibration if it is used, and the window of each row of `X`."""
        check_is_fitted(self, "model_")
        config, adapter = self.model_.config, self.model_.adapter
        found = epoch_groups(X, groups, self.channels, self.sfreq)
        windows, unlabelled = (
            _preprocessed(found, config.preprocessing, config.sfreq, self.screen),
            None,
        )
        if calibration is not None and (adapter.recipe.per_subject or config.centres):
            own = epoch_groups(calibration, None, self.channels, self.sfreq)
            unlabelled = _preprocessed(own, config.preprocessing, config.sfreq, self.screen)
            check_one_person(windows, unlabelled)
            centres = adapter.recipe.recentres or config.centres
            if centres and (fault := calibration_fault(config, unlabelled)):
                raise UsageError(fault)
        check_people(adapter, windows, unlabelled, config.labels_per_subject)
        return windows, unlabelled, window_rows(found)


def _preprocessed(
    groups: list[EpochGroup], preprocessing: Preprocessing, rate: float, screen: bool
) -> Windows:
    n_times, recordings, logs = round(preprocessing.window * rate), [], {}
    for group in groups:
        timed = group.timings and (preprocessing.locked or group.timings[0].tmin)
        if not timed and round(group.seconds * rate) != n_times:
            raise UsageError(
                f"The windows of {group.name} last {group.seconds:g} s, and the first ones given "
                f"to fit {preprocessing.window:g} s. Crop them all to one length."
            )
        try:
            made, logs[group.name] = epochs_recording(
                group.data,
                group.info,
                preprocessing,
                rate,
                name=group.name,
                screen=screen,
                timings=group.timings,
            )
        except EegadaptError as error:  # to scikit-learn, unusable input is a ValueError
            raise UsageError(re.sub(r"--unit (\w+)", r'unit="\1"', str(error))) from None
        recordings.append(replace(made, subject=group.subject))
    for note in summarise(logs):
        notice(note)
    return Windows(tuple(recordings), rate)
