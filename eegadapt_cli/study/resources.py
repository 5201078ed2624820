"""Where a study runs, and how many of its jobs at once."""

import os
import re
from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError

from eegadapt_cli import allowance
from eegadapt_cli.allowance import cores
from eegadapt_cli.errors import UsageError
from eegadapt_cli.identity import Frozen
from eegadapt_cli.names import split_list
from eegadapt_cli.study.jobs import Executor, Job, Slot
from eegadapt_cli.study.sbatch import Options, directive_text, read_options

MAX_CLUSTER_THREADS = 8
MAX_GPU_THREADS = 8  # beside a GPU, they read and filter windows and solve for heads
CLUSTER_GPU_THREADS = 4
WORKER_START_SECONDS = 10


def _minutes(value: Any) -> Any:
    """Read Slurm's `H:MM:SS` and `D-H:MM:SS` as well as minutes."""
    if found := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)", str(value)):
        days, hours, minutes, seconds = (int(part or 0) for part in found.groups())
        return 1440 * days + 60 * hours + minutes + (seconds > 0)
    return value


Lower = BeforeValidator(lambda value: str(value).lower())
Count = Annotated[int, Field(ge=1, le=4096)]
SlurmName = Annotated[str, Field(pattern=r"^[\w.,-]+$")]  # it goes into a job script
Texts = Annotated[tuple[str, ...], BeforeValidator(lambda v: (v,) if isinstance(v, str) else v)]
_FOR_SLURM = {"partition", "account", "qos", "constraint", "sbatch"}
_FOR_SLURM |= {"gpus", "time", "memory", "concurrency"}


class Resources(Frozen):
    """How to run a study. Nothing here is part of a run's identity."""

    executor: Annotated[Literal["local", "slurm"], Lower] = "local"
    device: Annotated[str, Lower] = "auto"
    workers: Count | None = None
    threads: Count | None = None
    keep_weights: Annotated[Literal["best", "all"], Lower] = "best"
    partition: SlurmName | None = None
    account: SlurmName | None = None
    qos: SlurmName | None = None
    constraint: Annotated[str, Field(min_length=1)] | None = None
    sbatch: Texts = ()
    gpus: Annotated[int, Field(ge=0, le=1)] = 0
    time: Annotated[int, Field(ge=1), BeforeValidator(_minutes)] = 240
    memory: Annotated[float, Field(gt=0)] | None = None  # GB
    concurrency: Count = 64

    @classmethod
    def read(cls, options: Mapping[str, Any]) -> "Resources":
        """Validate options; None means not given."""
        given = {key: value for key, value in options.items() if value is not None}
        if workers := os.environ.get("EEGADAPT_WORKERS"):
            given.setdefault("workers", workers)
        try:
            resources = cls.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            option = str(first["loc"][0]).replace("_", "-")
            raise UsageError(f"--{option}: {first['msg']}, not {first['input']!r}.") from None
        if (for_slurm := _FOR_SLURM & set(given)) and resources.executor != "slurm":
            raise UsageError(f"--{min(for_slurm)} is for clusters. Add --executor slurm.")
        resources.sbatch_options()
        return resources

    def sbatch_options(self) -> Options:
        """Return the options that go to `sbatch` as they were typed."""
        named = self.model_dump(include={"partition", "account", "qos", "constraint"})
        given = {name: directive_text(text, f"--{name}") for name, text in named.items() if text}
        return read_options(self.sbatch) | given


def jobs_at_once(n_jobs: int, memory: float) -> int:
    """Return how many jobs of this size the CPU can run at once."""
    return max(1, min(n_jobs, cores(), int(0.8 * allowance.memory() // memory)))


def threads_per_job(resources: Resources, n_jobs: int, memory: float) -> int:
    """Share the cores among the jobs of the whole study, finished or not.

    The thread count changes float rounding. So it does not follow `--workers` or what is left to
    do, and neither can change a prediction.
    """
    if resources.threads:
        return resources.threads
    if resources.gpus:
        return CLUSTER_GPU_THREADS
    share = min(cores() // jobs_at_once(n_jobs, memory), allowance.threads())
    return min(share, MAX_CLUSTER_THREADS) if resources.executor == "slurm" else share


def local_slots(
    resources: Resources,
    threads: int,
    n_jobs: int,
    memory: float,
    seconds: float,
    scout: Executor | None,
) -> list[Slot]:
    """Return a slot per worker, for `n_jobs` that take about `seconds` of one core in all.

    The `scout` tries the devices for several workers. It is None if the jobs need no torch.
    """
    brief = seconds < WORKER_START_SECONDS
    count = min(resources.workers or (1 if brief else n_jobs), n_jobs)
    names = split_list(resources.device) or ["auto"]
    devices = ["cpu"]
    if scout is not None and names != ["cpu"]:
        devices = _devices(names, scout if count > 1 else None)
    if devices == ["cpu"]:
        room = min(jobs_at_once(n_jobs, memory), max(1, cores() // threads))
    else:
        room = min(len(devices), jobs_at_once(n_jobs, memory))
        share = max(1, cores() // max(len(devices), resources.workers or 0))
        threads = resources.threads or min(share, allowance.threads(), MAX_GPU_THREADS)
    count = count if resources.workers else min(count, room)
    return [Slot(devices[index % len(devices)], threads) for index in range(count)]


def _devices(names: list[str], scout: Executor | None) -> list[str]:
    """Try the devices. A process holds on to a GPU that it has tried, and some admit only one."""
    if scout is None:
        return _working(names, Slot("cpu", 1), every=False)
    [(_, outcome)] = scout.run([Job("devices", partial(_working, names, every=True))])
    return outcome.unwrap()


def _working(names: list[str], slot: Slot, *, every: bool) -> list[str]:
    from eegadapt_cli.hardware import devices_named

    return devices_named(names, every=every)
