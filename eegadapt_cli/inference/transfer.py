"""Trained runs scored on a smaller cap or another dataset, without training again."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from eegadapt_cli.adapters.adaptation import Signals, dataset_signals
from eegadapt_cli.analysis.cells import grouped
from eegadapt_cli.datasets.record import Dataset, load_dataset
from eegadapt_cli.datasets.windows import window_entries
from eegadapt_cli.errors import UsageError, listed
from eegadapt_cli.identity import digest
from eegadapt_cli.inference.trained import Trained, missing_encoder
from eegadapt_cli.montage.cap import Cap
from eegadapt_cli.montage.resolve import pick
from eegadapt_cli.progress import notice, track
from eegadapt_cli.store.records import Run
from eegadapt_cli.store.runs import Runs
from eegadapt_cli.training.blueprint import read_blueprint
from eegadapt_cli.training.hardware import computing, device_named
from eegadapt_cli.training.outcome import confusions
from eegadapt_cli.training.problem import split_of
from eegadapt_cli.training.sharing import cell_key, shares_work


def rescore(
    stored: Runs, runs: Sequence[Run], keep: Sequence[str], on: Dataset | None, device: str
) -> list[Run]:
    """Return the runs with new test scores. One without its weights comes back as missing."""
    changed: dict[str, Run] = {}
    usable = [run for run in runs if run.result and not stored.lacks_encoder(run)]
    together = grouped(usable, lambda run: cell_key(run) if shares_work(run.spec) else run.id)
    with computing(), track("Scoring", len(usable)) as advance:
        for group in together.values():
            changed |= {run.id: run for run in _scored(stored, group, keep, on, device)}
            advance(len(group))
    lacking = [run for run in runs if run.result and run.id not in changed]
    for run in lacking:
        gap = {"status": "missing", "result": None, "error": missing_encoder(run)}
        changed[run.id] = run.model_copy(update=gap)
    if lacking:
        notice(
            f"{len(lacking)} runs are not scored: only a cell's best seed keeps its fine-tuned "
            "encoder. Repeat their `train` command with --keep-weights all to score every seed."
        )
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
    blueprint = read_blueprint(stored, runs[0])
    tested = _test_set(stored, runs[0], on)
    signals = dataset_signals(tested, window_entries(stored.workspace, tested, blueprint.sfreq))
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
    seen = {each.sha256 for each in own.recordings if split[each.subject] != "test"}
    known = {each.subject for each in on.recordings if each.sha256 in seen}
    test = [each for each in on.recordings if each.split == "test"]
    kept = [each for each in test if each.subject not in known]
    if not kept:
        raise UsageError(
            f"{on.name} has no test subject that run {run.id} was not trained or validated on. "
            "Prepare it with a split that has one."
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
