"""What reading one recording showed, and the notes that sum this up for many."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from eegadapt_cli.errors import listed
from eegadapt_cli.identity import Frozen
from eegadapt_cli.montage.cap import Cap


class Findings(Frozen):
    """Kept with a recording's windows, so that a repeat need not open it."""

    cap: Cap
    duration: float
    onsets: tuple[float, ...]
    tags: tuple[str, ...] = ()  # the event or span of each window
    dropped: dict[str, int]  # windows, by reason
    used_events: tuple[str, ...] = ()
    unused_events: dict[str, int] = {}  # noqa: RUF012
    left_out: dict[str, str]  # channel labels, with the reason
    layout: str = ""
    sketch: tuple[float, ...] = ()  # nearly equal for copies of a recording
    notes: tuple[str, ...] = ()


def summarise(found: Mapping[str, Findings]) -> list[str]:
    """Say what was left out of these recordings, which are given by name."""

    def where(names: list[str]) -> str:
        everywhere = len(names) == len(found) > 1
        return "every recording" if everywhere else listed(names, 4)

    channels, remarks, affected = defaultdict(list), defaultdict(list), defaultdict(list)
    dropped: Counter[str] = Counter()
    events: Counter[str] = Counter()
    for name, findings in found.items():
        for label, reason in findings.left_out.items():
            channels[label, reason].append(name)
        for note in findings.notes:
            remarks[note].append(name)
        for reason in findings.dropped:
            affected[reason].append(name)
        dropped.update(findings.dropped)
        events.update(findings.unused_events)
    groups: defaultdict[str, defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for (label, reason), names in channels.items():
        groups[where(names)][reason].append(label)
    notes = [
        f"Channels left out of {place}: "
        + "; ".join(f"{listed(labels, 24)} ({reason})" for reason, labels in reasons.items())
        + "."
        for place, reasons in groups.items()
    ]
    notes += [
        f"Dropped {count} window{'s' * (count > 1)} for {reason}, in {where(affected[reason])}."
        for reason, count in dropped.items()
    ]
    if events:
        counts = (f"{name} ({count})" for name, count in sorted(events.items()))
        notes.append(f"Events not used: {listed(counts, 12)}.")
    return notes + [f"{note}, in {where(names)}." for note, names in remarks.items()]
