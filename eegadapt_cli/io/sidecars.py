"""The BIDS files beside a recording."""

import re
from pathlib import Path

_KINDS = ("channels.tsv", "events.tsv", "electrodes.tsv", "coordsystem.json")


def entities(name: str) -> dict[str, str]:
    """Return the keys and values of a BIDS file name."""
    return dict(re.findall(r"(?:^|_)([a-z]+)-([^_.]+)", name))


def sidecars(path: Path) -> dict[str, Path]:
    """Return the sidecars that apply to a recording, by kind. The nearest of each kind wins."""
    if not re.fullmatch(r"sub-.+_eeg\..+", path.name):
        return {}
    own = entities(path.name).items()
    levels = 1
    if path.parent.name == "eeg":  # up to the top folder of the dataset
        levels = 4 if "ses" in dict(own) else 3
    found = {}
    for folder in reversed(path.absolute().parents[:levels]):
        files = [file for file in folder.iterdir() if file.name.endswith(_KINDS)]
        for file in sorted(files, key=lambda file: (len(entities(file.name)), file.name)):
            keys = {key: value for key, value in entities(file.name).items() if key != "space"}
            kind = file.name.rpartition("_")[2]
            if kind in _KINDS and keys.items() <= own and not file.name.startswith("."):
                found[kind] = file
    return dict(sorted(found.items()))
