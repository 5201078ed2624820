"""The channels of a recording, resolved."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache
from operator import attrgetter

from eegadapt_cli.identity import Frozen
from eegadapt_cli.names import natural

Position = tuple[float, float, float]

# The rows of the 10-05 system from front to back, 9 degrees apart.
_ROW_NAMES = (
    "Fp AFp AF AFF F FFC,FFT FC,FT FCC,FTT C,T,A CCP,TTP CP,TP,M CPP,TPP P PPO PO POO O OI I"
)
_ROWS = {name: row for row, names in enumerate(_ROW_NAMES.split()) for name in names.split(",")}
_SITE = attrgetter("name", "position")


class Channel(Frozen):
    """One signal: an electrode against a common reference, or a bipolar pair of electrodes.

    `name` is the 10-05 spelling (`Fp1`, `T7`, `Fp1-F7`) where the label resolves to one, else the
    cleaned label. `position` is in metres in MNE's head axes (x right, y nose, z up), measured from
    the centre of the fitted sphere; it is None where unknown, and for a pair.
    """

    name: str
    position: Position | None = None
    standard: bool = False  # a 10-05 site, which BioSemi's `C3` is not
    pair: "tuple[Channel, Channel] | None" = None  # the signal is the first minus the second

    # Caps are looked up many times in each prediction, and pydantic's methods are ten times slower.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Channel) and self.__dict__ == other.__dict__

    def __hash__(self) -> int:
        return hash(_SITE(self))


class Cap(Frozen):
    """A recording's scalp channels, in the canonical order."""

    channels: tuple[Channel, ...]  # the rows of its windows
    bad: tuple[Channel, ...] = ()  # part of the cap, but marked bad or flat in this recording

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Cap) and self.__dict__ == other.__dict__

    def __hash__(self) -> int:
        return hash(tuple(map(_SITE, self.channels)))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(attrgetter("name"), self.channels))

    def whole(self) -> "Cap":
        """Return the cap as it would be with no bad channel."""
        if not self.bad:
            return self
        return Cap(channels=tuple(sorted(self.channels + self.bad, key=canonical)))

    def with_bad(self, names: Iterable[str]) -> "Cap":
        """Return the cap with these channels bad as well."""
        bad = set(names)
        return Cap(
            channels=tuple(channel for channel in self.channels if channel.name not in bad),
            bad=self.bad + tuple(channel for channel in self.channels if channel.name in bad),
        )

    def select(self, names: Iterable[str]) -> "Cap":
        """Return a smaller cap, of the channels with exactly these names, in this cap's order."""
        wanted = set(names)
        return Cap(channels=tuple(channel for channel in self.channels if channel.name in wanted))


class Montage(Frozen):
    """Positions by label, already in the frame of `Channel.position`."""

    name: str  # for messages
    positions: dict[str, Position]
    layouts: tuple[str, ...] = ()  # `resolve.layout` of the recordings that it was given for


@lru_cache(maxsize=1024)
def canonical(channel: Channel) -> tuple:
    """Sort key: front to back, then left to right; by name and number where there is no site."""
    if channel.pair:
        return (*canonical(channel.pair[0]), *canonical(channel.pair[1]))
    row, side = math.inf, 0.0
    site = re.fullmatch(r"(\D+)(z|\d+)(h?)", channel.name)
    if channel.standard and site:
        # By name, so that measured positions do not reorder a standard cap.
        number = 0 if site[2] == "z" else int(site[2])
        if site[2] != "z" and site[1] in ("A", "M"):  # ears and mastoids lie outermost
            number += 10
        steps = (number + 1) // 2 - (0.5 if site[3] else 0)
        row, side = _ROWS[site[1]], -steps if number % 2 else steps
    elif channel.position:
        x, y, z = channel.position
        from_nose = math.degrees(math.atan2(math.hypot(x, z), y))
        row, side = 2 * round(from_nose / 18 - 1), round(math.degrees(math.atan2(x, z)) / 22.5, 2)
    return row, side, natural(channel.name.casefold())
