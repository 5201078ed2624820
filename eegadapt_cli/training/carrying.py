"""Carrying a model to another cap: its training windows pass through it, and a head is fitted."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from eegadapt_cli.adapters.group_covariance import learn
from eegadapt_cli.adapters.sites import matches
from eegadapt_cli.adapters.transport import Transport, restoring_power
from eegadapt_cli.cache.rows import Computed, blocks_at
from eegadapt_cli.conventional.stack import Variant
from eegadapt_cli.evaluation.accuracy import Accuracy
from eegadapt_cli.evaluation.predictions import prediction_table
from eegadapt_cli.evaluation.sessions import Evaluation
from eegadapt_cli.evaluation.task import Classification
from eegadapt_cli.model.carried import ONTO, CannotCarry, CarriedHead
from eegadapt_cli.model.portable import PortableModel
from eegadapt_cli.model.routing import Route, moved, on_route
from eegadapt_cli.model.stacked import StackedModel
from eegadapt_cli.progress import muted
from eegadapt_cli.training.carried_fit import fit_head
from eegadapt_cli.training.data import TrainingData
from eegadapt_cli.training.stacking import Stacker
from eegadapt_cli.windows import RecordingWindows, Windows

MOST_WINDOWS = 5000  # fewer if their features pass `MOST_BYTES`, but at least
FEWEST_WINDOWS = 1000
MOST_BYTES = 1_000_000_000  # fixed, so that a head is the same under every memory limit
DONORS = 128  # windows of all people and classes, from which a foreign cap's noise is mixed
VAL, TEST = 1, 2  # places in a split


def carry(
    data: TrainingData,
    model: PortableModel,
    route: Route,
    evaluation: Evaluation = "cross-subject",
    measured: Accuracy | None = None,
) -> CarriedHead:
    """Fit a linear head on the training and validation people, as this route sees them.

    The penalty and the calibration come from leaving out some of them at a time. The accuracy comes
    from that and from the test people, who shape nothing. Someone whose labels trained the encoder
    or the matrix cannot be left out. If that is everybody, the accuracy must be `measured` with
    another model. In one person's `evaluation`, sessions or blocks of time are left out.
    """
    part = np.full(len(data.windows), -1)
    for index, own in enumerate(data.split):
        part[own] = index
    rows = _sample(data, part, _usable(data.windows, route) & ~data.skewed_rows, model.width)
    fit, test = (np.flatnonzero(mask) for mask in (part[rows] < TEST, part[rows] == TEST))
    held = fit[(data.config.shares_work or bool(measured)) | (part[rows[fit]] == VAL)]
    groups = []
    if not _lacks_targets(data, rows[held]):
        groups = [held[own] for own in data.inner_groups(rows[held], evaluation)]
    if not groups or len(groups[0]) == len(fit):
        raise CannotCarry(
            "Too few of the training recordings have these electrodes. Record with the training "
            "cap, or train on recordings that have them."
        )
    windows, arrays = _through(_taken(data.windows, rows), route, fit)
    with muted():  # what the adapter has to say is said of the new recording
        matrices = model.spatial(windows)
    if isinstance(model, StackedModel):
        stacker = Stacker(model.config, windows, model.summaries(windows, matrices))
        head = stacker.fit(data.task, data.weights[rows[fit]], fit, groups, test)
    else:
        features = model.feature_table(windows, matrices)
        at_most = measured.value if measured else 1.0
        head = fit_head(data, rows, features, fit, groups, test, at_most)
    by_time = not data.holds_out_people(evaluation)
    # Blocks of the one training session would flatter what is said of other sessions.
    test_alone = by_time and evaluation == "cross-session" and len(test) > 0
    held_out: Evaluation | None = evaluation
    if by_time and not test_alone:
        held_out = None if evaluation == "cross-subject" else "within-session"

    def accuracy(variant: Variant) -> Accuracy | None:
        scored, values = np.r_[head.rows, test], np.r_[head.held_out[variant], head.tested[variant]]
        table = prediction_table(data.windows.table.iloc[rows[scored]], data.task, values)
        if test_alone:
            return Accuracy.of_predictions(table.iloc[len(head.rows) :], held_out)
        return Accuracy.of_predictions(table, held_out, cross_validated=True)

    return CarriedHead(
        measured or accuracy("uncentred"),
        arrays | head.arrays,
        route.cap if route.foreign else None,
        accuracy("full") if model.config.centres else None,
    )


def _usable(windows: Windows, route: Route) -> np.ndarray:
    """Mark the rows of recordings that have the route's electrodes. A pooled dataset has others."""
    needed, fewest = (route.home, 2) if route.foreign else (route.cap, 1)
    has = {
        cap: len(matches(cap.whole(), needed)) == len(needed.channels)
        and len(matches(cap, needed)) >= fewest
        for cap in windows.caps
    }
    return np.array([has[each.cap] for each in windows.recordings])[windows.recording_index]


