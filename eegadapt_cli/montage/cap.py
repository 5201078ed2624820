"""The channels of a recording, resolved."""

from eegadapt_cli.identity import Frozen

Position = tuple[float, float, float]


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


class Cap(Frozen):
    """A recording's scalp channels, in the canonical order."""

    channels: tuple[Channel, ...]  # the rows of its windows
    bad: tuple[Channel, ...] = ()  # part of the cap, but marked bad or flat in this recording

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.channels)
