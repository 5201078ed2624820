"""A listing of files to a stored dataset whose windows are cached."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from eegadapt_cli.cache.entries import Cache
from eegadapt_cli.datasets import numbers, registry, screening
from eegadapt_cli.datasets.copies import SHORTEST_OVERLAP, without_copies
from eegadapt_cli.datasets.locking import count_locked, with_locking
from eegadapt_cli.datasets.record import Dataset, Recording
from eegadapt_cli.errors import EegadaptError, UsageError, listed
from eegadapt_cli.evaluation.class_shares import is_uneven
from eegadapt_cli.grouping import grouped
from eegadapt_cli.io.files import identify
from eegadapt_cli.io.limits import MAX_CLASSES, MAX_RECORDINGS, RATES
from eegadapt_cli.io.source import UNMARKED, Listing, Source
from eegadapt_cli.io.spellings import folded
from eegadapt_cli.io.splits import given_split
from eegadapt_cli.names import natural, resolve, spelled
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.preprocessing.drop_log import DropLog, summarise
from eegadapt_cli.preprocessing.options import reject_of
from eegadapt_cli.progress import notice
from eegadapt_cli.store.datasets import (
    generated_folder,
    load_dataset,
    prepared,
    save_dataset,
    version_id,
)
from eegadapt_cli.store.overlaps import cached_overlaps
from eegadapt_cli.store.windows import Earlier, cache_recording, thread_map
from eegadapt_cli.store.workspace import Workspace

DEFAULT_RATE = 200.0
_HASHED_EARLY = range(1 << 20, 1 << 28)  # bytes; a larger file would outlast the imports

Map = Callable[[str, Callable[[Any], Any], Sequence[Any]], list[Any]]


def stored_name(workspace: Workspace, name: str) -> str | None:
    """Return the prepared dataset that `name` spells, if there is one."""
    return spelled("dataset", name, prepared(workspace))


def ensure_dataset(workspace: Workspace, name: str) -> Dataset:
    """Return a prepared dataset, first preparing a built-in one from the files that are there."""
    if not stored_name(workspace, name):
        with suppress(UsageError):
            name = registry.DATASETS.resolve(name)
        name = resolve("dataset", name, [*prepared(workspace), *registry.DATASETS])
    if own := stored_name(workspace, name):
        return load_dataset(workspace, own)
    listing = registry.listing(name, generated_folder(workspace))
    reject = reject_of(registry.default_reject(name))
    preprocessing = Preprocessing(window=registry.DATASETS[name].window, reject=reject)
    return prepare_dataset(workspace, listing, preprocessing)[0]


def prepare_dataset(
    workspace: Workspace,
    listing: Listing,
    preprocessing: Preprocessing,
    sfreq: float = DEFAULT_RATE,
    each: Map = thread_map,
) -> tuple[Dataset, list[DropLog], bool]:
    """Check every recording, cache its windows, and store the dataset once all of that worked.

    Also return the drop log of every source, and whether all windows were cached already.
    `each` runs the work on the recordings.
    """
    if not 0 < len(listing.sources) <= MAX_RECORDINGS:
        raise UsageError(
            f"There are {len(listing.sources)} recordings; a dataset takes 1 to {MAX_RECORDINGS:,}."
        )
    given_split(listing.sources)
    preprocessing.check_band(sfreq)
    if len(chosen := {source.channels for source in listing.sources}) == 1:
        # Runs keep the preprocessing, so `predict` then makes the loader's choice too.
        channels = preprocessing.channels or chosen.pop()
        preprocessing = preprocessing.model_copy(update={"channels": channels})
    # Some file systems know no letter case. Any other difference makes another dataset.
    same = [own for own in prepared(workspace) if own.casefold() == listing.name.casefold()]
    name, earlier = next(iter(same), listing.name), None
    with suppress(EegadaptError):  # a damaged one is now replaced
        earlier = load_dataset(workspace, name) if same else None
    recordings, logs, written = zip(
        *_cache_all(workspace, listing, preprocessing, sfreq, earlier, each), strict=True
    )
    _check_events(recordings, logs)
    preprocessing = _with_renamings(preprocessing, logs)
    preprocessing = preprocessing.model_copy(update={"noise_like": screening.noise_like(logs)})
    findings = (
        screening.check(recordings, logs, not listing.regression) if preprocessing.reject else []
    )
    _check_windows(recordings, logs, preprocessing)
    used = [item for item in recordings if item.onsets]
    if listing.regression:
        used, unlabelled = numbers.as_numbers(used)
        findings += unlabelled
    elif listing.regression is None and not listing.classes:
        findings += numbers.check_are_classes(used)
    overlaps, unchecked = cached_overlaps(workspace, [(item, preprocessing) for item in used])
    if unchecked:  # they were there a moment ago
        names = listed(used[index].path for index in unchecked)
        raise EegadaptError(f"{names} changed while it was read. Try again.")
    kept, notes, linked = without_copies(used, overlaps, preprocessing.window)
    if short := [
        item.name
        for item, log in zip(recordings, logs, strict=True)
        if item.onsets and log.duration < SHORTEST_OVERLAP
    ]:
        notes.append(
            f"Recordings under {SHORTEST_OVERLAP:g} s, of which a processed copy may go "
            f"unnoticed: {listed(short, 3)}."
        )
    if empty := [item.name for item in recordings if not item.onsets]:
        notes.append(f"Recordings left out, as they give no window: {listed(empty)}.")
    if lost := {item.subject for item in recordings} - {item.subject for item in kept}:
        notes.append(f"Subjects left with no recording: {listed(sorted(lost))}.")
    by_name = {item.name: log for item, log in zip(recordings, logs, strict=True)}
    locked = preprocessing.locked
    if locked is None:
        at_events = sum(map(count_locked, recordings, logs))
        locked = 2 * at_events > sum(len(item.onsets) for item in recordings)
    preprocessing = with_locking(preprocessing, recordings, locked, bool(listing.regression))
    notes += _overlap_note(kept, preprocessing.window)
    notes[:0] = [*listing.notes, *summarise(by_name), *findings]
    if montage := preprocessing.montage:
        layouts = tuple(sorted({by_name[item.name].layout for item in kept}))
        montage = montage.model_copy(update={"layouts": layouts})
        preprocessing = preprocessing.model_copy(update={"montage": montage})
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
        unscreened = preprocessing.reject and not earlier.preprocessing.reject
        fix = " That version was prepared as with --reject none." if unscreened else ""
        notice(
            f"'{name}' now has other recordings, labels or options than before. "
            f"Runs on the earlier version are kept, and never pooled with new ones.{fix}"
        )
    return dataset, list(logs), not any(written)


def _cache_all(
    workspace: Workspace,
    listing: Listing,
    preprocessing: Preprocessing,
    sfreq: float,
    earlier: Dataset | None,
    each: Map,
) -> list[tuple[Recording, DropLog, bool]]:
    cache = Cache(workspace.cache, "windows")
    known = {item.stamp: item.sha256 for item in earlier.recordings} if earlier else {}
    stored = Earlier(workspace)
    paths = [source.path for source in listing.sources]
    if absent := [path for path in paths if not path.exists()]:
        raise EegadaptError(f"These recordings do not exist: {listed(absent, 4)}.")
    if not earlier:  # else the files may need neither hashing nor reading
        known = _hashed_during_imports(paths)
    distinct = len({path.name for path in paths}) == len(set(paths))
    drives = grouped((path.absolute().parent for path in paths), lambda folder: folder.drive)
    root = Path(os.path.commonpath(*drives.values())) if len(drives) == 1 else None

    def named(source: Source) -> tuple[str, Source]:
        source = source.model_copy(update={"path": source.path.absolute()})
        within = source.path.relative_to(root) if root else source.path
        return source.path.name if distinct else within.as_posix(), source

    read = partial(cache_recording, cache, preprocessing, sfreq, known, stored)
    results = each(f"Preparing {listing.name}", read, list(map(named, listing.sources)))
    return sorted(results, key=lambda result: _order(result[0], listing))


def _hashed_during_imports(paths: Sequence[Path]) -> dict[str, str]:
    """Load the readers, while an idle core hashes files. Return those hashes by their stamps."""
    known: dict[str, str] = {}

    def hash_file(path: Path) -> None:
        known.update([identify(path, {})])

    if large := [path for path in paths if path.stat().st_size in _HASHED_EARLY]:
        thread = ThreadPoolExecutor(1)
        try:
            for path in large:
                thread.submit(hash_file, path)  # an error recurs when the file is read
            import_module("eegadapt_cli.preprocessing.reading")
        finally:
            thread.shutdown(cancel_futures=True)
    return known


def _order(recording: Recording, listing: Listing) -> tuple[object, ...]:
    """Sort by content, so that neither a manifest's order nor file names change a result."""
    return (
        natural(recording.subject),
        recording.subject,
        "" if listing.implied_sessions else recording.source.session or "",
        recording.targets,
        recording.sketch,
        recording.key,
        recording.name,
    )


