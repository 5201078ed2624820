"""Format 1, read as format 2. No other module knows the old format.

Records are converted as they are read, and the files stay as they are. So a kill loses nothing,
and a workspace that is read-only, or shared with an older eegadapt, opens too.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

Fields = dict[str, Any]  # a record as JSON gives it

# What format 1 meant by None. These never change, whatever today's defaults become.
_INPUTS = {
    "bendr": (256, "bendr"),
    "neurogpt": (250, "zscore"),
    "neurogpt-encoder": (250, "zscore"),
    "eegpt": (256, "zscore"),
    "luna": (256, "zscore"),
    "cbramod": (200, "microvolts"),
    "labram": (200, "microvolts"),
    "reve": (200, "zscore"),
    "eegnet": (128, "zscore"),
    "tangent": (200, "tangent"),
}
_RATES = {"probe": 5e-4, "sft": 1e-5, "lp-ft": 1e-5, "lora": 5e-4, "dora": 5e-4, "scratch": 1e-3}
_CODE = (("adapters", "1"), ("backbones", "1"), ("training", "1"))


def dataset(fields: Fields) -> Fields:
    """Return a dataset's record with classes by name, and without the default split."""
    if fields["format"] != 1:
        return fields
    classes, recordings = fields["classes"], []
    for old in fields["recordings"]:
        kept = ("name", "source", "sha256", "cap", "onsets", "key", "stamp", "sketch")
        targets = [classes[label] for label in old["labels"]]
        recordings.append({name: old[name] for name in kept} | {"targets": targets})
    return fields | {"format": 2, "recordings": recordings}


def run(fields: Fields, folder: Path) -> Fields:
    """Return a run's record with its defaults resolved. Its `format` stays that of its files."""
    if fields["format"] != 1:
        return fields
    spec = dict(fields["spec"])
    sfreq, scaling = _INPUTS.get(spec["model"]) or _plug_in_input(folder)
    weights, revision = spec["weights"], spec.pop("revision")
    source = {"kind": weights, "revision": revision}
    if weights not in ("hub", "random", "none"):
        source = {"kind": "file", "file": weights}
    spec |= {
        "sfreq": spec["sfreq"] or sfreq,
        "scaling": spec["scaling"] or scaling,
        "lr": spec["lr"] or _RATES.get(spec["regime"]),
        "weights": source,
        "search": [_candidates(part) for part in (spec["search"] or "").split()],
        "code": _CODE,
    }
    return fields | {"spec": spec}


def _plug_in_input(folder: Path) -> tuple[float, str]:
    with suppress(FileNotFoundError, ValueError, KeyError):
        model = json.loads((folder / "model.json").read_bytes())
        return model["sfreq"], model["scaling"]
    return 200, "unknown"  # a run that never finished


def _candidates(text: str) -> tuple[str, list[str | float]]:
    name, _, values = text.partition("=")
    return name, [float(value) if name == "lr" else value for value in values.split("|")]
