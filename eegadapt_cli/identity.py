"""Frozen records, and the hashes that identify them and files."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """An immutable record that refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def digest(*parts: Any) -> str:
    """Hash JSON-like values, records and arrays by their content."""
    text = json.dumps(parts, sort_keys=True, default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        # Without defaults, a field added later leaves the hashes of stored records as they are.
        return value.model_dump(mode="json", exclude_defaults=True)
    return [str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()]


def file_digest(path: Path) -> str:
    """Return the SHA-256 of a file."""
    sha = hashlib.sha256()
    with path.open("rb") as file:
        # With the small pieces of `hashlib.file_digest`, a thread mostly waits for Python's lock.
        while piece := file.read(4 << 20):
            sha.update(piece)
    return sha.hexdigest()


def tensor_digest(state: Mapping[str, Any]) -> str:
    """Return the SHA-256 of named CPU tensors."""
    sha = hashlib.sha256()
    for name, tensor in sorted(state.items()):
        sha.update(f"{name}{tuple(tensor.shape)}{tensor.dtype}".encode())
        sha.update(tensor.detach().contiguous().numpy())
    return sha.hexdigest()