def _check_events(recordings: Sequence[Recording], logs: Sequence[DropLog]) -> None:
    """Refuse an event that no recording has, and recordings without any label."""
    used = {name for log in logs for name in log.used_events}
    others = {name for log in logs for name in log.unused_events}
    sources = [recording.source for recording in recordings]
    asked = {name for source in sources if not source.spans for name in source.events or ()}
    if unknown := asked - used:
        there = listed(sorted((used | others) - {UNMARKED}), 20) or "no events at all"
        raise UsageError(
            f"No recording has the event {listed(sorted(unknown))}. They have: {there}. "
            "Correct --events."
        )
    if not used - {UNMARKED} and all(source.uses_events for source in sources):
        raise UsageError(
            "The recordings have no events to take labels from. "
            "Give a manifest a `label` or `events` column, or a BIDS dataset --label."
        )


def _with_renamings(preprocessing: Preprocessing, logs: Sequence[DropLog]) -> Preprocessing:
    """Record which recordings --rename was for, and refuse a label that none of them has."""
    if not (described := preprocessing.described) or not described.rename:
        return preprocessing
    from eegadapt_cli.montage.renaming import fingerprint

    found = {old for log in logs for old in log.renamed}
    if absent := [old for old, _ in described.rename if old not in found]:
        raise UsageError(
            f"No recording has a channel {listed(absent)} to rename. `eegadapt inspect FILE` "
            "lists a file's labels."
        )
    known = tuple(sorted({fingerprint(log.layout, log.renamed) for log in logs}))
    described = described.model_copy(update={"renamed_in": known})
    return preprocessing.model_copy(update={"described": described})


