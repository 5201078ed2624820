"""Recognising the recordings that a model was trained on, without holding any of their signal."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np

from eegadapt_cli.io.files import identify
from eegadapt_cli.windows import RecordingWindows

HASH_BYTES = 8
AGREEING = 0.8  # of a sketch's signs, net. Chance reaches that once in 10¹⁵ pairs


@dataclass(frozen=True)
class Familiar:
    """The start of each training file's SHA-256, and the signs of its sketch."""

    hashes: np.ndarray  # (recordings, HASH_BYTES)
    signs: np.ndarray  # (recordings, points of a sketch)

    @classmethod
    def of(cls, hashes: Iterable[str], sketches: Sequence[Sequence[float]]) -> Self:
        return cls(np.array(list(map(_start, hashes))), np.sign(sketches).astype(np.int8))

    def knows(self, source: object, recording: RecordingWindows) -> bool:
        """Tell whether a new recording is one of them, or a copy in another format."""
        if (self.signs @ np.sign(recording.sketch)).max() >= AGREEING * self.signs.shape[1]:
            return True
        if not isinstance(source, str | PathLike):
            return False
        _, sha256 = identify(Path(source).expanduser(), {})
        return bool((self.hashes == _start(sha256)).all(1).any())


def _start(sha256: str) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(sha256)[:HASH_BYTES], np.uint8)
