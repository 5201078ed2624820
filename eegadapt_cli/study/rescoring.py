"""Trained runs scored on a smaller cap or another dataset, without training again."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eegadapt_cli.adapters.adaptation import Signals, dataset_signals
from eegadapt_cli.analysis.cells import grouped
from eegadapt_cli.analysis.labels import counted
from eegadapt_cli.datasets.copies import copies
from eegadapt_cli.datasets.record import Dataset
from eegadapt_cli.store.datasets import current_id, load_dataset
from eegadapt_cli.evaluation.splitters import missing_classes
from eegadapt_cli.store.windows import window_entries
from eegadapt_cli.errors import EegadaptError, UsageError, listed
from eegadapt_cli.identity import digest
from eegadapt_cli.store.trained import Trained
from eegadapt_cli.montage.cap import Cap
from eegadapt_cli.montage.resolve import pick
from eegadapt_cli.progress import notice, track
from eegadapt_cli.store.records import Run
from eegadapt_cli.store.runs import Runs
from eegadapt_cli.model.config import read_blueprint
from eegadapt_cli.training.hardware import computing, device_named
from eegadapt_cli.store.save_run import confusions
from eegadapt_cli.training.problem import recipe_of, split_of
from eegadapt_cli.study.sharing import cell_key, shares_work


class _Unscorable(EegadaptError):
    """Some runs have no right score here, though others may."""


def rescore(
    stored: Runs, runs: Sequence[Run], keep: Sequence[str], on: Dataset | None, device: str
) -> list[Run]:
    """Return the runs with new test scores. One that cannot have any comes back as missing."""
    changed: dict[str, Run] = {}
    unscored: dict[str, list[Run]] = {}
    finished = [run for run in runs if run.result]
    together = grouped(finished, lambda run: cell_key(run) if shares_work(run.spec) else run.id)
    with computing(), track("Scoring", len(finished)) as advance:
        for group in together.values():
            try:
                changed |= {run.id: run for run in _scored(stored, group, keep, on, device)}
            except _Unscorable as error:
                unscored.setdefault(str(error), []).extend(group)
            advance(len(group))
    for reason, group in unscored.items():
        gap = {"status": "missing", "result": None, "error": reason}
        changed |= {run.id: run.model_copy(update=gap) for run in group}
        names = listed(dict.fromkeys(run.spec.cell for run in group), 3)
        notice(f"Not scored: {counted(len(group), 'run')} of {names}. {reason}")
    # Another id for the data keeps these scores from being pooled with the stored ones.
    tested = (sorted(keep), on and on.id)
    return [
        changed.get(run.id, run).model_copy(
            update={"data_id": digest(run.data_id, tested), "input_id": None}
        )
        for run in runs
    ]


def _scored(
    stored: Runs, runs: Sequence[Run], keep: Sequence[str], on: Dataset | None, device: str
) -> list[Run]:
    if stored.lacks_encoder(runs[0]):
        raise _Unscorable(
            "Only a cell's best seed keeps its fine-tuned encoder. Repeat the `train` command with "
            "--keep-weights all to score every seed."
        )
    blueprint = read_blueprint(stored, runs[0])
    tested = _test_set(stored, runs[0], on)
    single = tested.labels_per_subject and not blueprint.labels_per_subject
    if on and single and recipe_of(runs[0].spec).recentres:
        raise _Unscorable(
            f"Each person in {on.name} has one class, which re-centering would erase."
        )
    try:
        signals = dataset_signals(tested, window_entries(stored.workspace, tested, blueprint.sfreq))
    except EegadaptError as error:
        if tested.id == current_id(stored.workspace, tested.name):
            raise
        raise _Unscorable(
            f"The recordings of that earlier version of {tested.name} have changed or gone."
        ) from error
    if keep:
        signals = _restricted(signals, keep)
    model = Trained(stored, runs, device_named(device))
    parts = zip(signals, model.matrices(signals), strict=True)
    probabilities = np.concatenate(
        [model.probabilities(each.blocks(), matrix, lambda _: None) for each, matrix in parts], 1
    )
    order = np.array([blueprint.classes.index(name) for name in tested.classes])
    labels = order[np.concatenate([each.labels for each in tested.recordings])]
    subjects = np.array([each.subject for each in tested.recordings for _ in each.labels])
    return [
        run.model_copy(update={"result": run.result.model_copy(update={"test": counts})})
        for run, own in zip(runs, probabilities, strict=True)
        for counts in [confusions(subjects, labels, own)]
        if run.result
    ]


def _test_set(stored: Runs, run: Run, on: Dataset | None) -> Dataset:
    """Return the test subjects of the run's dataset, or those of `on` that it has never seen."""
    own = load_dataset(stored.workspace, run.spec.dataset, run.data_id)
    split = split_of(own, run.spec)
    if on is None:
        kept = [each for each in own.recordings if split[each.subject] == "test"]
        return own.model_copy(update={"recordings": tuple(kept)})
    _check_alike(own, on)
    seen = [each for each in own.recordings if split[each.subject] != "test"]
    both = [*seen, *on.recordings]
    pairs = copies([each.sha256 for each in both], [each.sketch for each in both])
    known = {both[later].subject for earlier, later in pairs if earlier < len(seen) <= later}
    test = [each for each in on.recordings if each.split == "test"]
    kept = [each for each in test if each.subject not in known]
    if not kept:
        raise UsageError(
            f"{on.name} has no test subject that run {run.id} was not trained or validated on. "
            "Prepare it with a split that has one."
        )
    if missing := missing_classes(on.classes, (set(each.labels) for each in kept)):
        raise UsageError(
            f"The test subjects of {on.name} that run {run.id} has not seen have no window of the "
            f"class {listed(missing)}. Prepare it with a test split that has every class."
        )
    if left := sorted(known & {each.subject for each in test}):
        notice(f"Left out of {on.name}, as a run was trained or validated on them: {listed(left)}.")
    if same := sorted({e.subject for e in kept if split.get(e.subject, "test") != "test"}):
        notice(
            f"Test subjects of {on.name} share their names with people that {own.name} trains or "
            f"validates on: {listed(same)}. If they are the same people, the scores are too high."
        )
    return on.model_copy(update={"recordings": tuple(kept)})


