"""Jobs on this machine: in this process, or in workers that cannot take each other down."""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue

from eegadapt_cli import progress
from eegadapt_cli.allocator import tunables
from eegadapt_cli.allowance import CORES, cores
from eegadapt_cli.errors import LESS_MEMORY, EegadaptError
from eegadapt_cli.study.jobs import Job, Outcome, Slot, perform


class InProcess:
    """An executor that runs one job after another, without the start-up of a worker."""

    def __init__(self, slot: Slot) -> None:
        self._slot = slot

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, Outcome]]:
        return ((job, perform(job, self._slot)) for job in jobs)

    def close(self) -> None:
        pass


class Workers:
    """An executor with one process per slot. One that dies fails its job and is replaced.

    `benchmarks/libraries/pool.py` compares it with joblib's loky.
    """

    def __init__(self, slots: Sequence[Slot]) -> None:
        self._employ([_Worker(slot) for slot in slots])

    def __len__(self) -> int:
        return len(self._workers)

    def move_to(self, slots: Sequence[Slot]) -> None:
        """Change the slots of one idle worker. It goes on if there is no other device to let go."""
        [first] = self._workers
        self._threads.shutdown()
        if len({slot.device for slot in slots}) > 1:
            first.stop()
            first.reap()
            first = _Worker(slots[0])
        first.slot = slots[0]
        self._employ([first, *map(_Worker, slots[1:])])

    def _employ(self, workers: list["_Worker"]) -> None:
        self._workers = workers
        self._threads = ThreadPoolExecutor(len(workers))
        self._idle: SimpleQueue[_Worker] = SimpleQueue()
        for worker in self._workers:
            self._idle.put(worker)

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, Outcome]]:
        futures = {self._threads.submit(self._perform, job): job for job in jobs}
        ended: SimpleQueue[Future[Outcome]] = SimpleQueue()
        for future in futures:
            future.add_done_callback(ended.put)
        in_turn = (_next(ended) for _ in futures)
        return ((futures[future], future.result()) for future in in_turn)

    def _perform(self, job: Job) -> Outcome:
        worker = self._idle.get()
        try:
            return worker.perform(job)
        finally:
            self._idle.put(worker)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.stop()
        self._threads.shutdown()
        for worker in self._workers:
            worker.reap()


def _next(ended: SimpleQueue[Future[Outcome]]) -> Future[Outcome]:
    while True:
        with suppress(Empty):
            return ended.get(timeout=0.2)  # on Windows, Ctrl-C does not end a wait


class _Worker:
    """One slot's process, which starts with its first job."""

    def __init__(self, slot: Slot) -> None:
        self.slot = slot
        self._stopped = False
        self._process: subprocess.Popen[bytes] | None = None

    def perform(self, job: Job) -> Outcome:
        if self._process and self._process.poll() is not None:  # it died between two jobs
            self.reap()
        process = self._process = self._process or self._start()
        assert process.stdin is not None
        if self._stopped:  # while it was starting
            process.kill()
        try:
            pickle.dump((job, self.slot), process.stdin)
            process.stdin.flush()
            return self._follow(process, job)
        except (EOFError, OSError, pickle.UnpicklingError):  # Windows breaks a pipe with EINVAL
            self.reap()
            if process.returncode == -9:
                cause = f"Its worker was killed, most likely for want of memory. {LESS_MEMORY}"
                return Outcome(error=EegadaptError(cause))
            return Outcome(error=EegadaptError(f"Its worker ended with {process.returncode}."))

    def _start(self) -> "subprocess.Popen[bytes]":
        threads = str(self.slot.threads)
        own = {
            "OMP_NUM_THREADS": threads,
            "VECLIB_MAXIMUM_THREADS": threads,  # Apple's BLAS
            "GLIBC_TUNABLES": tunables(),
            CORES: str(cores()),
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "eegadapt_cli.study.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | own,
            # Ctrl-C reaches the parent alone, which stops the workers.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    @staticmethod
    def _follow(process: "subprocess.Popen[bytes]", job: Job) -> Outcome:
        """Show the worker's progress and notices here until its outcome arrives."""
        assert process.stdout is not None
        bars: dict[int, tuple[ExitStack, progress.Advance]] = {}
        with ExitStack() as everything:
            while True:
                match pickle.load(process.stdout):
                    case ("open", number, description, total):
                        stack = everything.enter_context(ExitStack())
                        bar = progress.track(f"  {description} {job.label}", total)
                        bars[number] = stack, stack.enter_context(bar)
                    case ("advance", number, amount):
                        bars[number][1](amount)
                    case ("close", number):
                        bars.pop(number)[0].close()
                    case ("log", level, message):
                        progress.logger.log(level, message)
                    case ("outcome", outcome):
                        return outcome

    def stop(self) -> None:
        self._stopped = True
        if process := self._process:
            process.kill()

    def reap(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with suppress(OSError), process:  # closes its pipes and waits for it
                pass
