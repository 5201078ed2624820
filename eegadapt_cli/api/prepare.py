"""Cut recordings into cached windows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import TypedDict

from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.datasets import registry
from eegadapt_cli.datasets.record import Dataset
from eegadapt_cli.datasets.screening import is_seizure
from eegadapt_cli.errors import UsageError, listed
from eegadapt_cli.evaluation.splitters import PARTS
from eegadapt_cli.io.bids import bids_sources
from eegadapt_cli.io.description import Names, Renames, description_of
from eegadapt_cli.io.manifest import manifest_sources
from eegadapt_cli.io.relabelling import with_background, with_classes
from eegadapt_cli.io.source import Listing, Source
from eegadapt_cli.montage.cap import canonical
from eegadapt_cli.names import split_list, squash
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.preprocessing.drop_log import DropLog
from eegadapt_cli.preprocessing.options import (
    Events,
    Frequencies,
    Times,
    check_name,
    event_classes,
    preprocessing_of,
)
from eegadapt_cli.progress import notice
from eegadapt_cli.store.datasets import generated_folder
from eegadapt_cli.store.preparing import DEFAULT_RATE, prepare_dataset
from eegadapt_cli.store.workspace import Location, Workspace
from eegadapt_cli.study.reading import worker_map
from eegadapt_cli.training.config import TrainingConfig


class SplitSummary(TypedDict):
    """Who and what is in the training, validation or test part."""

    subjects: list[str]
    windows: dict[str, int]  # by class
    n_windows: int
    range: list[float] | None  # the least and the greatest target, if they are numbers


class DatasetSummary(TypedDict):
    """What `prepare` returns."""

    dataset: str
    id: str
    n_windows: int
    channels: list[str]
    classes: list[str]
    n_subjects: int
    n_recordings: int
    n_caps: int
    window: float  # seconds
    sfreq: float  # Hz
    cached: bool  # no window had to be computed
    simulated: bool
    expected_windows: int | None  # of a built-in dataset
    splits: dict[str, SplitSummary]
    left_out: dict[str, str]  # channel labels, with the reason
    dropped: dict[str, int]  # windows, by reason
    notes: list[str]


def prepare(
    name: str | None = None,
    recordings: Sequence[object] | None = None,
    *,
    manifest: Location = None,
    bids: Location = None,
    moabb: object = None,
    path: Location = None,
    subjects: str | Sequence[object] | None = None,
    sessions: Sequence[object] | None = None,
    labels: Sequence[object] | None = None,
    event_files: Sequence[Location] | None = None,
    splits: Sequence[str] | None = None,
    label: str | None = None,
    task: str | Iterable[str] | None = None,
    window: float | None = None,
    tmin: float | None = None,
    baseline: Times | None = None,
    stride: float | None = None,
    events: Events | None = None,
    background: str | None = None,
    regression: bool = False,
    montage: Location = None,
    channels: str | Iterable[str] | None = None,
    unit: str | None = None,
    names: Names = None,
    rate: float | None = None,
    rename: Renames = None,
    band: Frequencies | None = None,
    notch: Frequencies | None = None,
    reject: str | float | None = None,
    model: str | None = None,
    workspace: Location = None,
) -> DatasetSummary:
    """Check recordings, cut them into cached windows, and store them as a dataset.

    Give one of `recordings`, `manifest`, `bids` and `moabb`, or none for a built-in dataset.

    Parameters
    ----------
    name : str
        A built-in dataset, or a name for your own. With `moabb`, by default that dataset's.
    recordings : list of path, mne.io.Raw or mne.Epochs, optional
        Your recordings. Objects are in volts, and are saved in the workspace without patient
        fields. Each epoch gives one window, from `tmin` after its event.
    manifest : path, optional
        A table with the columns `path` and `subject`, and optionally `label`, `events`, `split`,
        `session` and `unit`.
    bids : path, optional
        The top folder of a BIDS dataset.
    moabb : str or moabb.datasets.base.BaseDataset, optional
        A MOABB dataset, with its own events, sessions, `tmin` and `window`.
    path : path, optional
        The folder of a copy that you have of a built-in dataset.
    subjects : list or str, optional
        With `recordings`, the person of each. With a built-in or MOABB dataset, those to use:
        "1-10,15".
    sessions : list, optional
        The session of each of `recordings`.
    labels : list, optional
        The class of each of `recordings`, or for Epochs a list with that of each epoch. By default
        labels come from events.
    event_files : list of path, optional
        For each of `recordings`, a file with its events, such as a hypnogram, or None.
    splits : list of {"train", "val", "test"}, optional
        The part of each of `recordings`. By default the subjects are split for you.
    label : str, optional
        Where the labels of a BIDS dataset come from: "task", "session", "acquisition", "run", or a
        column of participants.tsv or events.tsv. By default the events' `trial_type`.
    task : str or list of str, optional
        The only BIDS tasks to use.
    window : float, optional
        The length of a window in seconds. Your own recordings need it; a built-in dataset has the
        paper's.
    tmin : float, optional
        The start of a window in seconds from its event. With this or `baseline`, and no `stride`,
        an event gives one window however long it lasts.
    baseline : (float or None, float or None) or str, optional
        The seconds from the event whose mean is subtracted, as in MNE. None is a window's end.
    stride : float, optional
        The seconds between windows that tile a file or an event. By default their length.
    events : str, list of str or dict, optional
        The events to use and their classes: "T1=left,T2=right" or {"T1": "left", "T2": "right"}.
    background : str, optional
        The class of all time that no chosen event covers.
    regression : bool
        The labels are numbers to predict, such as an age, and not classes.
    montage : str or path, optional
        Electrode positions: the name of an MNE montage, or a file.
    channels : str or list of str, optional
        The only channels to use.
    unit : {"V", "mV", "uV", "nV"}, optional
        The unit of the stored numbers, where the files state a wrong one or none. A factor may
        come first: "0.1uV".
    names : str or list of str, optional
        The channels, in order, of text, .npy, .mat or XDF files that do not name them.
    rate : float, optional
        The rate in Hz of such files.
    rename : str, list of str or dict, optional
        Which electrode a label is: "EEG=C4,EEG(sec)=C3" or {"EEG": "C4"}.
    band : (float or None, float or None) or str, optional
        The pass band in Hz. None leaves a side open. By default (0.1, None).
    notch : float, list of float or str, optional
        Line frequencies to remove, in Hz.
    reject : float, "auto", "channels" or "none", optional
        The peak-to-peak amplitude in microvolts above which a window is dropped. "auto" is 1,500,
        or more for a recording that is larger throughout. "channels" keeps every window. "none"
        also keeps noisy and bridged channels, and files that are no EEG. By default "auto";
        "channels" with `background` or seizures; "none" for the paper's datasets.
    model : str, optional
        Cache the windows at this model's rate instead of 200 Hz.
    workspace : path, optional
        By default `EEGADAPT_WORKSPACE`, else ./eegadapt-workspace.

    Returns
    -------
    dict
        The fields of `DatasetSummary`: the dataset's `id`, `channels` and `classes`, its counts,
        its `window` in seconds and `sfreq` in Hz, its `splits`, and what was `left_out` or
        `dropped`.
    """
    space = Workspace.at(workspace)
    backbone = MODELS[MODELS.resolve(model)] if model else None
    if sum(given is not None for given in (recordings, manifest, bids, moabb)) > 1:
        raise UsageError("Give the recordings in one way only: --manifest, --bids or --moabb.")
    if name is None and moabb is None:
        raise UsageError("Give a NAME: that of a built-in dataset, or one for your own.")
    if bids is None:
        _refuse("--bids", label=label, task=task)
    if recordings is None:
        _refuse(
            "a list of recordings",
            labels=labels,
            splits=splits,
            sessions=sessions,
            event_files=event_files,
        )

    settings = partial(
        preprocessing_of,
        band=band,
        notch=notch,
        montage=montage,
        channels=channels,
        unit=unit,
        reject="auto" if reject is None else reject,
        tmin=tmin,
        baseline=baseline,
        stride=stride,
        described=description_of(names, rate, rename),
    )
    chosen = subjects if isinstance(subjects, str | None) else ",".join(map(str, subjects))
    if all(given is None for given in (recordings, manifest, bids, moabb)):
        name = _built_in(name or "")
        _refuse("your own recordings", events=events, background=background)
        _refuse("your own recordings", regression=regression or None)
        listing = registry.listing(name, generated_folder(space), path=path, subjects=chosen)
        papers = Preprocessing(window=registry.DATASETS[name].window)
        preprocessing = settings(
            papers.window if window is None else window,
            reject=registry.default_reject(name) if reject is None else reject,
        )
        if (preprocessing.window, tmin, baseline, stride) != (papers.window, None, None, None):
            listing = listing.model_copy(update={"expected_windows": None})
        if preprocessing != papers:
            listing = listing.model_copy(update={"paper": False})
    else:
        _refuse("a built-in dataset", path=path, subjects=subjects if manifest or bids else None)
        if name is not None:
            _check_own(name)
        if moabb is not None:
            from eegadapt_cli.datasets.moabb import listing as moabb_listing

            listing, start, length = moabb_listing(moabb, generated_folder(space), chosen, name)
            listing = listing.model_copy(update={"regression": False})  # "13" may name a flicker
            preprocessing = settings(
                length if window is None else window, tmin=start if tmin is None else tmin
            )
        elif window is None:
            raise UsageError("Give the length of a window in seconds, such as --window 4.")
        else:
            preprocessing, name = settings(window), name or ""
            if recordings is not None:
                from eegadapt_cli.preprocessing.objects import listed_sources, with_timing

                preprocessing = with_timing(recordings, preprocessing)
                described = (subjects, labels, splits, sessions, event_files, preprocessing)
                sources = listed_sources(space.datasets / name, recordings, *described)
            elif bids is not None:
                sources = bids_sources(Path(bids).expanduser(), label, split_list(task))
            else:
                sources = manifest_sources(Path(manifest or "").expanduser())
            listing = Listing(name=name, sources=tuple(sources))
        listing = _relabelled(listing, events, background, regression)
        if reject is None and _has_large_events(listing.sources):
            preprocessing = preprocessing.model_copy(update={"reject": "channels"})
            notice("Windows with artifacts are kept, as events may be as large. See --reject.")
    if tmin is not None and all(map(_is_one_stretch, listing.sources)):
        raise UsageError("--tmin counts from an event, but these files each have one label.")
    if stride and not any(source.tile_events for source in listing.sources):
        raise UsageError(f"{listing.name} has one window for each event, so it takes no --stride.")
    sfreq = backbone.sfreq if backbone else DEFAULT_RATE
    dataset, logs, cached = prepare_dataset(space, listing, preprocessing, sfreq, worker_map)
    if model:
        from eegadapt_cli.store.training_data import model_windows

        model_windows(space, dataset, TrainingConfig.resolve(model))
    return _summary(dataset, logs, cached, listing, sfreq)


def _relabelled(
    listing: Listing, events: Events | None, background: str | None, regression: bool
) -> Listing:
    sources = list(listing.sources)
    if events:
        sources = with_classes(sources, event_classes(events))
    if background is not None:
        sources = with_background(sources, str(background).strip())
    numbers = regression or (False if events else listing.regression)
    return listing.model_copy(update={"sources": tuple(sources), "regression": numbers})


def _is_one_stretch(source: Source) -> bool:
    """Whether a file is tiled under one label. An EEGLAB file may hold epochs."""
    return bool(source.label and not source.spans) and source.path.suffix.lower() != ".set"


def _has_large_events(sources: Sequence[Source]) -> bool:
    """Whether the labels say that some windows are wanted for being as large as artifacts."""
    names = {source.label or "" for source in sources}
    names |= {name for each in sources for pair in (each.events or {}).items() for name in pair}
    names |= {span.label for source in sources for span in source.spans or ()}
    return any(source.background for source in sources) or any(map(is_seizure, names))


def _refuse(purpose: str, **options: object) -> None:
    if given := [f"--{name}" for name, value in options.items() if value is not None]:
        raise UsageError(f"{listed(given)} can be used only with {purpose}.")


def _built_in(name: str) -> str:
    try:
        return registry.DATASETS.resolve(name)
    except UsageError as error:
        raise UsageError(f"{error} For your own recordings, add --manifest or --bids.") from None


def _check_own(name: str) -> None:
    check_name(name)
    if squash(name) in map(squash, registry.DATASETS):
        raise UsageError(
            f"'{name}' is the name of a built-in dataset, whose results are set beside the "
            "paper's. Choose another name, or use --path for a copy of that dataset."
        )


def _range(targets: Iterable[str | float]) -> list[float] | None:
    numbers = [float(target) for target in targets]
    return [min(numbers), max(numbers)] if numbers else None


def _summary(
    dataset: Dataset, logs: list[DropLog], cached: bool, listing: Listing, sfreq: float
) -> DatasetSummary:
    caps = {recording.cap.whole() for recording in dataset.recordings}
    used = {channel for recording in dataset.recordings for channel in recording.cap.channels}
    counts = {split: Counter[str | float]() for split in PARTS}
    people = dataset.split_by_subject
    for recording in dataset.recordings:
        counts[people[recording.subject]].update(recording.targets)
    return {
        "dataset": dataset.name,
        "id": dataset.id,
        "n_windows": dataset.n_windows,
        "channels": list(dict.fromkeys(channel.name for channel in sorted(used, key=canonical))),
        "classes": list(dataset.classes),
        "n_subjects": len(people),
        "n_recordings": len(dataset.recordings),
        "n_caps": len(caps),
        "window": dataset.preprocessing.window,
        "sfreq": sfreq,
        "cached": cached,
        "simulated": dataset.simulated,
        "expected_windows": listing.expected_windows,
        "splits": {
            split: {
                "subjects": [subject for subject in people if people[subject] == split],
                "windows": {name: counts[split][name] for name in dataset.classes},
                "n_windows": counts[split].total(),
                "range": None if dataset.classes else _range(counts[split]),
            }
            for split in PARTS
        },
        "left_out": {label: why for log in logs for label, why in log.left_out.items()},
        "dropped": dict(sum((Counter(log.dropped) for log in logs), Counter[str]())),
        "notes": list(dataset.notes),
    }
