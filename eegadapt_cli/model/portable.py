"""A model on any cap: the head for each recording's electrodes, and what is known of it.

This module does not import torch.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from eegadapt_cli.adapters.fitted import FittedAdapter
from eegadapt_cli.adapters.referencing import can_average
from eegadapt_cli.adapters.sites import by_name, matches
from eegadapt_cli.cache.spool import Table
from eegadapt_cli.errors import EegadaptError, UsageError, error_context, listed
from eegadapt_cli.evaluation.accuracy import Accuracy
from eegadapt_cli.evaluation.task import Task
from eegadapt_cli.grouping import grouped
from eegadapt_cli.model.calibration import calibration_fault
from eegadapt_cli.model.card import ModelCard
from eegadapt_cli.model.carried import ONTO, CannotCarry, CarriedHead
from eegadapt_cli.model.config import ModelConfig
from eegadapt_cli.model.familiar import Familiar
from eegadapt_cli.model.routing import Route, find_route, moved, on_route, with_shared_faults
from eegadapt_cli.montage.cap import Cap
from eegadapt_cli.progress import notice
from eegadapt_cli.windows import RecordingWindows, Windows

Carry = Callable[["PortableModel", Route], CarriedHead]


@dataclass(frozen=True, eq=False)
class Readout:
    """The head that serves a route."""

    route: Route
    accuracy: Accuracy | None
    centred: bool = False  # on a calibration, by a model that does without one too
    arrays: dict[str, np.ndarray] | None = None  # of a carried head; None is the trained one

    @property
    def carried(self) -> bool:
        return self.arrays is not None

    @property
    def onto(self) -> np.ndarray | None:
        """The matrix (home, cap) of a foreign cap."""
        return (self.arrays or {}).get(ONTO)

    def reads(self, recording: RecordingWindows) -> RecordingWindows:
        """Return a recording as the adapter gets it."""
        if self.route.foreign and self.onto is None:  # unmeasured, so the adapter alone maps it
            return recording
        cut = on_route(recording, self.route)
        if self.onto is None:
            return cut
        matrix = (self.onto @ by_name(cut.cap, self.route.cap)).astype(np.float32)
        return moved(cut, self.route.home, partial(np.matmul, matrix))


@dataclass(frozen=True)
class Routed:
    """Windows as the adapter gets them, with each recording's matrix and head."""

    windows: Windows
    matrices: list[np.ndarray]
    readouts: list[Readout]
    calibrations: dict[Readout, Windows]  # as the adapter gets them

    def whole_matrix(self, index: int, cap: Cap) -> np.ndarray:
        """Return a recording's matrix (targets, channels) for the cap that it came with."""
        readout, matrix = self.readouts[index], self.matrices[index]
        if readout.onto is None:
            reading = by_name(cap, self.windows.recordings[index].cap)
        else:
            reading = readout.onto @ by_name(cap, readout.route.cap)
        return matrix @ reading.astype(matrix.dtype)


