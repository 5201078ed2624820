"""The paper's protocol for a dataset, and what becomes of it when only part is at hand."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from eegadapt_cli.datasets.builtin.subjects import choose, described, number_range
from eegadapt_cli.errors import EegadaptError, listed
from eegadapt_cli.evaluation.splitters import PARTS, Part
from eegadapt_cli.identity import digest
from eegadapt_cli.io.source import Listing, Source


def split_at(subjects: Sequence[str], val: int, test: int) -> dict[str, Part]:
    """Split subjects in their order, with validation and test starting at these indices."""
    groups = (subjects[:val], subjects[val:test], subjects[test:])
    return {subject: part for part, group in zip(PARTS, groups, strict=True) for subject in group}


@dataclass(frozen=True)
class Protocol:
    """A dataset's subjects with their split, and its classes."""

    name: str
    splits: Mapping[str, Part]
    classes: tuple[str, ...]
    example: str  # one of its files
    batch_size: int = 32

    def choose(self, typed: str | None) -> list[str]:
        return choose(typed, self.splits)

    def check_files(
        self,
        wanted: Mapping[str, str],
        found: Collection[str],
        folders: Sequence[Path],
        typed: str | None,
    ) -> list[str]:
        """Return notes on the `wanted` files (with their subjects) that are not `found`.

        That is an error if none is there, or if the user asked for those subjects.
        """
        if not (missing := [file for file in wanted if file not in found]):
            return []
        present = {subject for file, subject in wanted.items() if file in found}
        absent = [subject for subject in dict.fromkeys(wanted.values()) if subject not in present]
        parts = [f"subjects {described(absent)}"] if absent else []
        if partial := [file for file in missing if wanted[file] in present]:
            parts.append(f"files {listed(partial)}")
        where = " or ".join(map(str, folders))
        only = f" --subjects {''.join(str(typed).split())}" if typed else ""
        fetch = f"`eegadapt fetch {self.name}{only}`"
        if not present:
            raise EegadaptError(
                f"No recording of {self.name}{' for these subjects' if typed else ''} is in "
                f"{where}. Run {fetch}, or give `eegadapt prepare {self.name}` your own copy with "
                f"--path: a folder that holds files such as {self.example}."
            )
        lack = f"Missing from {where}: {'; '.join(parts)}."
        if typed:
            raise EegadaptError(f"{lack} Run {fetch}, or leave them out of --subjects.")
        return [f"{lack} See {fetch}."]

    def listing(
        self,
        sources: Sequence[Source],
        notes: Sequence[str],
        typed: str | None,
        *,
        whole: bool,
        expected: tuple[int | None, int | None, int | None],
    ) -> Listing:
        """Give the sources their split. `expected` counts subjects, recordings and windows.

        Subjects who leave one of the paper's splits empty are split afresh under another name,
        if there are enough of them for that.
        """
        have = {source.subject for source in sources}
        subjects = [subject for subject in self.splits if subject in have]
        empty = [split for split in PARTS if split not in {self.splits[s] for s in subjects}]
        afresh = bool(empty) and len(subjects) >= len(PARTS)
        name = self._subset_name(self.choose(typed) if typed else subjects) if afresh else self.name
        notes = list(notes)
        if afresh:
            notes.append(
                f"The paper's split has no {' or '.join(empty)} subject among "
                f"{described(subjects)}, so they get a split of their own and the dataset is "
                f"named {name}. Its scores are not comparable with the paper's."
            )
        elif not whole and not empty:
            notes.append(
                f"This is part of {self.name}. Each subject is in the paper's split, but scores "
                "are not comparable with the paper's."
            )
        if not afresh:
            sources = [s.model_copy(update={"split": self.splits[s.subject]}) for s in sources]
        return Listing(
            name=name,
            sources=tuple(sources),
            classes=self.classes,
            expected_subjects=expected[0],
            expected_recordings=expected[1],
            expected_windows=expected[2],
            notes=tuple(notes),
            paper=whole and not empty,
            batch_size=self.batch_size,
        )

    def _subset_name(self, subjects: list[str]) -> str:
        numbers = number_range(subjects)
        if numbers and self.choose(numbers) == subjects:
            return f"{self.name}-{numbers}"
        return f"{self.name}-subset-{digest(subjects)[:6]}"