def _check_windows(
    recordings: Sequence[Recording], logs: Sequence[DropLog], preprocessing: Preprocessing
) -> None:
    """Refuse a dataset without any window."""
    if any(recording.onsets for recording in recordings):
        return
    names = listed((recording.name for recording in recordings), 3)
    longest = max(log.duration for log in logs)
    reasons = sorted({reason for log in logs for reason in log.dropped})
    dropped = f" Windows were dropped for {listed(reasons)}." if reasons else ""
    raise EegadaptError(
        f"No window of {preprocessing.window:g} s fits in {names}; the longest recording has "
        f"{longest:.3g} s.{dropped} Try a shorter --window."
    )


def _overlap_note(recordings: Sequence[Recording], window: float) -> list[str]:
    count = 0
    for recording in recordings:
        # Epochs often include both ends, and so share one sample.
        close = np.diff(np.sort(recording.starts)) < window - 1 / RATES[0] / 2
        count += int((np.r_[close, False] | np.r_[False, close]).sum())
    total = sum(len(recording.onsets) for recording in recordings)
    note = f"{count:,} of {total:,} windows overlap another. Every split keeps those on one side."
    return [note] if count else []


def _assemble(
    name: str,
    listing: Listing,
    preprocessing: Preprocessing,
    recordings: Sequence[Recording],
    notes: list[str],
    same_person: tuple[tuple[str, str], ...],
) -> Dataset:
    found = {str(label) for item in recordings for label in item.targets if not listing.regression}
    classes = tuple(dict.fromkeys([*(listing.classes or ()), *sorted(found, key=natural)]))
    if len(classes) > MAX_CLASSES:
        raise UsageError(
            f"There are {len(classes)} classes ({listed(classes, 4)}), over the limit of "
            f"{MAX_CLASSES}. Check the labels, or choose some with --events."
        )
    if not listing.classes and not any(source.events for source in listing.sources):
        for alike in grouped(classes, folded).values():
            if (
                len(alike) > 1 and max(map(len, alike)) > 2
            ):  # `a` and `A` may be two keys or letters
                raise UsageError(
                    f"The classes {listed(map(repr, alike))} may be one. Spell them the same, or "
                    "list the events and their classes in --events."
                )
    if absent := [label for label in classes if label not in found]:
        notes.append(f"Classes with no window: {listed(absent)}.")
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
    return Dataset(
        name=name,
        id="",
        preprocessing=preprocessing,
        classes=classes,
        recordings=tuple(recordings),
        simulated=listing.simulated,
        paper=listing.paper,
        batch_size=listing.batch_size,
        notes=tuple(notes),
        same_person=same_person,
        implied_sessions=listing.implied_sessions,
        evened=not listing.paper and is_uneven(recordings),
    )
