"""A file's labels, taken together, to the channels of its cap."""

import re
from collections import Counter
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from functools import lru_cache

from eegadapt_cli.errors import EegadaptError, UsageError, listed
from eegadapt_cli.identity import digest
from eegadapt_cli.montage.affixes import without_affixes
from eegadapt_cli.montage.cap import Cap, Channel, Position
from eegadapt_cli.montage.labels import EARS, Label, other_kind, parse_label
from eegadapt_cli.montage.standard import CEREBELLAR, template
from eegadapt_cli.names import split_list, squash

NOT_ASKED_FOR = "not among the channels asked for"

_DUPLICATE = "a duplicate of another channel"
_TEN_TWENTY = {
    *("Fp1", "Fp2", "F7", "F3", "Fz", "F4", "F8", "T7", "C3", "Cz"),
    *("C4", "T8", "P7", "P3", "Pz", "P4", "P8", "O1", "O2"),
}
_SPARE = re.compile(r"(pol.*|x|spare|unused|input|in)\d+")


def pick(cap: Cap, typed_names: str | Iterable[str]) -> list[int]:
    """Return the rows of `cap` that the names spell, in order. Its bad channels have no row."""
    names = split_list(typed_names)
    known = [channel.name for channel in cap.channels + cap.bad]
    return sorted(row for row in find(known, names) if row < len(cap.channels))


def spelling_keys(labels: Sequence[str]) -> list[str]:
    """Return what all spellings of each of a file's labels have in common."""
    return [squash(label.name) for label in without_affixes(as_stored(labels))]


def find(labels: Sequence[str], names: Iterable[str]) -> set[int]:
    """Return the indices of the labels that the names spell. An exact spelling goes first."""
    keys = spelling_keys(labels)
    found, unknown = set(), []
    for name in names:
        exact = [index for index, label in enumerate(labels) if label == name]
        wanted = squash(parse_label(name).name)
        matches = exact or [index for index, key in enumerate(keys) if key == wanted]
        found.update(matches)
        if not matches:
            unknown.append(name)
    if unknown:
        raise UsageError(f"No channel {listed(unknown)}. There are: {listed(labels, 32)}.")
    return found


def site_labels(labels: Sequence[str], positions: Container[str] = ()) -> list[Label]:
    """Parse labels. In a cap numbered by banks (A1 to D32), `A1` and `C3` name no 10-05 site."""
    parsed = without_affixes(labels)
    own = {label.name for label in parsed if label.text.upper() not in CEREBELLAR}
    parsed = [
        Label(label.text) if CEREBELLAR.get(label.text.upper()) in own else label
        for label in parsed
    ]
    in_bank = [bool(re.fullmatch(r"[A-I]\d+", label.text.upper())) for label in parsed]
    surely_banks = sum(
        bank and (label.text.lower() in positions if label.site else label.text[0] in "ABCDabcd")
        for label, bank in zip(parsed, in_bank, strict=True)
    )
    surely_sites = sum(
        bool(label.site) and not bank for label, bank in zip(parsed, in_bank, strict=True)
    )
    if surely_banks <= 2 * surely_sites:
        return parsed
    return [
        Label(label.text.upper()) if bank else label
        for label, bank in zip(parsed, in_bank, strict=True)
    ]


def layout(labels: Sequence[str]) -> str:
    """Hash the numbered labels. `E1` to `E64` are not the first half of `E1` to `E128`."""
    return _layout(tuple(labels))


@lru_cache(maxsize=16)
def _layout(labels: tuple[str, ...]) -> str:
    unnamed = (label for label in site_labels(labels) if not (label.site or other_kind(label.text)))
    return digest(
        sorted(label.key for label in unnamed if re.fullmatch(r"\D*\d+", squash(label.text)))
    )


def resolve_labels(
    labels: Sequence[str],
    types: Sequence[str],
    positions: Mapping[str, Position],
    only: Collection[str] | None = None,
) -> list[Channel | str]:
    """Return each label's channel, or the reason to leave it out.

    `types` are MNE's, and `positions` are by `Label.key`. A channel in `only` is used whatever it
    is called, and no other is.
    """
    chosen = None if only is None else tuple(only)
    return list(_resolved(tuple(labels), tuple(types), tuple(positions.items()), chosen))


@lru_cache(maxsize=16)
def _resolved(
    labels: tuple[str, ...],
    types: tuple[str, ...],
    placed: tuple[tuple[str, Position], ...],
    only: tuple[str, ...] | None,
) -> list[Channel | str]:
    positions = dict(placed)
    parsed = site_labels(as_stored(labels), positions)
    if only is None:
        reasons = _reasons(parsed, types, positions)
    else:
        asked = find(labels, only)
        reasons = {index: NOT_ASKED_FOR for index in range(len(labels)) if index not in asked}
        copies = (at for at in asked if types[at] == "duplicate" and labels[at] not in only)
        reasons |= dict.fromkeys(copies, _DUPLICATE)
    kept = {index: label for index, label in enumerate(parsed) if index not in reasons}
    pairs = sum(label.bipolar for label in kept.values())
    bipolar = 2 * pairs > len(kept)
    channels = {}
    for index, label in kept.items():
        if bipolar and label.site and label.against:
            first, second = (_site(name, positions) for name in (label.site, label.against))
            channels[index] = Channel(name=f"{first.name}-{second.name}", pair=(first, second))
        elif bipolar or label.bipolar:
            reasons[index] = (
                "not a pair, as the others are" if bipolar else "a pair, unlike the others"
            )
        elif label.site:
            channels[index] = _site(label.site, positions)
        else:
            channels[index] = Channel(name=label.text, position=positions.get(label.key))
    _check_distinct(labels, channels)
    return [channels.get(index) or reasons[index] for index in range(len(labels))]