class PortableModel(ABC):
    """A trained model that takes other caps through heads that were fitted for them.

    `carried` holds such heads by their routes' keys, and `carry` fits more.
    """

    def __init__(
        self,
        config: ModelConfig,
        adapter: FittedAdapter,
        card: ModelCard,
        carry: Carry | None = None,
        familiar: Familiar | None = None,
    ) -> None:
        self.config, self.adapter = config, adapter
        assert config.task is not None
        self.task: Task = config.task
        self.card, self.carry, self.familiar = card, carry, familiar
        self.carried: dict[str, CarriedHead] = {}

    def spatial(self, windows: Windows, calibration: Windows | None = None) -> list[np.ndarray]:
        """Return each recording's matrix (targets, channels), in float32."""
        made = self.adapter.adapt(windows, calibration)
        return [made.fixed_matrix(at).astype(np.float32) for at in range(len(windows.recordings))]

    @abstractmethod
    def outputs(self, routed: Routed) -> tuple[np.ndarray, list[bool | None]]:
        """Return what `values` does, without a word to the user."""

    @property
    @abstractmethod
    def width(self) -> int:
        """How many numbers of each window are held while a head is fitted."""

    def feature_table(self, windows: Windows, matrices: list[np.ndarray]) -> Table:
        """Return what a linear head reads behind these `spatial` matrices. A stack has no such."""
        raise NotImplementedError

    def is_changed(self) -> bool:
        """Tell whether the weights have been trained on since they were tested."""
        return False

    def carried_head(self, route: Route) -> CarriedHead:
        """Return the head that is fitted for a route, or raise `CannotCarry`."""
        self._forget_if_changed()
        return self._held_or_fitted(route)

    def _held_or_fitted(self, route: Route) -> CarriedHead:
        if route.key not in self.carried:
            if self.carry is not None:
                self._forget_if_changed()
            if self.carry is None:
                raise CannotCarry(self.card.how_to_carry())
            self.carried[route.key] = self.carry(self, route)
        return self.carried[route.key]

    def readout(self, route: Route, *, centred: bool = False, force: bool = False) -> Readout:
        """Return a route's head. Where none can be fitted, only `force` gives the trained one."""
        if route.as_trained:
            accuracy = self.card.accuracy_on(self.config.caps.index(route.home), centred)
            # Of several training caps, one may have had no test people. It is carried to.
            if accuracy or len(self.config.caps) == 1:
                return Readout(route, accuracy, centred)
        try:
            carried = self.carried_head(route)
        except CannotCarry as error:
            if force:
                return Readout(route, None, centred)
            raise CannotCarry(f"The model has not been measured on {route}. {error}") from None
        return Readout(route, carried.scores(centred), centred, carried.arrays)

    def check(self, readout: Readout, *, force: bool = False) -> None:
        """Refuse a head whose accuracy is unknown or not above chance, and tell what is in use."""
        route, accuracy = readout.route, readout.accuracy
        if accuracy is None:
            problem = f"The model's accuracy on {route} has not been measured."
        elif not self.is_above_chance(readout):
            more = "people" if self.card.evaluation == "cross-subject" else "trials or sessions"
            fix = f"Train it on more {more}, or try another model"
            if not route.as_trained:
                fix = f"Use more of the training electrodes, or train on more {more}"
            if self._gain_by_calibration(readout):
                fix = f"Give --calibration FILE: {self._gain_by_calibration(readout)}"
            problem = f"On {route} the model is not above chance: it scores {accuracy}. {fix}."
        else:
            _tell(readout)
            if gain := self._gain_by_calibration(readout):
                notice(f"With --calibration FILE it does better: {gain}.")
            return
        _refuse(problem, force)

    def _gain_by_calibration(self, readout: Readout) -> str | None:
        if readout.centred or not self.config.centres or not readout.accuracy:
            return None
        better = self.readout(readout.route, centred=True).accuracy
        if not better or not better.above_chance or better.lead <= readout.accuracy.lead:
            return None
        return (
            "given unlabelled recordings of the same person and day that span the conditions, it "
            f"scores {better}"
        )

    def is_above_chance(self, readout: Readout) -> bool:
        """Tell whether a head may be used.

        A trained head's few test people may leave that open. Then a head that is cross-validated
        over all people decides, if there can be one.
        """
        accuracy = readout.accuracy
        if accuracy is None or accuracy.lead <= 0:
            return False
        everybody = readout.carried or accuracy.cross_validated or self.card.cross_validated
        if accuracy.above_chance or everybody:
            return accuracy.above_chance
        try:
            over_all = self._held_or_fitted(readout.route).scores(readout.centred)
        except CannotCarry:
            return True
        return over_all is not None and over_all.above_chance

    def routed(
        self,
        windows: Windows,
        calibration: Windows | None = None,
        *,
        checked: bool = True,
        force: bool = False,
    ) -> Routed:
        """Find each recording's head and matrix. Unless `checked`, a head may be at chance."""
        if checked:
            self._forget_if_changed()
        if checked and any(each.slid for each in windows.recordings):
            _refuse(
                "The model was trained on windows at events, and its accuracy between them has "
                "not been measured.",
                force,
                "Leave out --stride.",
            )
        self.adapter.check_lengths(windows)
        recordings = list(windows.recordings)
        unlabelled = list(calibration.recordings if calibration else ())
        centred = bool(self.config.centres and unlabelled)
        needs_same_cap = self.adapter.recipe.recentres or centred
        fault = None
        if checked and needs_same_cap and calibration:
            fault = calibration_fault(self.config, calibration)
        if fault:
            _refuse(fault, force)
        if needs_same_cap:
            recordings, unlabelled = with_shared_faults(recordings, unlabelled)
        routes = [self._route(each) for each in recordings]
        calibrations = [(self._route(each), each) for each in unlabelled]
        found, read_calibrations = {}, {}
        for indices in grouped(range(len(routes)), lambda at: routes[at].key).values():
            with error_context(recordings[indices[0]].name):
                readout = self.readout(routes[indices[0]], centred=centred, force=force)
                if fault:
                    readout = replace(readout, accuracy=None)
                elif checked:
                    self.check(readout, force=force)
            own = windows.with_recordings(readout.reads(recordings[at]) for at in indices)
            _tell_unread(recordings[indices[0]], readout.route)
            theirs = [readout.reads(r) for route, r in calibrations if readout.route.serves(route)]
            if calibrations and not theirs and needs_same_cap:
                raise UsageError(
                    f"No calibration file has the electrodes of {own.recordings[0].name}. "
                    "Calibrate with that cap, or give --channels that all the files have."
                )
            if theirs:
                read_calibrations[readout] = windows.with_recordings(theirs)
            matrices = self.spatial(own, read_calibrations.get(readout))
            for at, recording, matrix in zip(indices, own.recordings, matrices, strict=True):
                found[at] = (recording, matrix, readout)
        read, every, readouts = zip(*(found[at] for at in range(len(routes))), strict=True)
        return Routed(windows.with_recordings(read), list(every), list(readouts), read_calibrations)

    def _forget_if_changed(self) -> None:
        """Drop all that was measured, if the weights have been trained on since."""
        if self.is_changed():
            self.card, self.carry, self.carried = self.card.unmeasured(), None, {}

    def _route(self, recording: RecordingWindows) -> Route:
        with error_context(recording.name):
            route = find_route(recording.cap, self.config.caps, self.adapter)
        # A model file cannot fit a head for this digitisation of a net, but may hold another's.
        for key, head in self.carried.items() if self.carry is None else ():
            if route.foreign and head.foreign:
                held = replace(route, cap=head.foreign)
                if held.key == key and held.serves(route):
                    return held
        return route

    def values(self, routed: Routed) -> tuple[np.ndarray, list[bool | None]]:
        """Return (windows, outputs): each class's probability, or the predicted number.

        Also tell for each recording whether its features lie far outside the training data's.
        """
        values, far = self.outputs(routed)
        for recording in compress(routed.windows.recordings, far):
            notice(
                f"The features of {recording.name} lie far outside the training data's, so the "
                "expected accuracy may not hold for it. Check its unit, montage and task."
            )
        return values, far


