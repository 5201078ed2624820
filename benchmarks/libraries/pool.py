"""Could joblib's loky replace our worker pool?

    python -m benchmarks.libraries.pool

Prints a table of speed and of behaviour under faults, for two workers. Needs POSIX signals.
"""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from eegadapt_cli import progress
from eegadapt_cli.errors import EegadaptError
from eegadapt_cli.study.jobs import Executor, Job, Outcome, Slot, perform
from eegadapt_cli.study.local import Workers

SLOTS = Slot("cpu", 1), Slot("cpu", 1)
MakePool = Callable[[Sequence[Slot]], Executor]


class Loky:
    """One loky executor, as joblib uses it. All of its workers get the first slot."""

    def __init__(self, slots: Sequence[Slot]) -> None:
        from joblib.externals.loky import ProcessPoolExecutor  # here, so that no worker pays for it

        self.slot = slots[0]
        self._pool = ProcessPoolExecutor(len(slots), env={"OMP_NUM_THREADS": str(slots[0].threads)})

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, Outcome]]:
        futures = {self._pool.submit(perform, job, self.slot): job for job in jobs}
        for future in as_completed(futures):
            error = future.exception()
            outcome = Outcome(error=EegadaptError(str(error))) if error else future.result()
            yield futures[future], outcome

    def close(self) -> None:
        self._pool.shutdown(kill_workers=True)


class LokyPerSlot:
    """A loky executor of one worker for each slot, replaced when it breaks."""

    def __init__(self, slots: Sequence[Slot]) -> None:
        self._threads = ThreadPoolExecutor(len(slots))
        self._idle: SimpleQueue[Loky] = SimpleQueue()
        for slot in slots:
            self._idle.put(Loky([slot]))

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, Outcome]]:
        futures = [self._threads.submit(self._perform, job) for job in jobs]
        return (future.result() for future in as_completed(futures))

    def _perform(self, job: Job) -> tuple[Job, Outcome]:
        pool = self._idle.get()
        [(_, outcome)] = pool.run([job])
        if outcome.error:
            pool.close()
            pool = Loky([pool.slot])
        self._idle.put(pool)
        return job, outcome

    def close(self) -> None:
        self._threads.shutdown()
        while not self._idle.empty():
            self._idle.get().close()


POOLS: dict[str, MakePool] = {"ours": Workers, "loky": Loky, "loky per slot": LokyPerSlot}
_held: list[bytes] = []


def _meet(folder: Path, slot: Slot) -> int:
    """Wait until every worker runs a job, and return this one's thread limit."""
    (folder / str(os.getpid())).touch()
    while len(list(folder.iterdir())) < len(SLOTS):
        time.sleep(0.002)
    return int(os.environ["OMP_NUM_THREADS"])


def _meet_with_torch(folder: Path, slot: Slot) -> int:
    import torch

    _meet(folder, slot)
    return torch.get_num_threads()


def _sleep(seconds: float, slot: Slot) -> None:
    time.sleep(seconds)


def _die(slot: Slot) -> None:
    os.kill(os.getpid(), signal.SIGKILL)  # the OOM killer's signal


def _hold(megabytes: int, slot: Slot) -> int:
    _held.append(b"x" * megabytes * 10**6)
    time.sleep(1.1)  # loky looks at a worker's memory once a second
    return os.getpid()


def _work_long(folder: Path, slot: Slot) -> None:
    _meet(folder, slot)
    time.sleep(60)


def _report(slot: Slot) -> None:
    with progress.track("Working", 1) as advance:
        advance(1)


def _run(pool: Executor, functions: Sequence[Callable[[Slot], Any]]) -> list[Outcome]:
    return [outcome for _, outcome in pool.run([Job("job", each) for each in functions])]


def _on_each_worker(pool: Executor, function: Callable[[Path, Slot], Any]) -> list[Any]:
    with tempfile.TemporaryDirectory() as folder:
        return [each.unwrap() for each in _run(pool, [partial(function, Path(folder))] * 2)]


def start_up(function: Callable[[Path, Slot], int], repeats: int, make: MakePool) -> str:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        with closing(make(SLOTS)) as pool:
            _on_each_worker(pool, function)
            seconds.append(time.perf_counter() - start)
    return f"{statistics.median(seconds):.2f} s"


def per_job(make: MakePool) -> str:
    with closing(make(SLOTS)) as pool:
        _on_each_worker(pool, _meet)
        start = time.perf_counter()
        _run(pool, [partial(_sleep, 0)] * 1000)
        return f"{time.perf_counter() - start:.2f} ms"


def worker_killed(make: MakePool) -> str:
    with closing(make(SLOTS)) as pool:
        outcomes = _run(pool, [partial(_sleep, 1), _die, *[partial(_sleep, 0.2)] * 6])
    return f"{sum(each.error is not None for each in outcomes)} of 8"


def be_parent(name: str, folder: str) -> None:
    _run(POOLS[name](SLOTS), [partial(_work_long, Path(folder))] * 2)


def parent_killed(make: MakePool) -> str:
    import psutil

    [name] = [name for name in POOLS if POOLS[name] is make]
    script = "import sys; from benchmarks.libraries.pool import be_parent; be_parent(*sys.argv[1:])"
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-c", script, name, folder]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as parent:
            while len(found := list(Path(folder).iterdir())) < len(SLOTS):
                if parent.poll() is not None:
                    raise RuntimeError(f"The parent ended with {parent.returncode}.")
                time.sleep(0.05)
            workers = [psutil.Process(int(path.name)) for path in found]
            parent.kill()
    time.sleep(5)
    left = 0
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            if worker.status() != psutil.STATUS_ZOMBIE:
                left += 1
                worker.kill()
    return f"{left} of 2"


def thread_limits(make: MakePool) -> str:
    with closing(make([Slot("cpu", 1), Slot("cpu", 2)])) as pool:
        return " and ".join(map(str, sorted(_on_each_worker(pool, _meet))))


def memory_grows(make: MakePool) -> str:
    with closing(make(SLOTS[:1])) as pool:
        outcomes = _run(pool, [partial(_hold, megabytes) for megabytes in (0, 400, 0)])
    return str(len({each.unwrap() for each in outcomes}) - 1)


def progress_arrives(make: MakePool) -> str:
    seen: list[float] = []

    @contextmanager
    def display(description: str, total: float | None) -> Iterator[progress.Advance]:
        yield seen.append

    with progress.shown_by(display), closing(make(SLOTS)) as pool:
        _run(pool, [_report])
    return "yes" if seen else "no"


ROWS: dict[str, Callable[[MakePool], str]] = {
    "start-up, median of 7": partial(start_up, _meet, 7),
    "start-up with torch, median of 3": partial(start_up, _meet_with_torch, 3),
    "an empty job": per_job,
    "jobs lost when one worker is killed": worker_killed,
    "workers alive 5 s after the parent is killed": parent_killed,
    "thread limits, for slots of 1 and 2": thread_limits,
    "restarts of a worker that keeps 400 MB more": memory_grows,
    "a job's progress reaches the parent": progress_arrives,
}


def main() -> None:
    print("| |", " | ".join(POOLS), "|\n|---|" + "---|" * len(POOLS))
    for title, measure in ROWS.items():
        print(f"| {title} |", " | ".join(map(measure, POOLS.values())), "|", flush=True)
    print("\nNo pool schedules by memory: each is given the number of workers that fit.")


if __name__ == "__main__":
    # Workers find a function by its module's name, which must not be `__main__`.
    from benchmarks.libraries import pool

    pool.main()
