"""Splitting people, never windows, between training, validation and test."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from eegadapt_cli.datasets.source import SPLITS, Source, Split
from eegadapt_cli.errors import EegadaptError, UsageError, listed
from eegadapt_cli.identity import digest

if TYPE_CHECKING:
    from eegadapt_cli.datasets.record import Dataset

_HELD_OUT = 0.2  # of subjects, for validation and again for test
_SPELLINGS: dict[str, Split] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def split_name(text: str, where: str) -> Split | None:
    """Read a table's cell as a split. An empty one is None."""
    if text and text.casefold() not in _SPELLINGS:
        raise UsageError(f"{where}: the split '{text}' is none of {', '.join(SPLITS)}.")
    return _SPELLINGS.get(text.casefold())


def given_split(sources: Sequence[Source]) -> dict[str, Split] | None:
    """Return the split that the sources state, if they state one."""
    found = defaultdict(set)
    for source in sources:
        found[source.subject].add(source.split)
    if all(splits == {None} for splits in found.values()):
        return None
    if lacking := [subject for subject, splits in found.items() if None in splits]:
        raise UsageError(
            f"Some recordings have a split, but not all those of {listed(lacking)}. "
            "Give one for every recording, or for none."
        )
    if torn := [
        f"{subject} ({' and '.join(split for split in SPLITS if split in splits)})"
        for subject, splits in found.items()
        if len(splits) > 1
    ]:
        raise EegadaptError(
            f"A person must be in one split only, or the score counts recognising them: "
            f"{listed(torn)}. Correct the split column."
        )
    return {source.subject: source.split for source in sources if source.split}


def _strata(labels: Mapping[str, set[int]]) -> list[list[str]]:
    """Group subjects by the classes they have, each group in a fixed order that looks random."""
    groups = defaultdict(list)
    for subject in sorted(labels, key=digest):
        groups[tuple(sorted(labels[subject]))].append(subject)
    # Groups too small to reach every split are pooled.
    rest = [subject for key in sorted(groups) if len(groups[key]) < 3 for subject in groups[key]]
    return [groups[key] for key in sorted(groups) if len(groups[key]) >= 3] + [rest]


def _held_out(group: Sequence[str]) -> int:
    return max(1, round(_HELD_OUT * len(group)))


def default_split(labels: Mapping[str, set[int]]) -> dict[str, Split]:
    """Split subjects 60/20/20, within each group of those who have the same classes."""
    split: dict[str, Split] = dict.fromkeys(labels, "train")
    for group in _strata(labels):
        if len(group) >= 3:
            count = _held_out(group)
            split |= dict.fromkeys(group[:count], "test")
            split |= dict.fromkeys(group[count : 2 * count], "val")
    return split


def fold_split(dataset: "Dataset", folds: int, fold: int) -> dict[str, Split]:
    """Return one fold of a stratified cross-validation, in which each subject is tested once."""
    by_subject = dataset.subject_labels
    person = _people(by_subject, dataset.same_person)
    labels: dict[str, set[int]] = defaultdict(set)
    for subject, own in by_subject.items():
        labels[person[subject]] |= own
    strata = _strata(labels)
    subjects = [subject for group in strata for subject in group]
    if not 2 <= folds <= len(subjects) or len(subjects) - len(subjects[::folds]) < 2:
        raise UsageError(
            f"'{dataset.name}' has {len(subjects)} subjects, which do not make {folds} folds with "
            "someone to train on, to validate and to test in each. Change --folds or add subjects."
        )
    split: dict[str, Split] = dict.fromkeys(subjects, "train")
    split |= dict.fromkeys(subjects[fold::folds], "test")
    for group in strata:
        rest = [subject for subject in group if split[subject] == "train"]
        if len(rest) > 1:
            turn = fold * len(rest) // folds  # so that folds validate on different people
            split |= dict.fromkeys((rest[turn:] + rest[:turn])[: _held_out(rest)], "val")
    return {subject: split[person[subject]] for subject in by_subject}


def _people(subjects: Iterable[str], same: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Give subjects that share a recording one name, so that they stay in one fold."""
    person = {name: name for name in chain(subjects, *same)}
    for one, other in same:
        old, new = person[other], person[one]
        person = {name: new if own == old else own for name, own in person.items()}
    return person


def check_split(dataset: "Dataset", split_by_subject: Mapping[str, str]) -> None:
    """Raise an error unless every split has subjects and every class."""
    labels = dataset.subject_labels
    if len(labels) < 3:
        raise EegadaptError(
            f"'{dataset.name}' has {len(labels)} subject{'s' * (len(labels) > 1)}. Training needs "
            "at least three subjects: one each to train on, to validate and to test."
        )
    if len(dataset.classes) < 2:
        raise EegadaptError(
            f"'{dataset.name}' has only the class '{dataset.classes[0]}'. Training needs two."
        )
    for split in SPLITS:
        members = [subject for subject in labels if split_by_subject[subject] == split]
        if not members:
            raise EegadaptError(
                f"The {split} split of '{dataset.name}' has no subject. Give it some, "
                "or train with --folds."
            )
        if missing := missing_classes(dataset.classes, (labels[subject] for subject in members)):
            raise EegadaptError(
                f"The {split} split of '{dataset.name}' ({listed(members)}) has no window of the "
                f"class {listed(missing)}. Change the split or --folds, add subjects, "
                "or leave the class out."
            )


def missing_classes(classes: Sequence[str], labels: Iterable[set[int]]) -> list[str]:
    present = set().union(*labels)
    return [f"'{name}'" for index, name in enumerate(classes) if index not in present]
