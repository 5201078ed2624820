"""Jobs as Slurm arrays that share the workspace, through submitit."""

import math
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from logging.handlers import BufferingHandler

from eegadapt_cli import progress
from eegadapt_cli.allocator import reuse_freed_memory
from eegadapt_cli.errors import EegadaptError, UsageError
from eegadapt_cli.store.workspace import Workspace
from eegadapt_cli.study.jobs import Job, Outcome, Slot, perform
from eegadapt_cli.study.resources import Resources


@contextmanager
def _leaving_logging_alone() -> Iterator[None]:
    """Keep submitit's import from configuring `logging` anew, which closes every log file."""
    variable = "SUBMITIT_LOG_LEVEL"
    if variable in os.environ:
        yield
        return
    os.environ[variable] = "NOCONFIG"
    try:
        yield
    finally:
        del os.environ[variable]


with _leaving_logging_alone():
    import submitit
    from submitit.core.utils import FailedJobError, UncompletedJobError

MAX_ARRAY = 1000  # Slurm's default MaxArraySize is 1001
MAX_TIMEOUTS = 20  # a job that reaches its time limit is requeued, and resumes, this often
QUEUE_POLL_SECONDS = 10

Reply = tuple[Outcome, list[str]]  # with the notices that the job gave


class _Requeued(submitit.helpers.Checkpointable):
    """A job that submitit submits again on pre-emption or time-out. The runs hold its state."""

    def __call__(self, job: Job, slot: Slot) -> Reply:
        reuse_freed_memory()
        notices = BufferingHandler(capacity=10_000)
        progress.logger.addHandler(notices)
        return perform(job, slot), [record.getMessage() for record in notices.buffer]


class Slurm:
    """An executor that submits jobs to Slurm. It asks `squeue`, as `sacct` needs a database."""

    def __init__(
        self, workspace: Workspace, resources: Resources, slot: Slot, memory: float
    ) -> None:
        if not all(map(shutil.which, ("sbatch", "srun", "squeue"))):
            raise UsageError(
                "Slurm's commands (sbatch, srun, squeue) are not on the PATH. Run this on the "
                "cluster's login node, or leave out --executor."
            )
        folder = workspace.root / "slurm"
        if re.search(r"[%\\\"'\n\r]", str(folder)):  # sbatch reads these in its directives
            raise UsageError(
                f"Slurm cannot write logs to {folder}. Choose a --workspace whose path has no "
                "percent sign, quote, backslash or line break."
            )
        self._slot = slot
        self._waiting: dict[submitit.Job[Reply], Job] = {}
        self._executor = submitit.SlurmExecutor(folder, max_num_timeout=MAX_TIMEOUTS)
        parameters = {
            "job_name": "eegadapt",
            "partition": resources.partition,
            "account": resources.account,
            "time": resources.time,
            "cpus_per_task": slot.threads,
            "gres": f"gpu:{resources.gpus}" if resources.gpus else None,
            "mem": f"{math.ceil(1024 * (resources.memory or 1.5 * memory / 1e9))}M",
            "array_parallelism": resources.concurrency,
            "signal_delay_s": min(90, 10 * resources.time),
            "stderr_to_stdout": True,
            "additional_parameters": {"requeue": True},
        }
        self._executor.update_parameters(**{k: v for k, v in parameters.items() if v is not None})

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, Outcome]]:
        for start in range(0, len(jobs), MAX_ARRAY):
            part = jobs[start : start + MAX_ARRAY]
            try:
                submitted = self._executor.map_array(_Requeued(), part, [self._slot] * len(part))
            except FailedJobError as error:
                raise EegadaptError(
                    f"Slurm refused the jobs: {str(error).strip()}\nCheck --partition, --account, "
                    "--gpus, --time, --memory and --threads against `sinfo`."
                ) from error
            self._waiting = dict(zip(submitted, part, strict=True))
            yield from self._wait()

    def _wait(self) -> Iterator[tuple[Job, Outcome]]:
        asked, absent = time.monotonic(), set[str]()
        while self._waiting:
            time.sleep(0.5)
            lost = set()
            if time.monotonic() - asked > QUEUE_POLL_SECONDS and (queued := _queued()) is not None:
                # Only a job missed twice is lost: a network file system shows its result late.
                now_absent = {each.job_id for each in self._waiting} - queued
                asked, lost, absent = time.monotonic(), absent & now_absent, now_absent
            for each in list(self._waiting):
                if each.paths.result_pickle.exists() or each.job_id in lost:
                    yield self._waiting.pop(each), _outcome(each)

    def close(self) -> None:
        if arrays := {each.job_id.partition("_")[0] for each in self._waiting}:
            # submitit ignores the SIGTERM of a plain scancel, which also announces a pre-emption.
            for options in (["--state=PENDING"], ["--state=RUNNING", "--signal=HUP"], []):
                subprocess.run(["scancel", *options, *arrays], capture_output=True)


def _queued() -> set[str] | None:
    """Return the ids of this user's pending and running jobs, or None if Slurm does not answer."""
    command = ["squeue", "--me", "--all", "--noheader", "--array", "--format=%i"]
    answer = subprocess.run(command, capture_output=True, text=True)
    return set(answer.stdout.split()) if answer.returncode == 0 else None


def _outcome(submitted: submitit.Job[Reply]) -> Outcome:
    try:
        if submitted.paths.result_pickle.exists():
            outcome, notices = submitted.result()
            for message in notices:
                progress.notice(message)
            return outcome
    except (FailedJobError, UncompletedJobError):
        pass
    return Outcome(
        error=EegadaptError(
            f"Slurm job {submitted.job_id} ended without a result: it was cancelled, or ran out "
            f"of --memory or --time. Its log is {submitted.paths.stdout}."
        )
    )
