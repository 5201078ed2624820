"""New recordings as the windows that a model takes. This module does not import torch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import mne
import numpy as np

from eegadapt_cli.adapters.registry import Recipe
from eegadapt_cli.errors import UsageError, listed
from eegadapt_cli.io.description import Names, Renames, description_of
from eegadapt_cli.io.epochs import ArrayEpochs, plain_info
from eegadapt_cli.model.calibration import check_calibration, check_calibration_cap
from eegadapt_cli.model.config import ModelConfig
from eegadapt_cli.names import split_list
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.preprocessing.options import event_classes
from eegadapt_cli.preprocessing.streaming import open_windows
from eegadapt_cli.windows import Windows

# The names of events, a file of events, or a list with such a file for each recording.
EventChoice = str | PathLike[str] | Iterable[str | PathLike[str]] | None

_EVENT_FILES = (
    ".csv",
    ".tsv",
    ".txt",
    ".xlsx",
    ".edf",
    ".bdf",
    ".fif",
    ".gz",
    ".eve",
    ".lst",
    ".seizures",
)


@dataclass(frozen=True)
class Reader:
    """Opens paths, `Raw`, `Epochs` and arrays. The fields describe them, as a user types that."""

    montage: str | PathLike[str] | None = None
    channels: str | Iterable[str] | None = None  # an array's rows, or the channels to use
    unit: str | None = None
    sfreq: float | None = None  # of an array
    reject: str | float | None = None
    events: EventChoice = None  # where to cut; by default as in training
    stride: float | None = None  # seconds; slide over the file, or over each of `events`
    names: Names = None  # the channels of a plain file
    rate: float | None = None  # of a plain file
    rename: Renames = None

    def windows(
        self, sources: Any, preprocessing: Preprocessing, sfreq: float, *, strict: bool = False
    ) -> Windows:
        """Return the windows of one source or a list. Each is named, and is a person of its own.

        If training was on events that a file lacks, it is tiled, or with `strict` refused.
        """
        recordings, items = [], as_list(sources)
        described = description_of(self.names, self.rate, self.rename)
        for number, (source, events) in enumerate(
            zip(items, _events_of_each(self.events, len(items)), strict=True)
        ):
            channels = self.channels
            if isinstance(source, np.ndarray):
                info = array_info(source, self.channels, self.sfreq)
                tmin = preprocessing.tmin or 0  # its rows are windows
                source, channels = ArrayEpochs(source, info, tmin), None
            opened = open_windows(
                source,
                preprocessing,
                sfreq,
                montage=self.montage,
                unit=self.unit,
                channels=channels,
                described=described,
                reject=self.reject,
                events=events,
                stride=self.stride,
                strict=strict,
            )
            name = str(source) if isinstance(source, str | PathLike) else opened.name
            recordings.append(replace(opened, name=name, subject=f"{number + 1} ({name})"))
        if not recordings:
            raise UsageError("Give at least one recording.")
        return Windows(tuple(recordings), sfreq)

    def for_model(
        self, config: ModelConfig, recipe: Recipe, sources: Any, calibration: Any = None
    ) -> tuple[Windows, Windows | None]:
        """Return windows that a trained model may be given, and the calibration if it uses one."""
        check_calibration(recipe, config, len(as_list(calibration)))
        centres = config.centres and as_list(calibration)
        if recipe.per_subject or centres or config.scaling == "recording":
            check_one_person_each(as_list(sources), as_list(calibration))
        windows = self.windows(sources, config.preprocessing, config.sfreq, strict=True)
        if not (as_list(calibration) and (recipe.per_subject or config.centres)):
            return windows, None
        unlabelled = self._calibration(config, as_list(sources), as_list(calibration))
        if recipe.recentres or config.centres:
            check_calibration_cap(windows, unlabelled)
        one_person = (replace(each, subject="calibrated") for each in windows.recordings)
        return windows.with_recordings(one_person), unlabelled

    def _calibration(self, config: ModelConfig, sources: list[Any], given: list[Any]) -> Windows:
        """Cut a calibration as in training, or at `events` if it lacks the training events."""
        steps = (given, config.preprocessing, config.sfreq)
        cut = replace(self, events=None, stride=None).windows(*steps)
        if self.events is None or not any(each.slid for each in cut.recordings):
            return cut
        pairs = zip(sources, _events_of_each(self.events, len(sources)), strict=True)
        files = {_identity(source): own for source, own in pairs if isinstance(own, Path)}
        if not set(map(_identity, given)) <= set(files) and files:
            return cut
        events = [files[_identity(each)] for each in given] if files else self.events
        return replace(self, events=events, stride=None).windows(*steps)


def _identity(source: Any) -> object:
    return Path(source).resolve() if isinstance(source, str | PathLike) else id(source)


def _events_of_each(events: EventChoice, count: int) -> Sequence[list[str] | Path | None]:
    """Return for each of `count` recordings the names of its events, or their file."""
    if events is None:
        return [None] * count
    items = [events] if isinstance(events, str | PathLike) else list(events)
    if (
        len(items) == 1
        and isinstance(items[0], str)
        and not items[0].lower().endswith(_EVENT_FILES)
    ):
        if '"' in items[0]:
            return [list(event_classes(items[0]))] * count
        items = [*split_list(items[0])]
    if not items:
        raise UsageError("--events takes the names of events, or a file of them.")
    if not all(isinstance(at, PathLike) or str(at).lower().endswith(_EVENT_FILES) for at in items):
        return [list(event_classes(map(str, items)))] * count
    if len(items) != count:
        raise UsageError(
            f"Give --events one file for each recording, in the same order: {count}, not "
            f"{len(items)}."
        )
    return [Path(item).expanduser() for item in items]


def has_only_epochs(sources: Any) -> bool:
    """Whether every source is cut into epochs already."""
    return all(isinstance(each, mne.BaseEpochs | np.ndarray) for each in as_list(sources))


def check_one_person_each(sources: list[Any], calibration: list[Any]) -> None:
    """Refuse `Epochs` whose metadata shows that one matrix would serve several people."""
    together = [[*sources, *calibration]] if calibration else [[source] for source in sources]
    for group in together:
        epochs = (each for each in group if isinstance(each, mne.BaseEpochs))
        people = {name for each in epochs for name in metadata_subjects(each) or ()}
        if len(people) > 1:
            raise UsageError(
                f"The model is adapted to each person, and these Epochs hold "
                f"{listed(sorted(map(str, people)))}. Give a list with one Epochs for each "
                "person, or with a calibration call once for each."
            )


def metadata_subjects(epochs: mne.BaseEpochs) -> list[object] | None:
    """Return each epoch's person, if the metadata has a column `subject` in any letter case."""
    for name in () if epochs.metadata is None else epochs.metadata.columns:
        if str(name).casefold() == "subject":
            return epochs.metadata[name].tolist()
    return None