def _refuse(problem: str, force: bool, *fixes: str) -> None:
    if not force:
        raise EegadaptError(" ".join([problem, *fixes, "--force predicts all the same."]))
    notice(problem)


def _tell_unread(recording: RecordingWindows, route: Route) -> None:
    read = set(matches(recording.cap, route.cap).values())
    if unread := [name for row, name in enumerate(recording.cap.names) if row not in read]:
        why = "have no position" if route.foreign else "are not in the training cap"
        notice(f"The model leaves out channels that {why}: {listed(unread, 64)}.")


def _tell(readout: Readout) -> None:
    route, accuracy = readout.route, readout.accuracy
    assert accuracy is not None
    if readout.carried:
        simulated = " That cap was simulated from the training cap." if route.foreign else ""
        notice(f"Using a head fitted for {route}. It scores {accuracy}.{simulated}")
    elif not accuracy.new_people:
        notice(f"The model scores {accuracy}.")
    elif not accuracy.above_chance:
        notice(f"The model scores {accuracy}. That is too few people to be sure of it.")
    if readout.centred:
        notice(
            "The expected accuracy holds if the calibration is of the same person and day, and "
            "spans the conditions."
        )
    if not (route.foreign or can_average(route.cap)):
        notice("With under three electrodes, this holds only for the training data's reference.")
