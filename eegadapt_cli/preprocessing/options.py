"""The options of `prepare`, from the text that a user types."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence

from eegadapt_cli.errors import UsageError
from eegadapt_cli.io.limits import LOWEST_EDGE, WINDOWS
from eegadapt_cli.io.units import unit_name
from eegadapt_cli.names import split_list
from eegadapt_cli.preprocessing.config import DEFAULT_BAND, Preprocessing, Reject

Events = str | Iterable[str] | Mapping[str, str]
Frequencies = str | float | Sequence[float | None]


def check_name(name: str) -> None:
    """Refuse a dataset name that could not be a folder's, or an item of a comma list."""
    if not re.fullmatch(r"[^\W_][\w.-]{0,63}", name) or name.casefold() == "all":
        raise UsageError(
            f"'{name}' cannot name a dataset. Use up to 64 letters, digits, dots, dashes and "
            "underscores, starting with a letter or digit, and not `all`."
        )


def event_classes(events: Events) -> dict[str, str]:
    """Read `T1=left,T2=right`. An event without `=` is a class of its own name."""
    if isinstance(events, Mapping):
        return {str(name): str(label) for name, label in events.items()}
    classes: dict[str, str] = {}
    for item in split_list(events):
        name, equals, label = (part.strip() for part in item.partition("="))
        label = label if equals else name
        if not name or not label or classes.setdefault(name, label) != label:
            raise UsageError(
                f"Cannot use '{item}'. Name each event once: --events T1=left,T2=right"
            )
    return classes


def _frequencies(option: str, value: Frequencies) -> list[float | None]:
    items = re.split(r"[,:-]", value) if isinstance(value, str) else value
    try:
        numbers = [
            None if str(item).strip().casefold() in ("", "none") else float(str(item))
            for item in ([items] if isinstance(items, int | float) else items)
        ]
    except ValueError:
        numbers = [math.nan]
    if not all(0 <= number < math.inf for number in numbers if number is not None):
        raise UsageError(f"{option} takes frequencies in Hz, not '{value}'.")
    return [number or None for number in numbers]


def _band(value: Frequencies) -> tuple[float | None, float | None]:
    edges = _frequencies("--band", value)
    if len(edges) == 2:
        low, high = edges
        if LOWEST_EDGE <= (low or LOWEST_EDGE) < (high or math.inf) and (low or 0) < 100:
            return low, high
    raise UsageError(
        f"Cannot use --band {value}. Give LOW,HIGH in Hz, such as 0.5,45 or 1,none, with LOW from "
        f"{LOWEST_EDGE} to under 100, and under HIGH."
    )


def reject_of(value: str | float) -> Reject | None:
    """Read `--reject`: microvolts, `auto`, or `none`, which gives None."""
    text = str(value).strip().casefold()
    if text == "none":
        return None
    if text == "auto":
        return "auto"
    try:
        microvolts = float(re.sub(r"\s*[uμ]v$", "", text))
    except ValueError:
        microvolts = math.nan
    if not 1 <= microvolts < math.inf:
        raise UsageError(
            f"Cannot use --reject {value}. Give a peak-to-peak amplitude of 1 or more in "
            "microvolts, such as 500, or auto, or none."
        )
    return microvolts


def preprocessing_of(
    window: float,
    band: Frequencies | None,
    notch: Frequencies | None,
    montage: str | os.PathLike[str] | None,
    channels: str | Iterable[str] | None,
    unit: str | None,
    reject: str | float = "none",
) -> Preprocessing:
    """Check the options, and read the montage."""
    if not WINDOWS[0] <= window <= WINDOWS[1]:
        raise UsageError(f"--window takes {WINDOWS[0]} to {WINDOWS[1]} seconds, not {window:g}.")
    lines = sorted(set(filter(None, _frequencies("--notch", notch or ()))))
    if len(lines) > 16 or any(line < 1 for line in lines):
        raise UsageError("--notch takes up to 16 frequencies of 1 Hz or more.")
    positions = None
    if montage:
        from eegadapt_cli.montage.positions import load_montage

        positions = load_montage(montage)
    return Preprocessing(
        window=window,
        band=_band(DEFAULT_BAND if band is None else band),
        notch=tuple(lines),
        montage=positions,
        channels=tuple(sorted(set(split_list(channels)))) or None,
        unit=unit_name(unit) if unit else None,
        reject=reject_of(reject),
    )
