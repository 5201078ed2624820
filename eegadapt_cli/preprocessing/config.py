"""How recordings become windows."""

from eegadapt_cli.identity import Frozen
from eegadapt_cli.montage.cap import Montage


class Preprocessing(Frozen):
    """How recordings become windows. Every run stores this, so its fields only ever grow."""

    window: float  # seconds
    band: tuple[float | None, float | None] = (0.1, None)  # Hz; None leaves that side open
    notch: tuple[float, ...] = ()  # Hz
    montage: Montage | None = None
    channels: tuple[str, ...] | None = None
    unit: str | None = None
