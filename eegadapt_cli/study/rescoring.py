"""Trained runs scored on a smaller cap or another dataset, as `predict` would classify them."""

from collections.abc import Collection, Sequence

import numpy as np

from eegadapt_cli.analysis.labels import counted
from eegadapt_cli.datasets.record import Dataset
from eegadapt_cli.errors import EegadaptError, UsageError, listed
from eegadapt_cli.evaluation.predictions import prediction_table
from eegadapt_cli.evaluation.splitters import missing_classes
from eegadapt_cli.grouping import grouped
from eegadapt_cli.identity import digest
from eegadapt_cli.model.carried import CannotCarry
from eegadapt_cli.model.routing import without
from eegadapt_cli.model.tangent import TangentModel
from eegadapt_cli.model.trained import TrainedModel
from eegadapt_cli.montage.cap import Cap
from eegadapt_cli.montage.resolve import pick
from eegadapt_cli.progress import notice, track
from eegadapt_cli.store.datasets import current_id, load_dataset
from eegadapt_cli.store.detections import event_rules
from eegadapt_cli.store.model_parts import read_config
from eegadapt_cli.store.overlaps import subjects_with_copies
from eegadapt_cli.store.records import Run
from eegadapt_cli.store.runs import Runs
from eegadapt_cli.store.scores import summed_up
from eegadapt_cli.store.trained import load_run, trained_arrays
from eegadapt_cli.store.training_data import model_windows, own_part, training_data
from eegadapt_cli.training.stacking import centring_units
from eegadapt_cli.windows import Windows


class _Unscorable(EegadaptError):
    """Some runs have no right score here, though others may."""


def rescore(
    stored: Runs, runs: Sequence[Run], keep: Sequence[str], on: Dataset | None, device: str
) -> list[Run]:
    """Return the runs with new test scores. One that cannot have any comes back as missing."""
    changed: dict[str, Run] = {}
    unscored: dict[str, list[Run]] = {}
    finished = [run for run in runs if run.result]
    together = grouped(finished, lambda run: run.cell_key if run.spec.shares_work else run.id)
    with track("Scoring", len(finished)) as advance:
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
    if on and runs[0].spec.personal:
        raise _Unscorable("--on tests new people, and these models are each one person's own.")
    config = read_config(stored, runs[0])
    tested = _test_set(stored, runs[0], on)
    single = tested.labels_per_subject and not config.labels_per_subject
    if on and single and runs[0].spec.recipe.recentres:
        raise _Unscorable(
            f"Each person in {on.name} has one class, which re-centering would erase."
        )
    try:
        windows, rows = _test_windows(stored, runs[0], tested)
    except EegadaptError as error:
        if tested.id == current_id(stored.workspace, tested.name):
            raise
        raise _Unscorable(
            f"The recordings of that earlier version of {tested.name} have changed or gone."
        ) from error
    parts = _with_calibrations(stored, runs[0], windows, on)
    if config.centres:
        units = dict(zip(windows.recording_index, centring_units(windows), strict=True))
        people = grouped(units, units.__getitem__).values()
        each_own = (windows.with_recordings(windows.recordings[at] for at in own) for own in people)
        parts = [(own, own) for own in each_own]
    order = {each.name: at for at, each in enumerate(windows.recordings)}
    if keep:
        parts = [
            (_restricted(own, keep), group and _restricted(group, keep)) for own, group in parts
        ]
    model = load_run(stored, runs[0]).on(device)
    states = [trained_arrays(stored, run) for run in runs] if len(runs) > 1 else []
    by_seed = np.concatenate([_values(model, states, *part) for part in parts], 1)
    windows = windows.with_recordings(each for own, _ in parts for each in own.recordings)
    table = windows.table.assign(subject=runs[0].spec.subject or windows.table["subject"])
    rows = np.argsort(table["recording"].map(order).to_numpy(), kind="stable")[rows]
    scored = []
    for run, values in zip(runs, by_seed, strict=True):
        assert run.result is not None
        predictions = prediction_table(table.iloc[rows], model.task, values[rows])
        rules = event_rules(stored.workspace, run)
        scores = summed_up(predictions, run.spec, tested.preprocessing.window, rules)
        scored.append(run.model_copy(update={"result": run.result.model_copy(update=scores)}))
    return scored


def _test_windows(stored: Runs, run: Run, tested: Dataset) -> tuple[Windows, np.ndarray | slice]:
    """Return the windows to predict, and the rows to score. A session is re-centred as a whole."""
    if not run.spec.personal:
        return model_windows(stored.workspace, tested, run.spec), slice(None)
    data = training_data(stored.workspace, tested, run.spec)
    return data.windows, data.split.test