def _sample(data: TrainingData, part: np.ndarray, usable: np.ndarray, width: int) -> np.ndarray:
    """Return the usable rows, or an even share of each class in each part."""
    rows = np.flatnonzero(usable & (part >= 0))
    most = min(MOST_WINDOWS, max(FEWEST_WINDOWS, MOST_BYTES // (8 * width)))
    if len(rows) <= most:
        return rows
    kinds = part[rows]
    if isinstance(data.task, Classification):
        kinds = kinds + 3 * data.targets[rows]
    strata = (rows[kinds == kind] for kind in np.unique(kinds))
    evenly = (
        own[np.linspace(0, len(own) - 1, -(-len(own) * most // len(rows))).round().astype(int)]
        for own in strata
    )
    return np.sort(np.concatenate(list(evenly)))


def _lacks_targets(data: TrainingData, rows: np.ndarray) -> bool:
    return len(np.unique(data.targets[rows])) < data.task.n_outputs


def _taken(windows: Windows, rows: np.ndarray) -> Windows:
    """Return the windows in these sorted rows, still lazy."""
    owner = windows.recording_index

    def take(index: int) -> RecordingWindows:
        recording = windows.recordings[index]
        own = rows[owner[rows] == index] - np.searchsorted(owner, index)
        shape = (len(own), *recording.data.shape[1:])
        data = Computed(shape, partial(blocks_at, recording.data, own))
        onsets = [recording.onsets[at] for at in own]
        targets = recording.targets and [recording.targets[at] for at in own]
        return replace(recording, data=data, onsets=onsets, starts=None, targets=targets)

    return windows.with_recordings(map(take, np.unique(owner[rows])))


def _through(
    windows: Windows, route: Route, fit: np.ndarray
) -> tuple[Windows, dict[str, np.ndarray]]:
    """Return the windows as the route sees them, and the matrix `ONTO` if it is foreign.

    A foreign cap is simulated with what the training cap cannot see, then mapped back as its real
    recordings will be. So the head learns to rely on what both caps measure.
    """
    if not route.foreign:
        return windows.with_recordings(on_route(each, route) for each in windows.recordings), {}
    group = learn(windows, fit)
    onto = restoring_power(route.cap, route.home, group)
    trips = {cap: Transport.between(cap, route.cap, group).then(onto) for cap in windows.caps}
    caps = [windows.recordings[index].cap for index in windows.recording_index[fit]]
    [(usual, _)] = Counter(caps).most_common(1)
    alike = fit[[cap == usual for cap in caps]]
    given = _taken(windows, alike[:: -(-len(alike) // DONORS)]).recordings
    donors = trips[usual].whitened(np.concatenate([b for r in given for b in r.data.blocks()]))
    recordings = (
        moved(each, route.home, partial(trips[each.cap].sample, donors=donors, seed=index))
        for index, each in enumerate(windows.recordings)
    )
    return windows.with_recordings(recordings), {ONTO: onto.astype(np.float32)}
