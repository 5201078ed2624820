"""The state of an unfinished run at the end of an epoch."""

import time
import zipfile
from pathlib import Path
from typing import TypedDict

import torch

from eegadapt_cli.atomic import new_file
from eegadapt_cli.progress import notice

DISK_BYTES_PER_SECOND = 5e8  # a guess at what the first save will cost


class LoopState(TypedDict):
    curves: list[list[tuple[float, float, float]]]  # of each seed
    best: dict[str, torch.Tensor]
    state: dict[str, torch.Tensor]
    optimizer: list[tuple[torch.Tensor, torch.Tensor, torch.Tensor]]


class Checkpoint:
    """A file to resume from, valid only for the runs and precision named by `owner`."""

    def __init__(self, path: Path, owner: str) -> None:
        self._path = path
        self._owner = owner
        self._last, self._took = time.monotonic(), 0.0

    def load(self, device: torch.device) -> LoopState | None:
        """Return the saved state, or None if training starts from the first epoch."""
        try:
            with self._path.open("rb") as file:
                if zipfile.ZipFile(file).testzip() is not None:  # torch skips the CRCs
                    raise zipfile.BadZipFile
                file.seek(0)
                saved = torch.load(file, map_location=device, weights_only=True)
        except FileNotFoundError:
            return None
        except zipfile.BadZipFile:
            notice(f"{self._path} was damaged; that run starts again from its first epoch.")
            return None
        return saved["state"] if saved["owner"] == self._owner else None

    def offer(self, state: LoopState) -> None:
        """Save, unless epochs are so short that saving each would take a fiftieth of the time."""
        started = time.monotonic()
        size = 4 * sum(value.nbytes for value in state["state"].values())
        if started >= self._last + max(1, 50 * size / DISK_BYTES_PER_SECOND, 50 * self._took):
            # Through a Python file, a full disk is an OSError like any other.
            with new_file(self._path) as temporary, temporary.open("wb") as file:
                torch.save({"owner": self._owner, "state": state}, file)
            self._last = time.monotonic()
            self._took = self._last - started