def _values(
    model: TrainedModel,
    states: Sequence[dict[str, np.ndarray]],
    windows: Windows,
    calibration: Windows | None,
) -> np.ndarray:
    """Return (seeds, windows, outputs). `states` are those of several seeds on one encoder."""
    try:
        routed = model.routed(windows, calibration, checked=False)
    except CannotCarry as error:
        raise _Unscorable(str(error)) from error
    if not states or isinstance(model, TangentModel):  # whose seeds are all the same
        return np.stack([model.outputs(routed)[0]] * max(len(states), 1))
    from eegadapt_cli.model.neural import NeuralModel

    assert isinstance(model, NeuralModel)
    if any(readout.carried for readout in routed.readouts):
        notice("On another cap, the seeds of a frozen encoder share one head, and so one score.")
    return model.values_of_seeds(routed, states)


def _with_calibrations(
    stored: Runs, run: Run, windows: Windows, on: Dataset | None
) -> list[tuple[Windows, Windows | None]]:
    """Set apart those whose own mean would erase their class.

    As in training, they get the group's mean. In another dataset they are left out.
    """
    if not run.spec.recipe.recentres:
        return [(windows, None)]
    dataset = on or load_dataset(stored.workspace, run.spec.dataset, run.data_id)
    skewed: Collection[str | None] = ()
    if run.spec.personal:
        skewed = training_data(stored.workspace, dataset, run.spec).skewed
    elif dataset.evened or (on and not on.paper):
        skewed = dataset.skewed_subjects
    usual, apart = (
        windows.with_recordings(r for r in windows.recordings if (r.subject in skewed) == flag)
        for flag in (False, True)
    )
    if not apart.recordings:
        return [(windows, None)]
    if on is None:
        group = training_data(stored.workspace, dataset, run.spec).group
        return [(own, mean) for own, mean in ((usual, None), (apart, group)) if own.recordings]
    if len({target for each in usual.recordings for target in each.targets or ()}) < len(
        on.classes
    ):
        raise _Unscorable("The test people have mostly one class each, which re-centering erases.")
    left = dict.fromkeys(each.subject for each in apart.recordings)
    notice(f"Not scored, as re-centering would erase their class: {listed(left)}.")
    return [(usual, None)]


def _test_set(stored: Runs, run: Run, on: Dataset | None) -> Dataset:
    """Return the test subjects of the run's dataset, or those of `on` that it has never seen."""
    own = load_dataset(stored.workspace, run.spec.dataset, run.data_id)
    if run.spec.personal:
        return own_part(own, run.spec)
    split = own.splitter(run.spec.folds).assign(own.subject_classes, run.spec.fold or 0)
    if on is None:
        return own.only(each for each in own.recordings if split[each.subject] == "test")
    _check_alike(own, on)
    seen = {subject for subject, part in split.items() if part != "test"}
    known = subjects_with_copies(stored.workspace, own, seen, on)
    parts = on.split_by_subject
    test = [each for each in on.recordings if parts[each.subject] == "test"]
    kept = [each for each in test if each.subject not in known]
    if not kept:
        raise UsageError(
            f"{on.name} has no test subject that run {run.id} was not trained or validated on. "
            "Prepare it with a split that has one."
        )
    tested = on.only(kept)
    if missing := missing_classes(on.classes, tested.subject_classes.values()):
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
    return tested


def _check_alike(own: Dataset, other: Dataset) -> None:
    def facts(dataset: Dataset) -> dict[str, object]:
        steps = dataset.preprocessing.model_dump(
            include={"window", "band", "notch", "tmin", "baseline"}
        )
        return steps | {"classes": sorted(dataset.classes)}

    for name, value in facts(own).items():
        if facts(other)[name] != value:
            raise UsageError(
                f"--on needs the same {name}: {own.name} has {value}, and {other.name} has "
                f"{facts(other)[name]}. Prepare {other.name} to match, or narrow --dataset."
            )


def _restricted(windows: Windows, keep: Sequence[str]) -> Windows:
    """Cut recordings to the kept channels. One that is bad in a recording stays out of it."""
    channels = {c.name: c for cap in windows.caps for c in (*cap.channels, *cap.bad)}
    everything = Cap(channels=tuple(channels.values()))
    names = {everything.names[row] for row in pick(everything, keep)}

    for each in windows.recordings:
        if not names & set(each.cap.names):
            raise UsageError(f"A recording of {each.subject} has none of {listed(keep)}.")
    return windows.with_recordings(
        without(each, set(channels) - names) for each in windows.recordings
    )
