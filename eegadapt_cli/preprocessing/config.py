"""How recordings become windows."""

from typing import Literal

from eegadapt_cli.identity import Frozen
from eegadapt_cli.montage.cap import Montage

DEFAULT_BAND = (0.1, None)

Reject = float | Literal["auto"]  # the microvolts above which a window is an artifact


class Preprocessing(Frozen):
    """How recordings become windows. Every run stores this, so its fields only ever grow."""

    window: float  # seconds
    band: tuple[float | None, float | None] = DEFAULT_BAND  # Hz; None leaves that side open
    notch: tuple[float, ...] = ()  # Hz
    montage: Montage | None = None
    channels: tuple[str, ...] | None = None
    unit: str | None = None
    reject: Reject | None = None  # None: no screening for bad channels, artifacts or noise
    # A finding, and no part of a key: many of the recordings look like noise. None: not known.
    noise_like: bool | None = None
