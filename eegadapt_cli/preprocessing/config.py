"""How recordings become windows."""

from eegadapt_cli.identity import Frozen
from eegadapt_cli.montage.cap import Montage

DEFAULT_BAND = (0.1, None)


class Preprocessing(Frozen):
    """How recordings become windows. Every run stores this, so its fields only ever grow."""

    window: float  # seconds
    band: tuple[float | None, float | None] = DEFAULT_BAND  # Hz; None leaves that side open
    notch: tuple[float, ...] = ()  # Hz
    montage: Montage | None = None
    channels: tuple[str, ...] | None = None
    unit: str | None = None
