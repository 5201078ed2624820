"""The cache: zarr arrays under the hash of what they depend on.

Chunks are uncompressed and hold whole rows, so that one row can be read from the middle of a
chunk. zarr reads a missing chunk as zeros; here every chunk is checked against its CRC instead.
Such an array is plain bytes beside a JSON file, so it is written and read without that library.
"""

import json
import math
import sys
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

KINDS = ("windows", "matrices", "features", "heads", "traces")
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

    def rows(self, start: int, stop: int) -> np.ndarray:
        """Return some rows, without their CRC."""
        out, row = np.empty((stop - start, *self.shape[1:]), self.dtype), start
        while row < stop:
            end = min(row - row % self.chunk_rows + self.chunk_rows, stop)
            self.read_into(out[row - start : end - start], row)
            row = end
        return out

    def read_into(self, out: np.ndarray, row: int) -> None:
        """Fill `out` from `row` on, within one chunk and without its CRC."""
        index, offset = divmod(row, self.chunk_rows)
        try:
            with (self.path / _chunk_name(index, len(self.shape))).open("rb") as file:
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
        with new_folder(self.path(key)) as folder:
            first, checksums, done = None, [], 0
            for index, chunk in enumerate(_chunks(blocks, n_rows)):
                if first is None:
                    first = chunk.shape, chunk.dtype
                with (folder / _chunk_name(index, chunk.ndim)).open("wb") as file:
                    file.write(np.ascontiguousarray(chunk).data)
                    file.write(bytes((first[0][0] - len(chunk)) * chunk[0].nbytes))
                checksums.append(_checksum(chunk))
                done += len(chunk)
            if first is None or done != n_rows:
                raise ValueError(f"expected {n_rows} rows for {self.kind}/{key}, got {done}")
            description = _description(n_rows, *first, checksums, attrs or {})
            (folder / "zarr.json").write_text(json.dumps(description), "utf-8")
        return Entry.open(self.path(key))

    def array(self, key: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """Return a small array, computing and storing it if need be."""
        if entry := self.get(key):
            return entry.read()
        value = compute()
        return self.put(key, len(value), [value]).read()


def _chunk_name(index: int, ndim: int) -> str:
    return ".".join(["c", str(index), *"0" * (ndim - 1)])


def _description(
    n_rows: int,
    chunk: tuple[int, ...],
    dtype: np.dtype,
    checksums: list[int],
    attrs: dict[str, Any],
) -> dict[str, Any]:
    """Return the metadata of a zarr v3 array."""
    shape, plain = (n_rows, *chunk[1:]), json.loads(json.dumps(attrs))
    seal = digest(shape, str(dtype), chunk[0], checksums, plain)
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": shape,
        "data_type": str(dtype),
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "fill_value": dtype.type(0).item(),
        "codecs": [{"name": "bytes", "configuration": {"endian": sys.byteorder}}],
        "attributes": {"crc32c": checksums, "attrs": plain, "seal": seal},
    }


def _checksum(block: np.ndarray) -> int:
    return int(google_crc32c.value(block.ravel().view(np.uint8)))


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
