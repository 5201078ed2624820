"""The cache: zarr arrays under the hash of what they depend on.

Chunks are uncompressed and hold whole rows, so that one row can be read from the middle of a
chunk. zarr reads a missing chunk as zeros; here every chunk is checked against its CRC instead.
"""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np

from eegadapt_cli.atomic import new_folder, remove_folder
from eegadapt_cli.errors import EegadaptError
from eegadapt_cli.identity import digest
from eegadapt_cli.progress import notice

KINDS = ("windows", "matrices", "features", "heads")
CHUNK_BYTES = 8 << 20


class DamagedEntry(EegadaptError):
    """A cache entry differs from what was written."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"The cache entry {path} is damaged or was deleted while in use. "
            "Run the command again to rebuild it."
        )


@dataclass(frozen=True)
class Entry:
    """One cached array, whose first axis is its rows."""

    path: Path
    shape: tuple[int, ...]
    dtype: str
    chunk_rows: int
    checksums: tuple[int, ...]
    attrs: dict[str, Any]

    @classmethod
    def open(cls, path: Path) -> "Entry":
        """Read an entry's description, but none of its chunks."""
        try:
            meta = json.loads((path / "zarr.json").read_bytes())
            shape, dtype, stored = meta["shape"], meta["data_type"], meta["attributes"]
            rows = meta["chunk_grid"]["configuration"]["chunk_shape"][0]
            if stored["seal"] != digest(shape, dtype, rows, stored["crc32c"], stored["attrs"]):
                raise DamagedEntry(path)
        except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
            raise DamagedEntry(path) from error
        return cls(path, tuple(shape), dtype, rows, tuple(stored["crc32c"]), stored["attrs"])

    @property
    def key(self) -> str:
        return self.path.name

    def blocks(self) -> Iterator[np.ndarray]:
        """Yield the rows chunk by chunk, each checked."""
        for index, checksum in enumerate(self.checksums):
            count = min(self.chunk_rows, self.shape[0] - index * self.chunk_rows)
            block = np.empty((count, *self.shape[1:]), self.dtype)
            self.read_into(block, index * self.chunk_rows)
            if _checksum(block) != checksum:
                raise DamagedEntry(self.path)
            yield block

    def read(self) -> np.ndarray:
        """Return the whole array, checked."""
        return np.concatenate([np.empty((0, *self.shape[1:]), self.dtype), *self.blocks()])

    def read_into(self, out: np.ndarray, row: int) -> None:
        """Fill `out` from `row` on, within one chunk and without its CRC."""
        index, offset = divmod(row, self.chunk_rows)
        name = ".".join(["c", str(index), *"0" * (len(self.shape) - 1)])
        try:
            with (self.path / name).open("rb") as file:
                file.seek(offset * math.prod(self.shape[1:]) * out.itemsize)
                complete = file.readinto(out.data.cast("B")) == out.nbytes
        except FileNotFoundError:
            complete = False
        if not complete:
            raise DamagedEntry(self.path)

    def verify(self) -> None:
        """Raise DamagedEntry unless every chunk is as it was written."""
        for _ in self.blocks():
            pass


@dataclass(frozen=True)
class Cache:
    """The entries of one of the KINDS, under the folder `root`."""

    root: Path
    kind: str

    def path(self, key: str) -> Path:
        return self.root / self.kind / key

    def paths(self) -> list[Path]:
        """Return the folders of all entries, damaged or not."""
        return sorted(path for path in self.path("").glob("[!.]*") if path.is_dir())

    def get(self, key: str) -> Entry | None:
        """Return a verified entry, or None. A damaged one is deleted, so that it is rebuilt."""
        path = self.path(key)
        if not path.exists():
            return None
        try:
            entry = Entry.open(path)
            entry.verify()
        except DamagedEntry:
            notice(f"The cache entry {self.kind}/{key} was damaged; rebuilding it.")
            remove_folder(path)
            return None
        return entry

    def put(
        self,
        key: str,
        n_rows: int,
        blocks: Iterable[np.ndarray],
        attrs: dict[str, Any] | None = None,
    ) -> Entry:
        """Store `n_rows` rows (at least one) that arrive in blocks of any size."""
        import zarr

        with new_folder(self.path(key)) as folder:
            array, checksums, done = None, [], 0
            for chunk in _chunks(blocks, n_rows):
                if array is None:
                    array = zarr.create_array(
                        folder,
                        shape=(n_rows, *chunk.shape[1:]),
                        chunks=chunk.shape,
                        dtype=chunk.dtype,
                        compressors=None,
                        chunk_key_encoding={"name": "default", "separator": "."},
                        config={"write_empty_chunks": True},
                    )
                array[done : done + len(chunk)] = chunk
                checksums.append(_checksum(chunk))
                done += len(chunk)
            if array is None or done != n_rows:
                raise ValueError(f"expected {n_rows} rows for {self.kind}/{key}, got {done}")
            plain = json.loads(json.dumps(attrs or {}))
            seal = digest(array.shape, str(array.dtype), array.chunks[0], checksums, plain)
            array.update_attributes({"crc32c": [*checksums], "attrs": plain, "seal": seal})
        return Entry.open(self.path(key))

    def array(self, key: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """Return a small array, computing and storing it if need be."""
        if entry := self.get(key):
            return entry.read()
        value = compute()
        return self.put(key, len(value), [value]).read()


def _checksum(block: np.ndarray) -> int:
    return int(google_crc32c.value(block.tobytes()))


def _chunks(blocks: Iterable[np.ndarray], n_rows: int) -> Iterator[np.ndarray]:
    """Regroup blocks into chunks of near-equal size, since zarr pads the last one."""
    held: list[np.ndarray] = []
    for block in filter(len, blocks):
        size = math.ceil(n_rows / math.ceil(n_rows * block[0].nbytes / CHUNK_BYTES))
        held.append(block)
        if sum(map(len, held)) >= size:
            rows = held[0] if len(held) == 1 else np.concatenate(held)
            whole = len(rows) - len(rows) % size
            yield from np.split(rows[:whole], whole // size)
            held = [rows[whole:]] if whole < len(rows) else []
    if held:
        yield np.concatenate(held)
