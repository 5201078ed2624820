"""Cut recordings into cached windows."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.datasets import registry
from eegadapt_cli.datasets.record import Dataset
from eegadapt_cli.errors import UsageError, listed
from eegadapt_cli.evaluation.splitters import PARTS
from eegadapt_cli.io.bids import bids_sources
from eegadapt_cli.io.manifest import manifest_sources
from eegadapt_cli.io.source import Listing, Source
from eegadapt_cli.io.splits import split_name
from eegadapt_cli.montage.cap import canonical
from eegadapt_cli.names import split_list, squash
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.preprocessing.options import (
    Events,
    Frequencies,
    check_name,
    event_classes,
    preprocessing_of,
)
from eegadapt_cli.progress import notice
from eegadapt_cli.store.datasets import generated_folder
from eegadapt_cli.store.preparing import DEFAULT_RATE, Checked, prepare_dataset
from eegadapt_cli.store.workspace import Location, Workspace


def prepare(
    name: str,
    recordings: Sequence[Any] | None = None,
    *,
    manifest: Location = None,
    bids: Location = None,
    path: Location = None,
    subjects: str | Sequence[Any] | None = None,
    labels: Sequence[Any] | None = None,
    splits: Sequence[str] | None = None,
    label: str | None = None,
    task: str | Iterable[str] | None = None,
    window: float | None = None,
    events: Events | None = None,
    montage: Location = None,
    channels: str | Iterable[str] | None = None,
    unit: str | None = None,
    band: Frequencies | None = None,
    notch: Frequencies | None = None,
    model: str | None = None,
    workspace: Location = None,
) -> dict[str, Any]:
    """Prepare a built-in dataset, a manifest, a BIDS folder or a list of recordings.

    `recordings` are paths, MNE Raw or Epochs objects. `subjects`, and `labels` and `splits` if
    given, then have one item each. The other options are those of `eegadapt prepare`.
    """
    space = Workspace.at(workspace)
    backbone = MODELS[MODELS.resolve(model)] if model else None
    if sum(given is not None for given in (recordings, manifest, bids)) > 1:
        raise UsageError("Give the recordings in one way only: --manifest or --bids.")
    if bids is None:
        _refuse("--bids", label=label, task=task)
    if recordings is None:
        _refuse("a list of recordings", labels=labels, splits=splits)
    if recordings is None and manifest is None and bids is None:
        name = _built_in(name)
        _refuse("your own recordings", events=events)
        chosen = subjects if isinstance(subjects, str | None) else ",".join(map(str, subjects))
        listing = registry.listing(name, generated_folder(space), path=path, subjects=chosen)
        papers = Preprocessing(window=registry.DATASETS[name].window)
        window = papers.window if window is None else window
        preprocessing = preprocessing_of(window, band, notch, montage, channels, unit)
        if window != papers.window:
            listing = listing.model_copy(update={"expected_windows": None})
        if preprocessing != papers:
            listing = listing.model_copy(update={"paper": False})
    else:
        _refuse("a built-in dataset", path=path, subjects=subjects if recordings is None else None)
        _check_own(name, window)
        preprocessing = preprocessing_of(window or 0, band, notch, montage, channels, unit)
        if recordings is not None:
            sources = _listed_sources(space.datasets / name, recordings, subjects, labels, splits)
        elif bids is not None:
            sources = bids_sources(Path(bids).expanduser(), label, split_list(task))
        else:
            sources = manifest_sources(Path(manifest or "").expanduser())
        mapping = event_classes(events) if events else None
        listing = Listing(
            name=name,
            sources=tuple(_mapped(sources, mapping) if mapping else sources),
        )
    sfreq = backbone.sfreq if backbone else DEFAULT_RATE
    if backbone:
        backbone.crop(round(preprocessing.window * sfreq))
    return _summary(*prepare_dataset(space, listing, preprocessing, sfreq), listing, sfreq)


def _refuse(purpose: str, **options: object) -> None:
    if given := [f"--{name}" for name, value in options.items() if value is not None]:
        raise UsageError(f"{listed(given)} can be used only with {purpose}.")


def _built_in(name: str) -> str:
    try:
        return registry.DATASETS.resolve(name)
    except UsageError as error:
        raise UsageError(f"{error} For your own recordings, add --manifest or --bids.") from None


def _check_own(name: str, window: float | None) -> None:
    check_name(name)
    if squash(name) in map(squash, registry.DATASETS):
        raise UsageError(
            f"'{name}' is the name of a built-in dataset, whose results are set beside the "
            "paper's. Choose another name, or use --path for a copy of that dataset."
        )
    if window is None:
        raise UsageError("Give the length of a window in seconds, such as --window 4.")


def _listed_sources(
    folder: Path,
    recordings: Sequence[Any],
    subjects: str | Sequence[Any] | None,
    labels: Sequence[Any] | None,
    splits: Sequence[str] | None,
) -> list[Source]:
    from eegadapt_cli.io.objects import object_source

    if not isinstance(recordings, list | tuple):
        raise UsageError("`recordings` must be a list, with one item for each file or object.")
    count = len(recordings)
    people = split_list(subjects) if isinstance(subjects, str | None) else list(subjects)
    names = [None] * count if labels is None else list(labels)
    parts = [""] * count if splits is None else list(splits)
    if not count == len(people) == len(names) == len(parts):
        raise UsageError(f"`subjects`, `labels` and `splits` need {count} items, one a recording.")
    sources = []
    for recording, person, own, part in zip(recordings, people, names, parts, strict=True):
        split = split_name(part, "splits")
        if not isinstance(own, str | None):
            own = [str(item) for item in own] if isinstance(own, Iterable) else str(own)
        if isinstance(recording, str | os.PathLike):
            if isinstance(own, list):
                raise UsageError(f"{recording} takes one label, or none to use its events.")
            file = Path(recording).expanduser()
            sources.append(Source(path=file, subject=str(person), label=own, split=split))
        else:
            sources.append(object_source(folder, recording, str(person), own, split))
    return sources


def _mapped(sources: list[Source], classes: dict[str, str]) -> list[Source]:
    """Apply --events. Where labels are given already, it chooses among them and renames them."""
    given = {source.label for source in sources if source.label}
    given |= {span.label for source in sources for span in source.spans or ()}
    if not given:
        return [source.model_copy(update={"events": classes}) for source in sources]
    if unknown := [name for name in classes if name not in given]:
        raise UsageError(
            f"The recordings already have the labels {listed(sorted(given))}, and not "
            f"{listed(unknown)}. To take labels from events, give no label for the files."
        )
    if others := sorted(given - classes.keys()):
        notice(f"Labels left out by --events: {listed(others)}.")
    mapped = []
    for source in sources:
        if source.spans is not None:
            spans = [span for span in source.spans if span.label in classes]
            spans = [span.model_copy(update={"label": classes[span.label]}) for span in spans]
            mapped.append(source.model_copy(update={"spans": tuple(spans)}))
        elif source.label is None:
            mapped.append(source.model_copy(update={"events": classes}))
        elif source.label in classes:
            mapped.append(source.model_copy(update={"label": classes[source.label]}))
    return mapped


def _summary(
    dataset: Dataset, checked: list[Checked], listing: Listing, sfreq: float
) -> dict[str, Any]:
    caps = {recording.cap.whole() for recording in dataset.recordings}
    used = {channel for recording in dataset.recordings for channel in recording.cap.channels}
    counts = {split: Counter[object]() for split in PARTS}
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
        "cached": all(item.cached for item in checked),
        "simulated": dataset.simulated,
        "expected_windows": listing.expected_windows,
        "splits": {
            split: {
                "subjects": [subject for subject in people if people[subject] == split],
                "windows": {name: counts[split][name] for name in dataset.classes},
            }
            for split in PARTS
        },
        "left_out": {k: v for item in checked for k, v in item.findings.left_out.items()},
        "dropped": dict(sum((Counter(item.findings.dropped) for item in checked), Counter[str]())),
        "notes": list(dataset.notes),
    }
