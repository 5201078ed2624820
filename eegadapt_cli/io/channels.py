"""What a file and its BIDS sidecars say about its channels."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import mne
import numpy as np
from mne.io import BaseRaw

from eegadapt_cli.errors import UsageError, listed
from eegadapt_cli.grouping import grouped
from eegadapt_cli.io.coordinates import head_axes
from eegadapt_cli.montage.labels import other_kind
from eegadapt_cli.montage.positions import Misplaced, table_points
from eegadapt_cli.montage.resolve import as_stored, site_labels, spelling_keys
from eegadapt_cli.tables import read_table


def channel_types(info: mne.Info) -> list[str]:
    """Return what `get_channel_types` does, which spends longer on choosing all channels."""
    return [mne.channel_type(info, index) for index in range(len(info["chs"]))]


def channel_status(
    raw: BaseRaw, sidecars: Mapping[str, Path], meant: Sequence[str]
) -> tuple[list[str], set[str]]:
    """Return the type of each channel, and the labels that are marked bad.

    `meant` are the labels after renaming, by which channels.tsv may know them too.
    """
    types, bad = channel_types(raw.info), set(raw.info["bads"])
    if path := sidecars.get("channels.tsv"):
        rows = read_table(path, ["name"], ["type", "status"])
        matches = _matches([row["name"] for row in rows], raw.ch_names, meant)
        unmatched = []
        for row, own in zip(rows, matches, strict=True):
            is_bad, kind = row["status"].lower() == "bad", row["type"].lower().replace("n/a", "")
            if not own and (is_bad or kind not in ("", "eeg")) and not other_kind(row["name"]):
                unmatched.append(row["name"])
            for index in own:
                types[index] = kind.replace("trig", "stim") or types[index]
                bad |= {raw.ch_names[index]} if is_bad else set()
        covered = {index for own in matches for index in own}
        others = [x for at, x in enumerate(raw.ch_names) if at not in covered and not other_kind(x)]
        if unmatched and others:
            raise UsageError(
                f"{path.name} marks {listed(unmatched)} as bad or as no EEG, but the recording has "
                f"no such label, and has {listed(others)} besides. Spell them alike there, or "
                "match them with --rename."
            )
    for index in _copies(raw, bad):
        types[index] = "duplicate"
    return types, bad


def _matches(names: list[str], labels: Sequence[str], meant: Sequence[str]) -> list[list[int]]:
    """Return the channels that each name spells. One that has an exact name takes no other."""
    exact = {label: at for at, label in enumerate(labels)}
    free = [at for at, label in enumerate(labels) if label not in set(names)]
    own, new = (grouped(free, spelling_keys(each).__getitem__) for each in (labels, meant))
    return [
        [exact[name]] if name in exact else own.get(key) or new.get(key, [])
        for name, key in zip(names, spelling_keys(names), strict=True)
    ]


def _copies(raw: BaseRaw, bad: set[str]) -> list[int]:
    """Find where a file repeats a label with the same samples."""
    stored, piece = as_stored(raw.ch_names), 1 << 18

    def same(picks: list[int]) -> bool:
        pairs = (raw.get_data(picks, at, at + piece) for at in range(0, raw.n_times, piece))
        return all(np.array_equal(one, other, equal_nan=True) for one, other in pairs)

    sound = [at for at, label in enumerate(raw.ch_names) if label not in bad]
    return [
        index
        for rows in grouped(sound, stored.__getitem__).values()
        for index in rows[1:]
        if same([rows[0], index])
    ]


def electrode_points(raw: BaseRaw, sidecars: Mapping[str, Path]) -> dict[str, np.ndarray]:
    """Return the stated position of each label, with x to the right and y to the nose."""
    if not (path := sidecars.get("electrodes.tsv")):
        channels = zip(raw.info["chs"], channel_types(raw.info), strict=True)
        points = {each["ch_name"]: each["loc"][:3] for each, kind in channels if kind == "eeg"}
        return points if has_positions(raw) else {}
    points = table_points(path)
    if (axes := head_axes(sidecars.get("coordsystem.json"), points)) is not None:
        return {label: point @ axes for label, point in points.items()}
    placed = [label for label, point in points.items() if np.isfinite(point).all()]
    if placed and sum(bool(label.site) for label in site_labels(placed)) < 3:
        raise Misplaced(
            f"The axes of {path.name} are unknown. Name them in coordsystem.json, as RAS or ALS "
            "in EEGCoordinateSystemDescription, or give --montage."
        )
    return points


def has_positions(raw: BaseRaw) -> bool:
    """Whether a reader's positions are on the head. Neuroscan's are those of a display."""
    return type(raw).__name__ != "RawCNT"
