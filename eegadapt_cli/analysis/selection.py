"""The runs that a command is asked about."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from eegadapt_cli.adapters.registry import adapter_label
from eegadapt_cli.analysis.trials import Trial, trial_of
from eegadapt_cli.errors import EegadaptError, UsageError
from eegadapt_cli.names import resolve, split_list
from eegadapt_cli.store.runs import Runs
from eegadapt_cli.store.workspace import Workspace
from eegadapt_cli.training.regimes import REGIMES

Names = str | Iterable[str] | None
_READERS: dict[str, Callable[[str], str]] = {"adapter": adapter_label, "regime": REGIMES.resolve}


def stored_trials(workspace: Workspace) -> list[Trial]:
    """Return the workspace's runs, of which at least one is done."""
    trials = [trial_of(run) for run in Runs(workspace).all()]
    if not any(trial.done for trial in trials):
        unfinished = f", and {len(trials)} that failed or are missing" if trials else ""
        raise EegadaptError(
            f"There are no finished runs in {workspace.root}{unfinished}. "
            "Run `eegadapt train` or `eegadapt demo` first, or give --workspace."
        )
    return trials


def selected(trials: Sequence[Trial], **filters: Names) -> list[Trial]:
    """Keep the trials whose dataset, model, adapter or regime is among the names given."""
    kept = list(trials)
    for kind, names in filters.items():
        typed = split_list(names)
        if typed and [name.casefold() for name in typed] != ["all"]:
            present = sorted({name for trial in trials for name in _names(trial, kind)})
            wanted = {resolve(kind, _spelled(kind, name, present), present) for name in typed}
            kept = [trial for trial in kept if wanted & _names(trial, kind)]
    if not kept:
        raise UsageError("No run has all those names. Leave a filter out.")
    return kept


def _spelled(kind: str, name: str, present: Sequence[str]) -> str:
    """Return a name as `train` reads it. Another tool's table may have names of its own."""
    read = _READERS.get(kind, str)
    with suppress(UsageError):
        if name not in present and (canonical := read(name)) in present:
            return canonical
    return name


def _names(trial: Trial, kind: str) -> set[str]:
    if kind == "adapter":
        return {trial.adapter, trial.adapter.removesuffix("+bridge")}
    return {getattr(trial.condition, kind)}
