"""`--subjects`: numbers, ranges and names."""

import re
from collections.abc import Collection

from eegadapt_cli.errors import UsageError, listed
from eegadapt_cli.names import split_list

_NUMBERED = re.compile(r"([a-z]+-?|)(\d+)", re.IGNORECASE)
_RANGE = re.compile(r"(?:sub-)?([a-z]+-?|)(\d{1,9})(?:[-–](?:sub-)?\1?(\d{1,9}))?")


def choose(typed: str | None, everyone: Collection[str]) -> list[str]:
    """Return the subjects that text such as `1-10,15` or `H1-5,MDD3` names, in their own order.

    A number without letters means that number in every group.
    """
    if typed is None:
        return list(everyone)
    chosen: set[str] = set()
    for item in split_list(str(typed)) or [""]:
        if not (named := _named("".join(item.split()).casefold(), everyone)):
            raise UsageError(
                f"--subjects '{item}' is no subject or range of this dataset, which has "
                f"{described(everyone)}. Write it as in --subjects 1-3,7."
            )
        chosen.update(named)
    return [subject for subject in everyone if subject in chosen]


def _named(item: str, everyone: Collection[str]) -> list[str]:
    if exact := [subject for subject in everyone if subject.casefold() == item]:
        return exact
    if not (match := _RANGE.fullmatch(item)):
        return []
    first, last = int(match[2]), int(match[3] or match[2])
    numbers = {
        subject: number
        for subject, (group, number) in _numbered(everyone).items()
        if match[1] in ("", group.casefold()) and first <= number <= last
    }
    return list(numbers) if {first, last} <= set(numbers.values()) else []


def _numbered(subjects: Collection[str]) -> dict[str, tuple[str, int]]:
    matches = filter(None, map(_NUMBERED.fullmatch, subjects))
    return {match[0]: (match[1], int(match[2])) for match in matches}


def number_range(subjects: Collection[str]) -> str | None:
    """Return the range of these subjects' numbers, such as `1-10`, if they all have one."""
    numbers = [number for _, number in _numbered(subjects).values()]
    return f"{min(numbers)}-{max(numbers)}" if len(numbers) == len(subjects) else None


def described(subjects: Collection[str]) -> str:
    """Name subjects for a message, as in `S002 to S109`."""
    numbered = _numbered(subjects)
    stretches: list[list[str]] = []
    following = None
    for subject in subjects:
        here = numbered.get(subject)
        if here and here == following:
            stretches[-1][1:] = [subject]
        else:
            stretches.append([subject])
        following = here and (here[0], here[1] + 1)
    return listed(" to ".join(stretch) for stretch in stretches)
