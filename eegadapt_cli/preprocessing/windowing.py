"""Where a recording's windows are, and which have to be dropped."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from eegadapt_cli.errors import EegadaptError, listed
from eegadapt_cli.io.opening import Event, Opened
from eegadapt_cli.io.source import Source, Span
from eegadapt_cli.preprocessing.reading import Signal

OUTSIDE = "being too near the end of the file"


class Placed(NamedTuple):
    onsets: list[float]
    tags: list[str]  # the label of each window's span
    dropped: dict[str, int]  # by reason


def whole(signal: Signal, window: float) -> list[Span]:
    """Return the spans that tile a recording, or give one window of each epoch."""
    if not signal.epoch:
        return [Span(onset=0, duration=signal.duration, label="")]
    starts = range(0, signal.n_times, signal.epoch)
    return [Span(onset=start / signal.sfreq, label="") for start in starts]


def event_spans(opened: Opened, source: Source, window: float) -> tuple[list[Span], Counter[str]]:
    """Return the spans of the wanted events, labelled as they were asked for; count the others."""
    events = opened.events
    names = _wanted(events, source.events)
    if len(set(names.values())) < len(source.events or "?"):
        # Annotations come first; a trigger channel gives only what they lack.
        triggers = opened.triggers()
        more = _wanted(triggers, source.events)
        more = {code: name for code, name in more.items() if name not in names.values()}
        events = events + [event for event in triggers if event.name in more or not names]
        names |= more
    spans = [
        Span(
            onset=event.onset,
            duration=event.duration if source.tile_events and event.duration > window else None,
            label=names[event.name],
        )
        for event in events
        if event.name in names
    ]
    return spans, Counter(event.name for event in events if event.name not in names)


def _wanted(events: list[Event], asked: Iterable[str] | None) -> dict[str, str]:
    """Map the events' names to those asked for. `S1` finds BrainVision's `Stimulus/S  1`."""
    present = {event.name for event in events}
    if asked is None:
        return {name: name for name in present}
    wanted: dict[str, str] = {}
    for typed in asked:
        plain = _plain(typed)
        near = [name for name in present if plain in (_plain(name), _plain(name.split("/")[-1]))]
        near = [name for name in near if name not in asked]
        if typed not in present and len(near) > 1:
            raise EegadaptError(
                f"The event '{typed}' could be {listed(sorted(near))}. Spell it out in --events."
            )
        wanted |= dict.fromkeys([typed] if typed in present else near, typed)
    return wanted


def _plain(name: str) -> str:
    return re.sub(r"\s", "", name).casefold()


def place_windows(signal: Signal, spans: Iterable[Span], window: float) -> Placed:
    """Return the windows of the spans that lie in unbroken signal, in order of time."""
    if signal.epoch and round(window * signal.sfreq) > signal.epoch:
        raise EegadaptError(
            f"The epochs last {signal.epoch / signal.sfreq:g} s, but a window is {window:g} s."
        )
    dropped: Counter[str] = Counter()
    starts: dict[float, set[str]] = {}
    for span in spans:
        count = 1
        if span.duration is not None:
            count = max(0, int((span.duration + 0.5 / signal.sfreq) / window))
        within = min(count, max(0, int((signal.duration - span.onset) / window) + 1))
        dropped[OUTSIDE] += count - within
        for index in range(within):
            tags = starts.setdefault(round(span.onset + index * window, 7), set())
            dropped["repeating an event"] += span.label in tags
            tags.add(span.label)
    dropped["having two labels at one onset"] = sum(len(t) for t in starts.values() if len(t) > 1)
    onsets = np.array(sorted(onset for onset, tags in starts.items() if len(tags) == 1))
    first = np.round(onsets * signal.sfreq)
    last = first + round(window * signal.sfreq)
    # Rounding both may overshoot by a sample.
    last = np.minimum(last, np.round((onsets + window) * signal.sfreq))
    keep = (first >= 0) & (last <= signal.n_times)
    dropped[OUTSIDE] += int((~keep).sum())
    for reason, intervals in signal.unusable.items():
        hit = np.searchsorted(intervals[:, 0], last) > np.searchsorted(
            intervals[:, 1], first, "right"
        )
        dropped[reason] = int((keep & hit).sum())
        keep &= ~hit
    kept = onsets[keep].tolist()
    return Placed(kept, [min(starts[onset]) for onset in kept], dict(+dropped))
