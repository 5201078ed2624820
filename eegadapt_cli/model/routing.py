"""How a new recording's cap relates to a model's training caps. This does not import torch."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import compress

import numpy as np

from eegadapt_cli.adapters.fitted import FittedAdapter
from eegadapt_cli.adapters.referencing import wiring
from eegadapt_cli.adapters.remapping import check_same_net, nearest
from eegadapt_cli.adapters.sites import is_located, matches, overlap
from eegadapt_cli.adapters.targets import GIVE_POSITIONS
from eegadapt_cli.cache.rows import Computed
from eegadapt_cli.errors import UsageError, listed
from eegadapt_cli.identity import digest
from eegadapt_cli.montage.cap import Cap, Channel
from eegadapt_cli.montage.standard import standard_cap
from eegadapt_cli.windows import RecordingWindows

MOST = 0.75  # with this share of either cap in common, the shared electrodes alone are used


@dataclass(frozen=True)
class Route:
    """The electrodes through which a model reads a recording. Each route has its own head."""

    home: Cap  # the nearest training cap
    cap: Cap  # the part of `home` that is there, or the recording's own cap if it is `foreign`
    foreign: bool = False  # it is first mapped onto `home`

    @property
    def as_trained(self) -> bool:
        return not self.foreign and len(self.cap.channels) == len(self.home.channels)

    @property
    def lost(self) -> list[str]:
        """The training electrodes that are not there."""
        shared = matches(self.cap, self.home)
        return [name for row, name in enumerate(self.home.names) if row not in shared]

    @cached_property
    def key(self) -> str:
        return digest(
            [[_site(c) for c in cap.channels] for cap in (self.home, self.cap)], self.foreign
        )

    def serves(self, other: "Route") -> bool:
        """Tell whether another route is this one, or another digitisation of its foreign cap."""
        alike = self.foreign and other.foreign and overlap(self.cap, other.cap) == 1
        return self.home == other.home and (alike or self.key == other.key)

    def __str__(self) -> str:
        if self.as_trained:
            return "the training cap"
        if self.foreign or len(self.lost) > len(self.cap.channels):
            return f"a cap of {listed(self.cap.names, 12)}"
        return f"the training cap without {listed(self.lost, 12)}"


def _site(channel: Channel) -> object:
    if channel.pair:
        return [_site(end) for end in channel.pair]
    return channel.name if channel.standard else (channel.name, channel.position)


def _on_template(channel: Channel) -> Channel:
    """Put a 10-05 site at its usual place, so that one head serves every digitisation."""
    if channel.pair:
        return channel.model_copy(update={"pair": tuple(map(_on_template, channel.pair))})
    return standard_cap([channel.name]).channels[0] if channel.standard else channel


def find_route(cap: Cap, homes: tuple[Cap, ...], adapter: FittedAdapter) -> Route:
    """Return the route of a recording with this cap."""
    index = nearest(cap, adapter.builder.training_caps)
    home, read = homes[index], frozenset(electrodes_read(homes[index], adapter))
    return _route(cap, adapter.builder.training_caps[index], home, read)


@lru_cache(maxsize=16)
def _route(cap: Cap, whole_home: Cap, home: Cap, read: frozenset[str]) -> Route:
    check_same_net(cap, whole_home)
    shared = {home.channels[row].name for row in matches(cap, home)}
    if shared >= read:
        return Route(home, home)
    located = cap.select(c.name for c in cap.channels if is_located(c))
    few = len(shared) < MOST * min(len(cap.channels), len(home.channels))
    if few and all(map(is_located, home.channels)) and len(wiring(located)[0].channels) > 1:
        return Route(home, Cap(channels=tuple(map(_on_template, located.channels))), foreign=True)
    if not shared:
        raise UsageError(
            f"It has none of the training electrodes, {listed(home.names)}, and they cannot be "
            f"estimated from {listed(cap.names)}. That takes two electrodes or more, and "
            f"positions for both caps. {GIVE_POSITIONS}"
        )
    return Route(home, home.select(shared))


def electrodes_read(home: Cap, adapter: FittedAdapter) -> list[str]:
    """Return the channels of a training cap that reach the model. A dense cap has others too."""
    steps = [matrix for (_, cap), matrix in adapter.stored.items() if cap == home]
    if ("spatial", home) not in adapter.stored:
        return list(home.names)
    weights = np.abs(np.concatenate(steps)).max(0)
    return list(compress(home.names, (weights > 1e-9 * weights.max()).tolist()))


def restricted(recording: RecordingWindows, cap: Cap) -> RecordingWindows:
    """Cut a recording to a cap that has some of its channels, in their order."""
    if len(cap.channels) == len(recording.cap.channels):
        return replace(recording, cap=cap)
    names = set(cap.names)
    rows = [row for row, name in enumerate(recording.cap.names) if name in names]
    return transformed(recording, cap, lambda block: block[:, rows])


def on_route(recording: RecordingWindows, route: Route) -> RecordingWindows:
    """Cut a recording to the channels that its route reads. One that is bad in it stays so."""
    return restricted(recording, _read_on(recording.cap, route))


@lru_cache(maxsize=16)
def _read_on(cap: Cap, route: Route) -> Cap:
    whole = cap.whole()
    names = {whole.channels[row].name for row in matches(whole, route.cap).values()}
    read = cap.select(names)
    if route.foreign:
        return Cap(channels=read.channels, bad=tuple(c for c in cap.bad if c.name in names))
    # Those that the route lacks count as bad, so an adapter knows that they belong to the cap.
    there, known = set(read.names), {channel.name: channel for channel in cap.bad}
    absent = (c for c in route.home.whole().channels if c.name not in there)
    return Cap(channels=read.channels, bad=tuple(known.get(c.name, c) for c in absent))


def with_shared_faults(
    recordings: Sequence[RecordingWindows], calibration: Sequence[RecordingWindows]
) -> tuple[list[RecordingWindows], list[RecordingWindows]]:
    """Make a channel that is bad in one recording bad in all that share its re-centering."""
    faults: dict[str | None, set[str]] = {}
    for each in recordings:
        faults.setdefault(each.subject, set()).update(channel.name for channel in each.cap.bad)
    everyone: set[str] = set()
    if calibration:
        everyone = {c.name for each in (*recordings, *calibration) for c in each.cap.bad}
    return (
        [without(each, faults[each.subject] | everyone) for each in recordings],
        [without(each, everyone) for each in calibration],
    )


def without(recording: RecordingWindows, names: Collection[str]) -> RecordingWindows:
    """Return a recording in which these channels are bad too."""
    cap = recording.cap.with_bad(names)
    if not cap.channels:
        raise UsageError(
            f"{recording.name} has no usable channel but {listed(recording.cap.names)}."
        )
    return restricted(recording, cap)


def moved(
    recording: RecordingWindows, home: Cap, move: Callable[[np.ndarray], np.ndarray]
) -> RecordingWindows:
    """Return a recording that `move` takes onto a training cap.

    It gets another subject, as no matrix that was fitted to that person on `home` holds for it.
    """
    return replace(transformed(recording, home, move), subject=f"{recording.subject}, moved")


def transformed(
    recording: RecordingWindows, cap: Cap, change: Callable[[np.ndarray], np.ndarray]
) -> RecordingWindows:
    """Return a recording on `cap`, with each block of windows changed as it is read."""
    shape = (recording.data.shape[0], len(cap.channels), recording.data.shape[-1])
    data = Computed(shape, lambda: map(change, recording.data.blocks()))
    return replace(recording, cap=cap, data=data)
