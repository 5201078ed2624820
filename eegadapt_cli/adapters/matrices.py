"""The steps of a recipe that need no training: spatial, re-centering and a layer's input."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eegadapt_cli.adapters.covariance import Covariance
from eegadapt_cli.adapters.group_covariance import GroupCovariance
from eegadapt_cli.adapters.harmonics import COEFFICIENTS, harmonics_at
from eegadapt_cli.adapters.recentring import whitener
from eegadapt_cli.adapters.referencing import (
    average,
    can_average,
    centred,
    recover,
    referential,
    wiring,
)
from eegadapt_cli.adapters.registry import ADAPTERS, Recipe
from eegadapt_cli.adapters.remapping import nearest, onto
from eegadapt_cli.adapters.sites import by_name, matches
from eegadapt_cli.errors import EegadaptError
from eegadapt_cli.montage.cap import Cap
from eegadapt_cli.windows import RecordingWindows

MOST_RECENT_CAPS = 8


@dataclass(frozen=True)
class MatrixBuilder:
    """Builds the matrices that take any cap to one target under one recipe."""

    recipe: Recipe
    target: Cap
    training_caps: tuple[Cap, ...]  # with the bad channels that can be interpolated
    group: GroupCovariance | None = None  # kriging's; without it, each person gets a kernel

    @property
    def via_training_cap(self) -> bool:
        """Whether a recording is first mapped onto a training cap."""
        return self.recipe.first.keeps_cap or self.recipe.spatial is None

    @property
    def layer_per_cap(self) -> bool:
        """Whether each training cap has a learned layer that reads its channels.

        Otherwise one layer follows the fixed matrix. Reading the cap would undo a re-centering.
        """
        return self.recipe.layer is not None and not self.recipe.recentres

    def needs_signal(self, cap: Cap) -> bool:
        """Tell whether the spatial step for this cap is fitted to a person's windows."""
        adapter = self.recipe.first
        if not adapter.learns:
            return adapter.fitted
        complete = len(matches(wiring(cap)[0], self.target)) == len(self.target.channels)
        return self.group is None and not complete

    def spatial(self, cap: Cap, seen: Callable[[], list[Covariance]] = list) -> np.ndarray:
        """Return the spatial step (targets, channels), with the reference folded in."""
        adapter = self.recipe.first
        source, inputs, averaged = self._inputs(cap)
        if adapter.harmonics:
            matrix = self._coefficients(cap)
            if self.target == COEFFICIENTS:
                return matrix
            matrix = harmonics_at(self.target) @ matrix
        elif self.group is not None:
            matrix = self._kriged(self.group, source) @ inputs
        else:
            arguments = (self.target, seen) if adapter.fitted else (self.target,)
            matrix = self._checked(self.target, source, *arguments) @ inputs
        # Rows that an adapter leaves empty stay so; the mean of all rows is zero just the same.
        return centred(matrix, matrix.any(axis=1) & referential(self.target) & averaged)

    def whitener(
        self, recordings: Sequence[tuple[RecordingWindows, np.ndarray]], by_recording: bool = False
    ) -> np.ndarray:
        """Return the re-centering of one person's recordings, each with its spatial step."""
        assert self.recipe.recentring is not None
        return whitener(recordings, ADAPTERS[self.recipe.recentring].load(), by_recording)

    def layer_input(self, cap: Cap) -> np.ndarray | None:
        """Return what a learned layer reads (inputs, channels), unless that is the fixed matrix."""
        if self.layer_per_cap:
            return onto(cap, self.training_caps[self.layer_index(cap)], self.recipe.reference)
        if self.recipe.bridge and self.recipe.first.harmonics and not self.recipe.recentres:
            return self._coefficients(cap)
        return None

    def layer_index(self, cap: Cap) -> int:
        """Return which of the learned layers serves a cap."""
        return nearest(cap, self.training_caps) if self.layer_per_cap else 0

    def initial_spread(self) -> np.ndarray | None:
        """Return the standard deviations (layers, targets, inputs) of a learned layer's start."""
        recipe, caps, n_targets = self.recipe, self.training_caps, len(self.target.channels)
        if not recipe.learned:
            return None
        if not self.layer_per_cap:
            harmonic = recipe.first.harmonics and not recipe.recentres
            return np.zeros((1, n_targets, len(COEFFICIENTS.channels) if harmonic else n_targets))
        spread = np.zeros((len(caps), n_targets, max(len(cap.channels) for cap in caps)))
        for at, cap in enumerate(() if recipe.spatial else caps):
            size, unnamed = len(cap.channels), ~by_name(cap, self.target).any(axis=1)
            spread[at, unnamed, :size] = (3 * size) ** -0.5  # as torch starts a convolution
        return spread

    def _kriged(self, group: GroupCovariance, source: Cap) -> np.ndarray:
        """Interpolate. Live windows come one at a time, with the same electrodes lost in each."""
        if (matrix := self._recent.get(source)) is None:
            if len(self._recent) >= MOST_RECENT_CAPS:
                self._recent.clear()
            matrix = self._recent[source] = group.interpolation(source, self.target)
        return matrix

    @cached_property
    def _recent(self) -> dict[Cap, np.ndarray]:
        return {}

    def _coefficients(self, cap: Cap) -> np.ndarray:
        """Return the matrix (25, channels) of a harmonic adapter."""
        source, inputs, _ = self._inputs(cap)
        return self._checked(COEFFICIENTS, source) @ inputs

    def _inputs(self, cap: Cap) -> tuple[Cap, np.ndarray, bool]:
        """Return what the adapter reads, the matrix that gives it, and whether that averages."""
        wanted = self.recipe.reference == "average"
        if self.via_training_cap:
            home = self.training_caps[nearest(cap, self.training_caps)]
            return home, onto(cap, home, self.recipe.reference), wanted and can_average(cap, home)
        source, inputs = cap, np.eye(len(cap.channels))
        if self.recipe.first.needs_positions:
            source, inputs = recover(cap)
        if wanted and can_average(source):
            return source, average(source) @ inputs, True
        return source, inputs, False

    def _checked(self, result: Cap, source: Cap, *arguments: object) -> np.ndarray:
        adapter = self.recipe.first
        matrix = np.asarray(adapter.load()(source, *arguments), dtype=float)
        shape = (len(result.channels), len(source.channels))
        if matrix.shape != shape or not np.isfinite(matrix).all():
            raise EegadaptError(
                f"The adapter function {adapter.function} must return finite values of shape "
                f"{shape} (targets, sources); it returned {matrix.shape}, of which "
                f"{(~np.isfinite(matrix)).sum()} are not finite."
            )
        return matrix