def as_list(sources: Any) -> list[Any]:
    """Return None, one item or several as a list."""
    if sources is None:
        return []
    return list(sources) if isinstance(sources, list | tuple) else [sources]


def array_info(
    data: np.ndarray, channels: str | Iterable[str] | None, sfreq: float | None
) -> mne.Info:
    """Describe an array of windows, which states neither its channels nor its rate.

    The result is shared between calls, and must not be changed.
    """
    if data.ndim != 3:
        raise UsageError(
            f"An array must have the shape (windows, channels, times), not {data.shape}. "
            "Reshape your data, or give MNE Epochs."
        )
    if not data.size or np.iscomplexobj(data):
        raise UsageError(f"An array must hold real numbers, unlike {data.dtype} of {data.shape}.")
    if channels is None or sfreq is None:
        raise UsageError(
            "An array does not say which electrodes it holds, nor at what rate. Give channels= "
            "and sfreq=, or give MNE Epochs."
        )
    names = split_list(channels)
    if len(names) != data.shape[1]:
        raise UsageError(
            f"channels= has {len(names)} names, and the array of shape {data.shape} has "
            f"{data.shape[1]} channels. Its axes must be (windows, channels, times)."
        )
    if not 0 < sfreq < np.inf:
        raise UsageError(f"sfreq= takes a rate in Hz, not {sfreq}.")
    return plain_info(tuple(names), float(sfreq), ("eeg",) * len(names))
