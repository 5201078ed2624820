"""Reading and filtering windows while the encoder loads, or has the windows before them."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import replace
from threading import Event

import numpy as np

from eegadapt_cli.cache.rows import Computed, memory_budget
from eegadapt_cli.windows import Windows

FEWEST_WINDOWS = 32  # for which a thread pays
_MOST_BYTES = 128 << 20  # about what a core filters while torch is imported


@contextmanager
def computed_meanwhile(windows: Windows) -> Iterator[Windows]:
    """Let a thread compute the first windows during a block. Use the result after that block."""
    arrays = [each.data for each in windows.recordings if isinstance(each.data, Computed)]
    if len(windows) < FEWEST_WINDOWS or len(arrays) < len(windows.recordings):
        yield windows
        return
    begun, over, most = list(map(_Begun, arrays)), Event(), min(memory_budget(), _MOST_BYTES)

    def compute() -> None:
        size = 0
        for each in begun:
            for block in each.rest:
                each.ready.append(block)
                size += block.nbytes
                if size >= most or over.is_set():
                    return

    with ThreadPoolExecutor(1) as thread:
        work = thread.submit(copy_context().run, compute)
        try:
            yield windows.with_recordings(
                replace(recording, data=Computed(recording.data.shape, each.blocks))
                for recording, each in zip(windows.recordings, begun, strict=True)
            )
        finally:
            over.set()
    work.result()


class _Begun:
    """An array whose first pass is under way. Later passes compute it anew."""

    def __init__(self, array: Computed) -> None:
        self.ready: deque[np.ndarray] = deque()
        self.rest, self._array = array.blocks(), array

    def blocks(self) -> Iterator[np.ndarray]:
        ready, rest = self.ready, self.rest
        self.ready, self.rest = deque(), self._array.blocks()
        while ready:
            yield ready.popleft()
        yield from rest


def blocks_ahead(windows: Windows) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each block of windows with its recording's index. A thread stays one block ahead."""
    blocks = (
        (index, block)
        for index, recording in enumerate(windows.recordings)
        for block in recording.data.blocks()
    )
    if len(windows) < FEWEST_WINDOWS:
        yield from blocks
        return
    context = copy_context()
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(context.run, lambda: next(blocks, None))
        while (block := coming.result()) is not None:
            coming = thread.submit(context.run, lambda: next(blocks, None))
            yield block
