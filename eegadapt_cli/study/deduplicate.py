"""Runs that would compute the same numbers, such as `ssi` and `native` on a 10-20 cap."""

from collections.abc import Iterable, Sequence

from eegadapt_cli.analysis.cells import grouped
from eegadapt_cli.identity import digest
from eegadapt_cli.store.records import Run, best_by_validation
from eegadapt_cli.store.runs import DamagedRun, Runs
from eegadapt_cli.training.regimes import REGIMES
from eegadapt_cli.study.sharing import cell_key


def computation(run: Run) -> str:
    """Hash all that a run's numbers depend on."""
    spec, stages = run.spec, REGIMES[run.spec.regime].stages
    names = {"dataset", "adapter", "bridge", "reference", "search", "weights", "revision", "lr"}
    rate = (spec.lr or stages[-1].lr) if stages else None
    settings = spec.model_dump(exclude=names)
    return digest(settings, rate, run.data_id, run.weights_id, run.input_id)


def copy_run(stored: Runs, original: Run, twin: Run) -> Run:
    """Store `twin` with the result and files of a finished run."""
    files = {name: stored.file(original, name) for name in stored.kept(original)}
    return stored.save(twin.model_copy(update={"result": original.result}), files)


def copy_stored(
    stored: Runs, pending: Sequence[Run], finished: Iterable[Run], keep_all: bool
) -> list[Run]:
    """Copy each pending run that is stored under another name, and return the copies."""
    originals = {computation(run): run for run in finished if run.spec.regime in REGIMES}
    copies = []
    for cell in grouped(pending, cell_key).values():
        pairs = [(originals[key], run) for run in cell if (key := computation(run)) in originals]
        best = best_by_validation(original for original, _ in pairs) if pairs else None
        for original, twin in pairs:
            needs_encoder = keep_all or original is best
            if not (needs_encoder and stored.lacks_encoder(original)):
                try:
                    copies.append(copy_run(stored, original, twin))
                except DamagedRun:
                    continue  # the twin is trained instead
    return copies
