"""What eegadapt makes of one recording."""

from eegadapt_cli.identity import Frozen
from eegadapt_cli.montage.cap import Cap, Channel


class Resolution(Frozen):
    """What became of one label of the file."""

    label: str
    channel: Channel | None = None  # None if it is no part of the cap
    reason: str | None = None  # why it is not used; a bad channel has a channel and a reason
    amplitude: float | None = None  # volts, where measured


class Examination(Frozen):
    """The result of `datasets.reading.examine`. It holds no patient field."""

    name: str
    sfreq: float
    duration: float  # seconds
    labels: tuple[Resolution, ...]  # in the file's order
    cap: Cap
    positions: str  # where they come from: a montage's name, "file", "template" or "none"
    amplitude: float  # volts: the median channel's typical standard deviation within a second
    events: dict[str, int]  # how often each occurs
    unusable: dict[str, float]  # seconds, by reason
    problems: tuple[str, ...] = ()  # what would stop `prepare`, such as a wrong unit
    notes: tuple[str, ...] = ()
