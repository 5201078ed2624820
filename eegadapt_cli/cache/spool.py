"""Working arrays with a row per window: in memory up to the budget, and past it in a file."""

import math
import weakref
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from eegadapt_cli.cache.rows import memory_budget

BLOCK_BYTES = 8 << 20

_held: weakref.WeakValueDictionary[int, np.ndarray] = weakref.WeakValueDictionary()


class Spool:
    """An array in a temporary file. Its first index is a slice or an array of rows."""

    def __init__(self, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.shape, self.dtype = shape, np.dtype(dtype)
        self._file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> np.ndarray:
        if isinstance(index, tuple):  # whole rows are read, so only a few at a time
            rows, within = self._numbers(index[0]), (slice(None), *index[1:])
            return np.concatenate([self[rows[at]][within].copy() for at in parts(self, len(rows))])
        rows = self._numbers(index)
        values = np.empty((len(rows), *self.shape[1:]), self.dtype)
        for run in self._runs(rows, values):
            self._file.readinto(run)
        return values

    def __setitem__(self, index: slice | np.ndarray, values: np.ndarray) -> None:
        for run in self._runs(self._numbers(index), np.ascontiguousarray(values, self.dtype)):
            self._file.write(run)

    def _numbers(self, rows: slice | np.ndarray) -> np.ndarray:
        return np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows

    def _runs(self, rows: np.ndarray, values: np.ndarray) -> Iterator[memoryview]:
        """Yield the bytes of each run of successive rows, with the file at their place."""
        starts = np.flatnonzero(np.diff(rows, prepend=-2) != 1).tolist()
        for start, stop in zip(starts, [*starts[1:], len(rows)], strict=False):
            self._file.seek(int(rows[start]) * _row_bytes(self))
            yield values[start:stop].reshape(-1).view(np.uint8).data


Table = np.ndarray | Spool


def new_table(shape: tuple[int, ...], dtype: DTypeLike) -> Table:
    """Return an empty table, in memory if the budget has room for it beside those still alive."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size + sum(each.nbytes for each in _held.values()) > memory_budget():
        return Spool(shape, dtype)
    table = np.empty(shape, dtype)
    _held[id(table)] = table
    return table


def parts(table: Table, count: int | None = None) -> list[slice]:
    """Return slices that cut a table's rows, or `count` like them, into blocks.

    They are the same in memory and on disk, so that the budget changes no sum's rounding.
    """
    size, count = max(1, BLOCK_BYTES // _row_bytes(table)), len(table) if count is None else count
    return [slice(start, start + size) for start in range(0, max(count, 1), size)]


def gathered(blocks: Iterable[tuple[slice | np.ndarray, np.ndarray]], count: int) -> Table:
    """Return a table of `count` rows, with each block at its rows."""
    table = None
    for rows, block in blocks:
        if table is None:
            table = new_table((count, *block.shape[1:]), block.dtype)
        table[rows] = block
    assert table is not None
    return table


def stacked(blocks: Iterable[np.ndarray], count: int) -> Table:
    """Return a table of blocks, one after the other, which have `count` rows in all."""

    def placed() -> Iterator[tuple[slice, np.ndarray]]:
        done = 0
        for block in blocks:
            yield slice(done, done := done + len(block)), block

    return gathered(placed(), count)


def mapped(function: Callable[[np.ndarray], np.ndarray], table: Table) -> Table:
    """Return a function of each row, which takes them a block at a time."""
    return stacked((function(table[at]) for at in parts(table)), len(table))


def taken(table: Table, rows: np.ndarray, dtype: DTypeLike | None = None) -> Table:
    """Return a copy of these rows."""
    blocks = (table[rows[at]].astype(dtype or table.dtype) for at in parts(table, len(rows)))
    return stacked(blocks, len(rows))


def moments(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the variance over the rows."""
    mean = reduce(np.add, (table[at].sum(0) for at in parts(table))) / len(table)
    squares = reduce(np.add, (np.square(table[at] - mean).sum(0) for at in parts(table)))
    return mean, squares / len(table)


def weighted_sums(weights: np.ndarray, table: Table) -> np.ndarray:
    """Return `weights @ table`."""
    return reduce(np.add, (weights[..., at] @ table[at] for at in parts(table)))


def _row_bytes(table: Table) -> int:
    return max(1, math.prod(table.shape[1:])) * table.dtype.itemsize