def _check_alike(own: Dataset, other: Dataset) -> None:
    def facts(dataset: Dataset) -> dict[str, object]:
        steps = dataset.preprocessing.model_dump(include={"window", "band", "notch"})
        return steps | {"classes": sorted(dataset.classes)}

    for name, value in facts(own).items():
        if facts(other)[name] != value:
            raise UsageError(
                f"--on needs the same {name}: {own.name} has {value}, and {other.name} has "
                f"{facts(other)[name]}. Prepare {other.name} to match, or narrow --dataset."
            )


def _restricted(signals: Sequence[Signals], keep: Sequence[str]) -> list[Signals]:
    """Cut recordings to the kept channels. One that is bad in a recording stays out of it."""
    channels = {c.name: c for each in signals for c in (*each.cap.channels, *each.cap.bad)}
    everything = Cap(channels=tuple(channels.values()))
    names = {everything.names[row] for row in pick(everything, keep)}

    def cut(each: Signals) -> Signals:
        rows = [row for row, name in enumerate(each.cap.names) if name in names]
        if not rows:
            raise UsageError(f"A recording of {each.subject} has none of {listed(keep)}.")
        cap = Cap(
            channels=tuple(each.cap.channels[row] for row in rows),
            bad=tuple(channel for channel in each.cap.bad if channel.name in names),
        )
        return replace(each, cap=cap, blocks=lambda: (b[:, rows] for b in each.blocks()), key=None)

    return list(map(cut, signals))
