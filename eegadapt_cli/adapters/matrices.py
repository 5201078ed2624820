"""The fixed matrices of a recipe: its spatial step, referenced, and then re-centred."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from eegadapt_cli.adapters.harmonics import COEFFICIENTS, harmonics_at
from eegadapt_cli.adapters.recentring import whitener
from eegadapt_cli.adapters.referencing import average, can_average, centred, recover, referential
from eegadapt_cli.adapters.registry import ADAPTERS, Recipe
from eegadapt_cli.adapters.signals import Moments, Signals, moments
from eegadapt_cli.adapters.transfer import nearest, onto
from eegadapt_cli.errors import EegadaptError
from eegadapt_cli.montage.cap import Cap


@dataclass(frozen=True)
class Builder:
    """Builds the matrices that take any cap to one target under one recipe."""

    recipe: Recipe
    target: Cap
    home: tuple[Cap, ...]

    @property
    def via_home(self) -> bool:
        """Whether a recording is first mapped onto a training cap."""
        return self.recipe.first.keeps_cap or self.recipe.spatial is None

    def person(self, recordings: Sequence[Signals]) -> dict[Cap, np.ndarray]:
        """Return a matrix for each cap of one person, fitted on all their recordings together."""
        seen = cache(lambda: moments(recordings))
        caps = dict.fromkeys(recording.cap for recording in recordings)
        matrices = {cap: self.spatial(cap, seen) for cap in caps}
        if self.recipe.recentring is None:
            return matrices
        mean = ADAPTERS[self.recipe.recentring].load()
        white = whitener([(each, matrices[each.cap]) for each in recordings], mean)
        return {cap: white @ matrix for cap, matrix in matrices.items()}

    def spatial(self, cap: Cap, seen: Callable[[], list[Moments]]) -> np.ndarray:
        """Return the spatial step (targets, channels), with the reference folded in."""
        adapter = self.recipe.first
        source, inputs, averaged = self._inputs(cap)
        if adapter.harmonics:
            matrix = self.coefficients(cap)
            if self.target == COEFFICIENTS:
                return matrix
            matrix = harmonics_at(self.target) @ matrix
        else:
            arguments = (self.target, seen) if adapter.fitted else (self.target,)
            matrix = self._checked(self.target, source, *arguments) @ inputs
        # Rows that an adapter leaves empty stay so; the mean of all rows is zero just the same.
        return centred(matrix, matrix.any(axis=1) & referential(self.target) & averaged)

    def coefficients(self, cap: Cap) -> np.ndarray:
        """Return the matrix (25, channels) of a harmonic adapter."""
        source, inputs, _ = self._inputs(cap)
        return self._checked(COEFFICIENTS, source) @ inputs

    def _inputs(self, cap: Cap) -> tuple[Cap, np.ndarray, bool]:
        """Return what the adapter reads, the matrix that gives it, and whether that averages."""
        wanted = self.recipe.reference == "average"
        if self.via_home:
            home = self.home[nearest(cap, self.home)]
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
