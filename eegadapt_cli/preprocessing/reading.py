"""A recording as usable signal: which channels, which stretches of time, and in volts."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
from mne.io import BaseRaw

from eegadapt_cli.errors import EegadaptError, listed
from eegadapt_cli.io import formats, units
from eegadapt_cli.io.limits import MAX_CHANNELS, RATES
from eegadapt_cli.io.opening import Opened, open_recording
from eegadapt_cli.montage.cap import Cap, Channel, Montage, Position, canonical
from eegadapt_cli.montage.positions import Misplaced, load_montage, place
from eegadapt_cli.montage.resolve import resolve_labels, site_labels
from eegadapt_cli.names import split_list
from eegadapt_cli.preprocessing.examination import Examination, Resolution
from eegadapt_cli.preprocessing.quality import (
    PIECE_VALUES,
    Read,
    length,
    merged,
    scan,
    unusable_channels,
)


@dataclass(frozen=True)
class Signal:
    """`read(start, stop)` gives float32 samples of the cap's channels; times `scale` is volts."""

    sfreq: float
    n_times: int
    cap: Cap
    read: Read
    scale: np.ndarray
    unusable: dict[str, np.ndarray]  # intervals of samples, by reason
    epoch: int | None
    labels: tuple[Resolution, ...]
    positions: str
    problem: str | None
    notes: tuple[str, ...]

    @property
    def duration(self) -> float:
        return self.n_times / self.sfreq

    @property
    def left_out(self) -> dict[str, str]:
        """The labels that are not used, with the reason."""
        return {label.label: label.reason for label in self.labels if label.reason}

    def stretches(self) -> np.ndarray:
        """Return the intervals of unbroken signal."""
        edges = [0, *merged(self.unusable.values()).ravel(), self.n_times]
        between = np.array(edges).reshape(-1, 2)
        return between[between[:, 1] > between[:, 0]]


@contextmanager
def about(name: object) -> Iterator[None]:
    """Make the errors of a block name the recording."""
    try:
        yield
    except EegadaptError as error:
        if str(name) in str(error):
            raise
        raise type(error)(f"{name}: {error}") from error


def read_signal(
    opened: Opened,
    montage: Montage | None,
    channels: Sequence[str] | None,
    unit: str | None,
    fallback_unit: str | None = None,
    hold: int = 0,
) -> Signal:
    """Resolve a recording's channels and check its samples. A wrong unit is its `problem`.

    A signal of up to `hold` bytes is read once and held.
    """
    labels = opened.raw.ch_names
    positions, origin, notes = _positions(opened, montage)
    resolved = list(
        zip(labels, resolve_labels(labels, opened.types, positions, channels), strict=True)
    )
    reasons = {label: why for label, why in resolved if isinstance(why, str)}
    scalp = {label: channel for label, channel in resolved if isinstance(channel, Channel)}
    order = sorted(scalp, key=lambda label: canonical(scalp[label]))
    reasons |= dict.fromkeys(opened.bad & set(order), "marked bad")
    rows = _usable_rows(order, reasons)

    raw = formats.at_own_rate(opened.raw, opened.path, order)
    sfreq, n_times = float(raw.info["sfreq"]), int(raw.n_times)
    if not RATES[0] <= sfreq <= RATES[1] or n_times < 2:
        raise EegadaptError(
            f"It has {n_times} samples at {sfreq:g} Hz. "
            f"A recording needs samples, at {RATES[0]} to {RATES[1]:,} Hz."
        )
    picks = [raw.ch_names.index(label) for label in order]
    read = _reader(opened.path or opened.name, raw, picks, hold)
    quality = scan(read, len(order), n_times, sfreq)
    applied, declared = (
        formats.gains(raw) if opened.path else (np.ones(len(labels)), [""] * len(labels))
    )
    gains = units.declared_gains(applied, declared)[picks]
    corrections = gains / applied[picks]
    quality = replace(quality, amplitude=quality.amplitude * corrections)
    reasons |= {order[row]: why for row, why in unusable_channels(quality, rows, n_times).items()}
    rows = _usable_rows(order, reasons)

    scale, problem = np.ones(len(order)), None
    try:
        scale[rows] = units.to_volts(quality.amplitude[rows], gains[rows], unit, fallback_unit)
    except units.WrongUnit as error:
        problem = str(error)
    if unit in (None, "auto") and not np.allclose(scale, 1):
        notes.append(f"Multiplied by {np.median(scale[rows]):g} to get volts")
    amplitudes = dict(zip(order, (quality.amplitude * scale).tolist(), strict=True))
    cap = Cap(
        channels=tuple(scalp[order[row]] for row in rows),
        bad=tuple(scalp[label] for label in order if label in reasons),
    )
    if unplaced := [item.name for item in cap.channels if not (item.position or item.pair)]:
        origin = "none" if len(unplaced) == len(rows) else origin
        notes.append(
            f"No position for {listed(unplaced, 3)}, so adapters that interpolate do not work "
            "until --montage gives all of them"
        )
    return Signal(
        sfreq=sfreq,
        n_times=n_times,
        cap=cap,
        read=(lambda start, stop: read(start, stop)[rows]) if cap.bad else read,
        scale=(scale * corrections)[rows],
        unusable={
            "NaN or infinite samples": merged(quality.missing[row] for row in rows),
            "flat signal": merged(quality.flat[row] for row in rows),
            "a marked gap": _gaps(opened, {order[row] for row in rows}, sfreq, n_times),
        },
        epoch=opened.epoch,
        labels=tuple(
            Resolution(
                label=label,
                channel=scalp.get(label),
                reason=reasons.get(label),
                amplitude=amplitudes.get(label),
            )
            for label in labels
        ),
        positions=origin,
        problem=problem,
        notes=tuple(notes),
    )


