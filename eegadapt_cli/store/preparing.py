"""A listing of files to a stored dataset whose windows are cached."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from eegadapt_cli.atomic import remove_folder
from eegadapt_cli.cache.entries import Cache
from eegadapt_cli.datasets import registry
from eegadapt_cli.datasets.copies import copies
from eegadapt_cli.datasets.record import Dataset, Recording
from eegadapt_cli.errors import EegadaptError, UsageError, listed
from eegadapt_cli.io.files import identify
from eegadapt_cli.io.limits import MAX_CLASSES, MAX_RECORDINGS
from eegadapt_cli.io.source import Listing, Source
from eegadapt_cli.io.splits import given_split
from eegadapt_cli.names import resolve, squash
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.preprocessing.findings import Findings, summarise
from eegadapt_cli.progress import notice
from eegadapt_cli.store.datasets import (
    generated_folder,
    load_dataset,
    prepared,
    save_dataset,
    version_id,
)
from eegadapt_cli.store.windows import build, each, recording_key, window_key
from eegadapt_cli.store.workspace import Workspace

DEFAULT_RATE = 200.0


@dataclass(frozen=True)
class Checked:
    """A source that has been read, now or earlier."""

    name: str
    source: Source
    stamp: str
    sha256: str
    key: str
    findings: Findings
    cached: bool

    @property
    def labels(self) -> list[str]:
        """The class of each window."""
        source, tags = self.source, self.findings.tags
        if source.spans is None and source.label is not None:
            return [source.label] * len(tags)
        return (
            [source.events[tag] for tag in tags] if source.events and not source.spans else [*tags]
        )


def stored_name(workspace: Workspace, name: str) -> str | None:
    """Return the prepared dataset that `name` spells, if there is one."""
    return next((own for own in prepared(workspace) if squash(own) == squash(name)), None)


def ensure_dataset(workspace: Workspace, name: str) -> Dataset:
    """Return a prepared dataset, first preparing a built-in one from the files that are there."""
    if not stored_name(workspace, name):
        with suppress(UsageError):
            name = registry.DATASETS.resolve(name)
        name = resolve("dataset", name, [*prepared(workspace), *registry.DATASETS])
    if stored_name(workspace, name):
        return load_dataset(workspace, name)
    listing = registry.listing(name, generated_folder(workspace))
    preprocessing = Preprocessing(window=registry.DATASETS[name].window)
    return prepare_dataset(workspace, listing, preprocessing)[0]


def prepare_dataset(
    workspace: Workspace,
    listing: Listing,
    preprocessing: Preprocessing,
    sfreq: float = DEFAULT_RATE,
) -> tuple[Dataset, list[Checked]]:
    """Check every recording, cache its windows, and store the dataset once all of that worked."""
    if not 0 < len(listing.sources) <= MAX_RECORDINGS:
        raise UsageError(
            f"There are {len(listing.sources)} recordings; a dataset takes 1 to {MAX_RECORDINGS:,}."
        )
    given_split(listing.sources)
    if len(chosen := {source.channels for source in listing.sources}) == 1:
        # Runs keep the preprocessing, so `predict` then makes the loader's choice too.
        channels = preprocessing.channels or chosen.pop()
        preprocessing = preprocessing.model_copy(update={"channels": channels})
    name, earlier = stored_name(workspace, listing.name) or listing.name, None
    with suppress(EegadaptError):  # none yet, or a damaged one that is now replaced
        earlier = load_dataset(workspace, name)
    checked = _check_all(workspace, listing, preprocessing, sfreq, earlier)
    _check_events(checked, preprocessing.window)
    kept, notes, linked = _without_copies([item for item in checked if item.findings.onsets])
    if empty := [item.name for item in checked if not item.findings.onsets]:
        notes.append(f"Recordings left out, as they give no window: {listed(empty)}.")
    if lost := {item.source.subject for item in checked} - {item.source.subject for item in kept}:
        notes.append(f"Subjects left with no recording: {listed(sorted(lost))}.")
    notes[:0] = [*listing.notes, *summarise({item.name: item.findings for item in checked})]
    dataset = _assemble(name, listing, preprocessing, kept, notes, tuple(sorted(linked)))
    dataset = dataset.model_copy(update={"id": version_id(workspace, dataset, earlier)})
    for note in dataset.notes:
        notice(note)
    try:
        dataset.check_split()
    except EegadaptError as error:
        notice(str(error))
    save_dataset(workspace, dataset)
    if earlier and earlier.id != dataset.id:
        notice(
            f"'{name}' now has other recordings, labels or options than before. "
            "Runs on the earlier version are kept, and never pooled with new ones."
        )
    return dataset, checked


def _check_all(
    workspace: Workspace,
    listing: Listing,
    preprocessing: Preprocessing,
    sfreq: float,
    earlier: Dataset | None,
) -> list[Checked]:
    cache = Cache(workspace.cache, "windows")
    known = {item.stamp: item.sha256 for item in earlier.recordings} if earlier else {}
    paths = [source.path for source in listing.sources]
    if absent := [path for path in paths if not path.exists()]:
        raise EegadaptError(f"These recordings do not exist: {listed(absent, 4)}.")
    distinct = len({path.name for path in paths}) == len(set(paths))
    root = Path(os.path.commonpath([path.absolute().parent for path in paths]))

    def check(source: Source) -> Checked:
        source = source.model_copy(update={"path": source.path.absolute()})
        stamp, sha256 = identify(source.path, known)
        key = recording_key(sha256, source, preprocessing)
        if entry := cache.get(window_key(key, sfreq)):
            findings, cached = Findings.model_validate(entry.attrs), True
        else:
            findings, entry = build(cache, key, source, preprocessing, sfreq)
            cached = entry is None
            if identify(source.path, {stamp: sha256})[1] != sha256:
                remove_folder(cache.path(window_key(key, sfreq)))
                raise EegadaptError(f"{source.path} changed while it was read. Try again.")
        name = source.path.name if distinct else source.path.relative_to(root).as_posix()
        return Checked(name, source, stamp, sha256, key, findings, cached)

    checked = each(f"Preparing {listing.name}", check, listing.sources)
    # By content, so that neither the order of a manifest nor the names of files change a result.
    return sorted(
        checked,
        key=lambda item: (
            _natural(item.source.subject),
            item.source.subject,
            item.source.session or "",
            item.labels,
            item.findings.sketch,
            item.key,
            item.name,
        ),
    )


def _natural(text: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), text)


def _check_events(checked: Sequence[Checked], window: float) -> None:
    """Refuse an event that no recording has, and a dataset without any window."""
    used = {name for item in checked for name in item.findings.used_events}
    others = {name for item in checked for name in item.findings.unused_events}
    asked = {name for item in checked if not item.source.spans for name in item.source.events or ()}
    if unknown := asked - used:
        there = listed(sorted(used | others), 20) or "no events at all"
        raise UsageError(
            f"No recording has the event {listed(sorted(unknown))}. They have: {there}. "
            "Correct --events."
        )
    if not used:
        raise UsageError(
            "The recordings have no events to take labels from. "
            "Give a manifest a `label` column, or a BIDS dataset --label."
        )
    if not any(item.findings.onsets for item in checked):
        longest = max(item.findings.duration for item in checked)
        reasons = sorted({reason for item in checked for reason in item.findings.dropped})
        dropped = f" Windows were dropped for {listed(reasons)}." if reasons else ""
        raise EegadaptError(
            f"No window of {window:g} s fits in {listed((item.name for item in checked), 3)}; the "
            f"longest recording has {longest:.3g} s.{dropped} Try a shorter --window."
        )


def _without_copies(
    checked: Sequence[Checked],
) -> tuple[list[Checked], list[str], set[tuple[str, str]]]:
    """Count a recording once. Refuse copies that could land in two splits or that disagree.

    Also return notes, and the pairs of subjects that share a recording.
    """
    notes: dict[int, str] = {}
    linked = set()
    hashes, sketches = [i.sha256 for i in checked], [i.findings.sketch for i in checked]
    for first, second in copies(hashes, sketches):
        one, other = checked[first], checked[second]
        a, b = one.source, other.source
        same = f"{one.name} ({a.subject}) and {other.name} ({b.subject}) are the same recording"
        if a.split != b.split or (a.subject != b.subject and a.split is None):
            splits = f"in the splits {a.split} and {b.split}" if a.split else "under two subjects"
            raise EegadaptError(f"{same}, {splits}. Remove one of them.")
        if a.subject != b.subject:
            linked.add((a.subject, b.subject))
        if not set(one.findings.onsets) & set(other.findings.onsets):
            continue  # different parts of one file
        if set(one.labels) != set(other.labels):
            raise EegadaptError(f"{same}, with different labels. Remove one of them.")
        notes.setdefault(second, f"{same}; it is counted once.")
    kept = [item for index, item in enumerate(checked) if index not in notes]
    return kept, [*notes.values()], linked


def _assemble(
    name: str,
    listing: Listing,
    preprocessing: Preprocessing,
    kept: Sequence[Checked],
    notes: list[str],
    same_person: tuple[tuple[str, str], ...],
) -> Dataset:
    found = {label for item in kept for label in item.labels}
    classes = tuple(dict.fromkeys([*(listing.classes or ()), *sorted(found, key=_natural)]))
    if len(classes) > MAX_CLASSES:
        raise UsageError(
            f"There are {len(classes)} classes ({listed(classes, 4)}), over the limit of "
            f"{MAX_CLASSES}. Check the labels, or choose some with --events."
        )
    if absent := [label for label in classes if label not in found]:
        notes.append(f"Classes with no window: {listed(absent)}.")
    recordings = tuple(
        Recording(
            name=item.name,
            source=item.source,
            sha256=item.sha256,
            cap=item.findings.cap,
            onsets=item.findings.onsets,
            targets=tuple(item.labels),
            key=item.key,
            stamp=item.stamp,
            sketch=item.findings.sketch,
        )
        for item in kept
    )
    counts = {
        "subjects": (listing.expected_subjects, len({item.subject for item in recordings})),
        "recordings": (listing.expected_recordings, len(recordings)),
        "windows": (listing.expected_windows, sum(len(item.onsets) for item in recordings)),
    }
    if differing := [
        f"{expected:,} {what}, found {count:,}"
        for what, (expected, count) in counts.items()
        if expected not in (None, count)
    ]:
        notes.append(f"Expected {'; '.join(differing)}.")
    if montage := preprocessing.montage:
        layouts = tuple(sorted({item.findings.layout for item in kept}))
        montage = montage.model_copy(update={"layouts": layouts})
        preprocessing = preprocessing.model_copy(update={"montage": montage})
    return Dataset(
        name=name,
        id="",
        preprocessing=preprocessing,
        classes=classes,
        recordings=recordings,
        simulated=listing.simulated,
        paper=listing.paper,
        batch_size=listing.batch_size,
        notes=tuple(notes),
        same_person=same_person,
    )
