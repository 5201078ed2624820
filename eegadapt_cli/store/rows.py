"""Random access to the rows of several cache entries, within a memory budget."""

import os
from collections.abc import Sequence

import numpy as np

from eegadapt_cli.errors import UsageError
from eegadapt_cli.store.cache import Entry

DEFAULT_BUDGET_GB = 2.0


def memory_budget() -> int:
    """Return how many bytes of windows or features one process may hold."""
    text = os.environ.get("EEGADAPT_MEMORY_GB", DEFAULT_BUDGET_GB)
    try:
        return int(float(text) * 1e9)
    except (ValueError, OverflowError):
        raise UsageError(f"EEGADAPT_MEMORY_GB must be a number such as 4, not '{text}'.") from None


class Rows:
    """Verified entries as one array: in memory if they fit the budget, else read from disk.

    Entries that are shorter on their second axis (caps with fewer channels) are padded with zeros.
    """

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries
        self._starts = np.cumsum([0, *(entry.shape[0] for entry in entries)])
        self.shape = (int(self._starts[-1]), *max(entry.shape[1:] for entry in entries))
        self._dtype = np.dtype(entries[0].dtype)
        self.held: np.ndarray | None = None
        if np.prod(self.shape) * self._dtype.itemsize <= memory_budget():
            self.held = np.zeros(self.shape, self._dtype)
            row = 0
            for block in (block for entry in entries for block in entry.blocks()):
                self.held[row : row + len(block), : block.shape[1]] = block
                row += len(block)

    def take(self, rows: np.ndarray) -> np.ndarray:
        """Return a copy of the rows with these indices."""
        if self.held is not None:
            return self.held[rows]
        out = np.zeros((len(rows), *self.shape[1:]), self._dtype)
        owners = np.searchsorted(self._starts, rows, side="right") - 1
        for target, row, owner in zip(out, rows, owners, strict=True):
            entry = self._entries[owner]
            entry.read_into(target[: entry.shape[1]], int(row - self._starts[owner]))
        return out