def _positions(
    opened: Opened, montage: Montage | None
) -> tuple[dict[str, Position], str, list[str]]:
    """Return positions by label, where they come from, and notes on those that are not used."""
    labels, notes = opened.raw.ch_names, []
    if montage:
        parsed = site_labels(labels, montage.positions)
        if any((label.site or label.key) in montage.positions for label in parsed):
            return montage.positions, montage.name, []
        notes.append(f"The montage {montage.name} names none of the channels, and is not used")
    try:
        points = place(opened.points, "the recording")
    except Misplaced as error:
        return {}, "template", [*notes, f"{error} Template positions are used instead"]
    if montage and not points and not any(label.site for label in parsed):
        raise EegadaptError(
            f"The montage {montage.name} has {listed(montage.positions, 4)}, but none of the "
            f"labels {listed(labels, 4)}. Give --montage a file with the recording's labels."
        )
    return points, "file" if points else "template", notes


def _usable_rows(order: list[str], reasons: dict[str, str]) -> list[int]:
    rows = [row for row, label in enumerate(order) if label not in reasons]
    if not rows:
        raise EegadaptError(
            "It has no usable EEG channel: "
            f"{listed(f'{label} ({why})' for label, why in reasons.items())}. "
            "If some are scalp EEG under other names, give --channels or --montage."
        )
    if len(rows) > MAX_CHANNELS:
        raise EegadaptError(
            f"It has {len(rows)} EEG channels, over the limit of {MAX_CHANNELS}. "
            "Choose some with --channels."
        )
    return rows


def _reader(name: object, raw: BaseRaw, picks: list[int], hold: int) -> Read:
    def read(start: int, stop: int) -> np.ndarray:
        data = np.empty((len(picks), stop - start), np.float32)
        piece = PIECE_VALUES // len(picks)
        try:
            for at in range(0, stop - start, piece):
                values = raw.get_data(picks, start + at, min(start + at + piece, stop))
                with np.errstate(over="ignore"):
                    data[:, at : at + piece] = values
        except MemoryError:
            raise
        except Exception as error:
            raise formats.unreadable(name, error) from error
        return data

    if 4 * len(picks) * raw.n_times > hold:
        return read
    whole = read(0, raw.n_times)
    return lambda start, stop: whole[:, start:stop]


def _gaps(opened: Opened, used: set[str], sfreq: float, n_times: int) -> np.ndarray:
    times = [
        (gap.onset, gap.onset + max(gap.duration, 0))
        for gap in opened.gaps
        if not gap.channels or used & set(gap.channels)
    ]
    marked = np.round(np.reshape(times, (-1, 2)) * sfreq).clip(0, n_times).astype(np.int64)
    seams = np.arange(0, n_times, opened.epoch or n_times)
    return merged([marked, np.column_stack([seams, seams])])


def examine(
    path: str | os.PathLike[str] | BaseRaw,
    *,
    montage: str | os.PathLike[str] | None = None,
    channels: str | Iterable[str] | None = None,
    unit: str | None = None,
) -> Examination:
    """Say what `prepare` would make of a recording. The options are as a user types them."""
    positions = load_montage(montage) if montage else None
    unit = units.unit_name(unit) if unit else None
    opened = open_recording(path)
    with about(opened.name):
        signal = read_signal(opened, positions, split_list(channels) or None, unit)
    used = [label.amplitude or 0.0 for label in signal.labels if label.reason is None]
    seconds = {why: length(spans) / signal.sfreq for why, spans in signal.unusable.items()}
    return Examination(
        name=opened.name,
        sfreq=signal.sfreq,
        duration=signal.duration,
        labels=signal.labels,
        cap=signal.cap,
        positions=signal.positions,
        amplitude=float(np.median(used)),
        events=dict(sorted(Counter(e.name for e in opened.events or opened.triggers()).items())),
        unusable={why: time for why, time in seconds.items() if time},
        problems=(signal.problem,) if signal.problem else (),
        notes=tuple(f"{note}." for note in signal.notes),
    )
