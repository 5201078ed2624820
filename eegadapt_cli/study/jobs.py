"""The unit of work that an executor runs, here or in another process."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from eegadapt_cli.errors import EegadaptError, UsageError, explain


@dataclass(frozen=True)
class Slot:
    """The device and the number of threads that one job may use."""

    device: str
    threads: int


@dataclass(frozen=True)
class Job:
    """A picklable function of a slot."""

    label: str
    function: Callable[[Slot], Any]


@dataclass(frozen=True)
class Outcome:
    """What a job returned, or why it failed."""

    value: Any = None
    error: EegadaptError | None = None

    def unwrap(self) -> Any:
        """Return the value, or raise the error."""
        if self.error is not None:
            raise self.error
        return self.value


class Executor(Protocol):
    """Something that runs jobs: this process, local workers or Slurm."""

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, Outcome]]:
        """Yield each job as it ends. One that fails does not stop the others."""

    def close(self) -> None:
        """Stop whatever still runs."""


def perform(job: Job, slot: Slot) -> Outcome:
    """Run a job. Its error comes back as one that can cross to another process."""
    try:
        return Outcome(job.function(slot))
    except Exception as error:
        kind = UsageError if isinstance(error, UsageError) else EegadaptError
        portable = kind(explain(error))
        portable.add_note(traceback.format_exc())
        return Outcome(error=portable)
