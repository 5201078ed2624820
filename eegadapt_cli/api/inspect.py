"""What eegadapt makes of a recording, before any training."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path
from typing import Any

from eegadapt_cli.adapters import plot as plotting
from eegadapt_cli.adapters.covariance import mean_covariances
from eegadapt_cli.adapters.coverage import by_status, coverage
from eegadapt_cli.adapters.kriging import uncertainty
from eegadapt_cli.adapters.referencing import loose_chains
from eegadapt_cli.adapters.registry import ADAPTERS, Recipe
from eegadapt_cli.adapters.sites import is_located
from eegadapt_cli.adapters.targets import GIVE_POSITIONS, exclusion, obstacle
from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.cache.rows import Computed
from eegadapt_cli.errors import EegadaptError, UsageError
from eegadapt_cli.montage.cap import Cap
from eegadapt_cli.montage.standard import standard_cap
from eegadapt_cli.names import split_list
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.preprocessing.examination import Examination, Resolution
from eegadapt_cli.preprocessing.reading import examine
from eegadapt_cli.preprocessing.streaming import open_windows
from eegadapt_cli.progress import logger
from eegadapt_cli.store.preparing import DEFAULT_RATE
from eegadapt_cli.store.workspace import Location

# Kriging's kernel is fitted on the start of the recording, in the band of scalp EEG.
BAND = (0.5, 45.0)
FITTED_SECONDS = 600


def inspect(
    file: str | os.PathLike[str],
    *,
    model: str | list[str] | None = None,
    montage: str | None = None,
    channels: str | list[str] | None = None,
    unit: str | None = None,
    plot: str | os.PathLike[str] | None = None,
    workspace: Location = None,
) -> dict[str, Any]:
    """Describe a recording, and what each model (by default every pretrained one) would get.

    `plot` is a .png, .pdf or .svg file to draw it in. The workspace is neither read nor written.
    """
    typed = split_list(model)
    models = [name for name in MODELS if MODELS[name].checkpoint]
    if typed and [name.lower() for name in typed] != ["all"]:
        models = list(dict.fromkeys(map(MODELS.resolve, typed)))
    if plot is not None and Path(plot).suffix.lower() not in plotting.SUFFIXES:
        raise UsageError(f"--plot takes a file that ends in {', '.join(plotting.SUFFIXES)}.")
    path = Path(file).expanduser()
    options: dict[str, Any] = {
        "montage": montage,
        "channels": split_list(channels) or None,
        "unit": unit,
    }
    found = examine(path, **options)
    cap, notes = found.cap, list(found.notes)
    target = standard_cap(dict.fromkeys(e for name in models for e in MODELS[name].electrodes))
    reaches, errors = coverage(cap, target), {}
    placed = all(map(is_located, cap.channels))
    if loose := loose_chains(cap):
        notes.append(loose)
    if placed and not found.problems:
        try:
            errors = _expected_errors(path, found, target, options)
        except EegadaptError as error:
            notes.append(f"Kriging's expected error is left out. {error}")
    if plot is not None:
        if not placed:
            raise EegadaptError(f"{found.name} lacks the positions to draw. {GIVE_POSITIONS}")
        owner = MODELS[models[0]].title if len(models) == 1 else "the models"
        heading = f"The {len(target.channels)} electrodes of {owner}"
        plotting.draw(Path(plot).expanduser(), found.name, cap, target, heading, reaches, errors)
    return {
        "file": found.name,
        "sfreq": found.sfreq,
        "duration": found.duration,
        "amplitude_uv": _microvolts(found.amplitude),
        "positions": found.positions,
        "channels": list(cap.names),
        "labels": [_label_row(label) for label in found.labels],
        "events": found.events,
        "unusable": found.unusable,
        "models": [_model_row(name, cap) for name in models],
        "targets": [asdict(each) | {"error_uv": errors.get(each.name)} for each in reaches],
        "problems": list(found.problems),
        "notes": notes,
    }


def _microvolts(volts: float | None) -> float | None:
    return None if volts is None else float(f"{volts * 1e6:.4g}")


def _label_row(label: Resolution) -> dict[str, Any]:
    channel = label.channel
    return {
        "label": label.label,
        "channel": channel.name if channel else None,
        "used": label.reason is None,
        "reason": label.reason,
        "bipolar": bool(channel and channel.pair),
        "position": list(channel.position) if channel and channel.position else None,
        "amplitude_uv": _microvolts(label.amplitude),
    }


def _model_row(name: str, cap: Cap) -> dict[str, Any]:
    backbone = MODELS[name]
    works = [a for a in ADAPTERS if not obstacle(Recipe.parse(a), backbone, [cap])]
    dropped = {c.name: why for c in cap.whole().channels if (why := exclusion(c, backbone))}
    native = "native" in works
    return {
        "model": name,
        "sfreq": backbone.sfreq,
        "electrodes": list(backbone.electrodes),
        **by_status(coverage(cap, standard_cap(backbone.electrodes))),
        "adapters": works,
        "native": len(cap.whole().channels) - len(dropped) if native else None,
        "native_leaves_out": dropped if native else {},
    }


def _expected_errors(
    path: Path, found: Examination, target: Cap, options: dict[str, Any]
) -> dict[str, float]:
    """Return kriging's expected error in microvolts, by target."""
    preprocessing = Preprocessing(window=1, band=(BAND[0], min(BAND[1], 0.4 * found.sfreq)))
    with _without_notices():
        stream = open_windows(path, preprocessing, DEFAULT_RATE, **options)
    seconds = (window[None] for block in stream.data.blocks() for window in block)
    start = Computed(stream.data.shape, lambda: islice(seconds, FITTED_SECONDS))
    (seen,) = mean_covariances([replace(stream, data=start)])
    errors = uncertainty(seen, target)
    if errors is None:
        raise EegadaptError("It takes two electrodes whose signals differ.")
    return dict(zip(target.names, (errors * 1e6).round(2).tolist(), strict=True))


@contextmanager
def _without_notices() -> Iterator[None]:
    """Keep the stream from repeating what the report already says was left out."""
    disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = disabled