def _site(name: str, positions: Mapping[str, Position]) -> Channel:
    return Channel(name=name, position=positions.get(name, template()[name]), standard=True)


def as_stored(labels: Sequence[str]) -> list[str]:
    """Undo MNE's numbering of a label that a file has twice (`F1-0`, `F1-1`)."""
    present = set(labels)
    if not any(label.endswith("-1") for label in labels):
        return list(labels)
    stems = [re.sub(r"-\d+$", "", label) for label in labels]
    return [
        stem
        if {f"{stem}-0", f"{stem}-1"} <= present and (stem[-1:].isdigit() or parse_label(stem).site)
        else label
        for label, stem in zip(labels, stems, strict=True)
    ]


def _reasons(
    parsed: Sequence[Label], types: Sequence[str], positions: Mapping[str, Position]
) -> dict[int, str]:
    """Say which channels are no scalp EEG. A file's types alone cannot be trusted with that."""
    reasons, unknown, known = {}, {}, 0
    for index, (label, kind) in enumerate(zip(parsed, types, strict=True)):
        if not label.site and (other := other_kind(label.text)):
            reasons[index] = other
        elif kind == "duplicate":
            reasons[index] = _DUPLICATE
        elif kind != "eeg":
            reasons[index] = f"typed {kind} in the file"
        elif label.site in EARS and label.against in EARS:
            reasons[index] = "between the ears, no scalp site"
        elif label.site or label.key in positions:
            known += 1
        else:
            unknown[index] = label.text
    placed = any(label.key in positions and not label.site for label in parsed)
    sites = {label.site for at, label in enumerate(parsed) if label.site and at not in reasons}
    cap = _unnamed_cap(unknown)
    # A few channels that a cap's positions lack are left out; many mean that they are another's.
    enough = 4 * len(cap) >= known if placed else len(cap) > known
    if not enough or _are_spare(cap, sites):
        cap = {}
    for index in unknown.keys() - cap.keys():
        reasons[index] = "no position" if placed else "no known scalp site"
    return reasons


def _unnamed_cap(unknown: Mapping[int, str]) -> dict[int, str]:
    """Choose the longest numbered series (`Ch1`, `Ch2`), or all short-named if none dominates."""
    series = {index: own for index, text in unknown.items() if (own := _series(text))}
    sizes = Counter(series.values())
    if not sizes:
        return {}
    longest = max(sorted(sizes), key=sizes.__getitem__)
    short = {name for name, size in sizes.items() if len(name) <= 2 + (size > 2)}
    several = longest in short and sizes[longest] <= 0.6 * sum(sizes[name] for name in short)
    chosen = short if several else {longest}
    return {index: unknown[index] for index, own in series.items() if own in chosen}


def _series(text: str) -> str | None:
    """Name a label's series. Banks (`A1`) and an equidistant cap's rings (`3LB`) are one."""
    numbered = re.fullmatch(r"(\D*)\d+|\d+([a-z]{1,2})", squash(text))
    if not numbered:
        return None
    letters = numbered[1] or numbered[2] or ""
    return "*" if re.fullmatch(r".|[lr][a-z]", letters) else letters or "#"


def _are_spare(numbered: Mapping[int, str], sites: Collection[str]) -> bool:
    """Whether numbered channels beside these sites are an amplifier's unused inputs.

    In a net that calls some electrodes by their sites, those leave gaps among the numbers.
    """
    if len(sites) > 2 and all(_SPARE.fullmatch(squash(text)) for text in numbered.values()):
        return True
    numbers = {int(re.findall(r"\d+", text)[-1]) for text in numbered.values()} or {0}
    gaps = max(numbers) - min(numbers) + 1 - len(numbers)
    return len(_TEN_TWENTY.intersection(sites)) >= 16 and gaps < 0.6 * len(sites)


def _check_distinct(labels: Sequence[str], channels: Mapping[int, Channel]) -> None:
    """Refuse two channels of one name or at one place, which no interpolation can tell apart."""
    seen: dict[object, int] = {}
    for index, channel in channels.items():
        for mark in filter(None, (squash(channel.name), channel.position)):
            if (first := seen.setdefault(mark, index)) != index:
                what = f"both {channel.name}" if isinstance(mark, str) else "at the same position"
                raise EegadaptError(
                    f"The channels '{labels[first]}' and '{labels[index]}' are {what}. "
                    "List the channels to use with --channels, with one of these as spelled here."
                )
