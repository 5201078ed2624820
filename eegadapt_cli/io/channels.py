"""What a file and its BIDS sidecars say about its channels."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from mne.io import BaseRaw

from eegadapt_cli.errors import UsageError
from eegadapt_cli.montage.positions import table_points
from eegadapt_cli.tables import read_table

_NOSE_FIRST = ("CTF", "EEGLAB", "EEGLAB-HJ", "4DBti", "KitYokogawa")  # x to the nose, y to the left


def channel_status(raw: BaseRaw, sidecars: Mapping[str, Path]) -> tuple[list[str], set[str]]:
    """Return the type of each channel, and the labels that are marked bad."""
    types, bad = raw.get_channel_types(), set(raw.info["bads"])
    if path := sidecars.get("channels.tsv"):
        for row in read_table(path, ["name"], ["type", "status"]):
            if row["status"].lower() == "bad":
                bad.add(row["name"])
            if row["name"] in raw.ch_names and row["type"] not in ("", "n/a"):
                types[raw.ch_names.index(row["name"])] = row["type"].lower().replace("trig", "stim")
    return types, bad


def electrode_points(raw: BaseRaw, sidecars: Mapping[str, Path]) -> dict[str, np.ndarray]:
    """Return the stated position of each label, with x to the right and y to the nose."""
    if not (path := sidecars.get("electrodes.tsv")):
        channels = zip(raw.info["chs"], raw.get_channel_types(), strict=True)
        return {each["ch_name"]: each["loc"][:3] for each, kind in channels if kind == "eeg"}
    points = table_points(path)
    if _coordinate_system(sidecars.get("coordsystem.json")) in _NOSE_FIRST:
        return {label: point[[1, 0, 2]] * [-1, 1, 1] for label, point in points.items()}
    return points


def _coordinate_system(path: Path | None) -> str | None:
    try:
        return json.loads(path.read_bytes()).get("EEGCoordinateSystem") if path else None
    except (ValueError, AttributeError) as error:
        raise UsageError(f"{path} is no valid JSON object. Repair it.") from error
