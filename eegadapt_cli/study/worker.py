"""A worker process: jobs arrive on stdin; progress, notices and outcomes leave on stdout."""

import logging
import os
import pickle
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from queue import SimpleQueue
from typing import Any

from eegadapt_cli import progress
from eegadapt_cli.allocator import keep_imports_uncollected, reuse_freed_memory
from eegadapt_cli.study.jobs import Job, Slot, perform


def main() -> None:
    reuse_freed_memory()
    keep_imports_uncollected()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not end up among the replies
    # On Windows, NumPy and SciPy look at stdin as they load, and would wait for a pending read.
    requests = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sending, bars = threading.Lock(), count()
    jobs: SimpleQueue[tuple[Job, Slot]] = SimpleQueue()

    def send(*message: Any) -> None:
        try:
            with sending:
                pickle.dump(message, replies)
                replies.flush()
        except OSError:
            os._exit(0)  # the parent has ended, and `receive` has yet to notice

    def receive() -> None:
        try:
            while True:
                jobs.put(pickle.load(requests))
        finally:
            os._exit(0)  # stdin closes when the parent ends, however it ends

    @contextmanager
    def bar(description: str, total: float | None) -> Iterator[progress.Advance]:
        number = next(bars)
        send("open", number, description, total)
        try:
            yield lambda amount: send("advance", number, amount)
        finally:
            send("close", number)

    class Notices(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            send("log", record.levelno, record.getMessage())

    progress.logger.addHandler(Notices())
    progress.logger.setLevel(logging.INFO)
    progress.logger.propagate = False
    threading.Thread(target=receive, daemon=True).start()
    with progress.shown_by(bar):
        while True:
            send("outcome", perform(*jobs.get()))


if __name__ == "__main__":
    main()
