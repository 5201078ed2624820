"""Mumtaz's patients with major depressive disorder and healthy controls, at rest, eyes closed."""

import filecmp
from pathlib import Path

from eegadapt_cli.datasets.builtin import nemar
from eegadapt_cli.datasets.builtin.files import Download, find, one_each
from eegadapt_cli.datasets.builtin.protocol import Protocol
from eegadapt_cli.errors import UsageError, listed
from eegadapt_cli.evaluation.splitters import Part
from eegadapt_cli.io.source import Listing, Source


def _group(group: str, size: int, last_train: int) -> dict[str, Part]:
    splits: dict[int, Part] = dict.fromkeys(range(1, size + 1), "test")
    splits |= dict.fromkeys((1, 2, *range(10, last_train + 1)), "train")
    splits |= dict.fromkeys(range(last_train + 1, 26), "val")
    return {f"{group}{number}": split for number, split in splits.items()}


NEMAR_ID = "nm000114"
PROTOCOL = Protocol(
    "mdd",
    _group("H", 30, last_train=22) | _group("MDD", 34, last_train=21),
    classes=("healthy", "MDD"),
    example="sub-HS1/eeg/sub-HS1_task-eyesClosed_eeg.edf or 'H S1 EC.edf'",
)

_UNRECORDED = ("H12", "H18", "MDD4", "MDD8", "MDD12", "MDD16")
_COPIES = (("H27", "H30"), ("MDD33", "MDD34"))
_WINDOWS = 3341  # with each copy counted once
_BIDS = r"sub-(H|MDD)S(\d+)_task-eyesClosed_eeg\.edf"
_ORIGINAL = r"(?:\d+_?)?(H|MDD) +S(\d+) +EC\.edf"


def listing(generated: Path, path: Path | None, subjects: str | None) -> Listing:
    chosen, notes = _recorded(subjects)
    folders = [path or _folder()]
    # The BIDS version may hold the originals too, with other headers.
    matches = find(folders, _BIDS) or find(folders, _ORIGINAL)
    named = [(f"{match[1].upper()}{int(match[2])}", file) for match, file in matches]
    found = one_each((subject, file) for subject, file in named if subject in chosen)
    missing = PROTOCOL.check_files({s: s for s in chosen}, found, folders, subjects)
    # `prepare` finds copies too, but must refuse them when the split is still to be drawn.
    for first, copy in _COPIES:
        if {first, copy} <= found.keys() and filecmp.cmp(found[first], found[copy], shallow=False):
            del found[copy]
            notes.append(f"{first} and {copy} are the same file; it is counted once, as {first}.")
    sources = [
        Source(
            path=found[subject], subject=subject, label="MDD" if subject[0] == "M" else "healthy"
        )
        for subject in chosen
        if subject in found
    ]
    everyone = len(chosen) + len(_UNRECORDED) == len(PROTOCOL.splits)
    distinct = len(chosen) - sum(set(pair) <= set(chosen) for pair in _COPIES)
    return PROTOCOL.listing(
        sources,
        notes + missing,
        subjects,
        whole=everyone and not missing,
        expected=(distinct, distinct, _WINDOWS if everyone else None),
    )


def fetch(generated: Path, subjects: str | None) -> Download:
    chosen, _ = _recorded(subjects)
    names = [subject.replace("H", "sub-HS").replace("MDD", "sub-MDDS") for subject in chosen]
    paths = [
        f"{name}/eeg/{name}_task-eyesClosed_{ending}"
        for name in names
        for ending in ("channels.tsv", "eeg.json", "eeg.edf")
    ]
    return nemar.download(NEMAR_ID, _folder(), {path: _folder() / path for path in paths})


def _recorded(subjects: str | None) -> tuple[list[str], list[str]]:
    """Return the chosen subjects who have an eyes-closed recording, and a note on the others."""
    chosen = PROTOCOL.choose(subjects)
    without = [subject for subject in chosen if subject in _UNRECORDED]
    note = f"The dataset has no eyes-closed recording of {listed(without)}."
    if without == chosen:
        raise UsageError(f"{note} Choose other --subjects.")
    return [subject for subject in chosen if subject not in without], [note] if without else []


def _folder() -> Path:
    return nemar.folder_of("MDD", NEMAR_ID)
