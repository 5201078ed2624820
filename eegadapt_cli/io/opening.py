"""A recording's channels, positions and events, from the file and its sidecars."""

import json
import math
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import mne
import numpy as np
from mne.io import BaseRaw

from eegadapt_cli.errors import UsageError
from eegadapt_cli.io import formats
from eegadapt_cli.io.files import parts
from eegadapt_cli.io.sidecars import sidecars
from eegadapt_cli.montage.positions import table_points
from eegadapt_cli.tables import column_name, read_table

_BAD = re.compile(r"(comment/)?bad", re.IGNORECASE)
_SEAM = re.compile(r"(comment/)?(edge\b|edge_|boundary$|new segment)", re.IGNORECASE)
_NOSE_FIRST = ("CTF", "EEGLAB", "EEGLAB-HJ", "4DBti", "KitYokogawa")  # x to the nose, y to the left


class Event(NamedTuple):
    onset: float  # seconds from the first sample
    duration: float
    name: str
    channels: tuple[str, ...] = ()  # those it concerns; none means all


@dataclass
class Opened:
    """A recording whose samples are not read yet."""

    name: str
    path: Path | None
    raw: BaseRaw
    types: list[str]
    bad: set[str]
    points: dict[str, np.ndarray]
    events: list[Event] = field(default_factory=list)
    gaps: list[Event] = field(default_factory=list)  # a seam between two parts has no duration
    outside: int = 0  # events that lie outside the data
    tabled: bool = False  # an events.tsv replaces the events in the file
    epoch: int | None = None  # samples in each epoch, if it is epochs end to end

    def add(self, event: Event) -> None:
        """File an annotation as a gap or as an event."""
        if _BAD.match(event.name):
            self.gaps.append(event)
        elif _SEAM.match(event.name):
            self.gaps.append(event._replace(duration=0.0))  # EEGLAB's is the time it cut out
        else:
            self.events.append(event)

    def triggers(self) -> list[Event]:
        """Return the steps up of the first trigger channel, named by their code."""
        names = [
            name for name, kind in zip(self.raw.ch_names, self.types, strict=True) if kind == "stim"
        ]
        if not names or self.tabled:
            return []
        name = next((name for name in ("STI101", "STI 014") if name in names), names[0])
        events, piece = [], 1 << 20
        for start in range(0, self.raw.n_times, piece):
            values = self.raw.get_data([self.raw.ch_names.index(name)], start, start + piece + 1)[0]
            codes = (
                np.nan_to_num(values).round().astype(np.int64) & 0xFFFF
            )  # BioSemi's status above
            for step in np.flatnonzero(np.diff(codes) > 0) + 1:
                events.append(Event((start + step) / self.raw.info["sfreq"], 0.0, str(codes[step])))
        return events


def open_recording(
    source: str | os.PathLike[str] | BaseRaw, event_column: str | None = None
) -> Opened:
    """Open a file or an MNE Raw, which is never changed."""
    if isinstance(source, BaseRaw):
        path, raw, outside = None, source, 0
    else:
        path = Path(source).expanduser()
        parts(path)
        raw, outside = formats.read_raw(path)
    opened = Opened(
        name=path.name if path else "raw",
        path=path,
        raw=raw,
        types=raw.get_channel_types(),
        bad=set(raw.info["bads"]),
        points={
            channel["ch_name"]: channel["loc"][:3]
            for channel, kind in zip(raw.info["chs"], raw.get_channel_types(), strict=True)
            if kind == "eeg"
        },
        outside=outside,
    )
    _add_annotations(opened)
    if path:
        _add_sidecars(opened, sidecars(path), event_column)
    return opened


def _add_annotations(opened: Opened) -> None:
    raw, path = opened.raw, opened.path
    marks, onsets = raw.annotations, raw.annotations.onset - raw.first_time
    if path and (starts := formats.record_starts(path, raw)) is not None:
        length = raw.n_times / raw.info["sfreq"] / len(starts)
        seams = np.flatnonzero(np.abs(np.diff(starts) - length) > 1 / raw.info["sfreq"]) + 1
        opened.gaps += [Event(seam * length, 0.0, "gap") for seam in seams]
        if len(seams):
            # Annotations go by the clock, which runs on in a gap, while samples do not.
            marks, opened.outside = mne.read_annotations(path, encoding="latin1"), 0
            record = np.maximum(np.searchsorted(starts, marks.onset, "right") - 1, 0)
            within = marks.onset - starts[record]
            onsets = np.where(within < length, record * length + within, -math.inf)
    for onset, duration, text, channels in zip(
        onsets, marks.duration, marks.description, marks.ch_names, strict=True
    ):
        name = formats.annotation_text(str(text), path).strip()
        if math.isfinite(onset):
            opened.add(Event(float(onset), float(np.nan_to_num(duration)), name, tuple(channels)))
        else:
            opened.outside += 1


def _add_sidecars(opened: Opened, found: dict[str, Path], event_column: str | None) -> None:
    if path := found.get("channels.tsv"):
        for row in read_table(path, ["name"], ["type", "status"]):
            if row["status"].lower() == "bad":
                opened.bad.add(row["name"])
            if row["name"] in opened.raw.ch_names and row["type"] not in ("", "n/a"):
                kind = row["type"].lower().replace("trig", "stim")
                opened.types[opened.raw.ch_names.index(row["name"])] = kind
    if path := found.get("electrodes.tsv"):
        opened.points = table_points(path)
        if _coordinate_system(found.get("coordsystem.json")) in _NOSE_FIRST:
            opened.points = {name: p[[1, 0, 2]] * [-1, 1, 1] for name, p in opened.points.items()}
    if path := found.get("events.tsv"):
        opened.events, opened.outside, opened.tabled = [], 0, True
        for event in _table_events(path, event_column):
            opened.add(event)


def _coordinate_system(path: Path | None) -> str | None:
    try:
        return json.loads(path.read_bytes()).get("EEGCoordinateSystem") if path else None
    except (ValueError, AttributeError) as error:
        raise UsageError(f"{path} is no valid JSON object. Repair it.") from error


def _table_events(path: Path, column: str | None) -> list[Event]:
    wanted = [column_name(column)] if column else []
    events = []
    for row in read_table(path, ["onset", *wanted], ["duration", "trial_type", "value"]):
        cells = {key: cell for key, cell in row.items() if cell not in ("", "n/a")}
        name = cells.get("trial_type", cells.get("value", ""))
        if wanted and not (_BAD.match(name) or _SEAM.match(name)):
            name = cells.get(wanted[0], "")
        if not name or "onset" not in cells:
            continue
        try:
            onset, duration = float(cells["onset"]), float(cells.get("duration", 0))
        except ValueError:
            onset = duration = math.nan
        if not math.isfinite(onset + duration):
            raise UsageError(f"{path}, line {row.line}: onset and duration must be seconds.")
        events.append(Event(onset, duration, name))
    return events
