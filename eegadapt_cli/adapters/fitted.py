"""An adapter that is fitted to its training caps, and keeps their matrices as numbers."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from eegadapt_cli.adapters.adaptation import (
    Adaptation,
    Group,
    padded_stack,
    tell_estimated,
    tell_unused,
)
from eegadapt_cli.adapters.covariance import Covariance, mean_covariances
from eegadapt_cli.adapters.matrices import MatrixBuilder
from eegadapt_cli.adapters.recentring import whitener
from eegadapt_cli.adapters.registry import ADAPTERS, Recipe
from eegadapt_cli.adapters.sites import is_located, layouts
from eegadapt_cli.adapters.targets import target_cap
from eegadapt_cli.backbones.description import Backbone
from eegadapt_cli.cache.entries import Cache
from eegadapt_cli.cache.rows import Computed
from eegadapt_cli.errors import EegadaptError, UsageError
from eegadapt_cli.identity import digest
from eegadapt_cli.montage.cap import Cap
from eegadapt_cli.progress import track
from eegadapt_cli.windows import RecordingWindows, Windows

MOST_STORED_CAPS = 16  # beside the training layouts; digitised caps differ for every person
CHECK_TOLERANCE = 1e-4


@dataclass
class FittedAdapter:
    """Takes windows of any cap to a model's channels.

    `stored` holds what never has to be computed again, by step and cap. Another cap, and a step
    that is fitted to each person, need the adapter's code. That code must first repeat `checks`,
    the matrices that it gave for a fixed signal in training, so that an edit cannot pass unseen.
    """

    builder: MatrixBuilder
    backbone: Backbone | None
    stored: dict[tuple[str, Cap], np.ndarray] = field(default_factory=dict)
    checks: dict[str, np.ndarray] = field(default_factory=dict)
    people: dict[Group, np.ndarray] = field(default_factory=dict)  # see `remember`
    _trusted: set[str] = field(default_factory=set)

    @classmethod
    def fit(cls, recipe: Recipe, backbone: Backbone | None, caps: Sequence[Cap]) -> "FittedAdapter":
        """Choose the model's channels for the training recordings' caps, and store their steps."""
        if reason := recipe.refusal(backbone, caps):
            raise UsageError(reason)
        good = {name for cap in caps for name in cap.names}
        # Channels that training would only ever see as zero are bad.
        training_caps = tuple(
            cap.with_bad(c.name for c in cap.channels if c.name not in good and not is_located(c))
            for cap in layouts(caps)
        )
        builder = MatrixBuilder(recipe, target_cap(recipe, backbone, training_caps), training_caps)
        common = [cap for cap, _ in Counter(caps).most_common(MOST_STORED_CAPS)]
        return cls.storing(builder, backbone, [*common, *training_caps])

    @classmethod
    def storing(
        cls, builder: MatrixBuilder, backbone: Backbone | None, caps: Iterable[Cap]
    ) -> "FittedAdapter":
        """Return an adapter that stores what today's code gives for these caps."""
        adapter = cls(builder, backbone)
        for cap in dict.fromkeys(caps):
            adapter.store(cap)
        steps = ["spatial", "recentring"] if builder.recipe.recentres else ["spatial"]
        adapter.checks = {step: adapter._check_matrix(step) for step in steps}
        adapter._trusted = set(steps)
        return adapter

    @property
    def recipe(self) -> Recipe:
        return self.builder.recipe

    @property
    def target(self) -> Cap:
        return self.builder.target

    def refusal(self, caps: Sequence[Cap]) -> str | None:
        """Return why recordings with these caps cannot be adapted, or None."""
        judged = self.builder.training_caps if self.recipe.first.keeps_cap else caps
        return self.recipe.refusal(self.backbone, judged)

    def store(self, cap: Cap) -> None:
        """Keep the steps for a cap that do not depend on a person's signal."""
        if not self.recipe.first.fitted:
            self.stored["spatial", cap] = self._spatial(cap)
        if (inputs := self._layer_input(cap)) is not None:
            self.stored["layer_input", cap] = inputs

    def remember(self, adaptation: Adaptation) -> None:
        """Keep these people's matrices: their later windows, maybe of one class, change none."""
        if self.recipe.per_subject:
            for (subject, cap), matrix in zip(adaptation.groups, adaptation.matrices, strict=True):
                self.people[subject, cap] = matrix[:, : len(cap.channels)]

    def adapt(
        self,
        windows: Windows,
        calibration: Windows | None = None,
        cache: tuple[Cache, object] | None = None,
    ) -> Adaptation:
        """Return each recording's matrix.

        One that is fitted to a person comes from `calibration`, else from all of that subject's
        windows. `cache` is where to keep such matrices, and the version of the adapters' code.
        """
        recipe, caps = self.recipe, windows.caps
        if reason := self.refusal(caps):
            raise UsageError(reason)
        keys = [(r.subject if recipe.per_subject else None, r.cap) for r in windows.recordings]
        if recipe.per_subject:
            built = self._per_person(windows, calibration, cache)
        else:
            built = {(None, cap): self._spatial(cap) for cap in caps}
        index = {group: number for number, group in enumerate(built)}
        group = np.array([index[key] for key in keys])
        result = Adaptation(group, list(built), padded_stack(list(built.values())))
        if recipe.learned:
            result = self._with_layer(result)
        tell_unused(self.builder, self.backbone, result)
        tell_estimated(self.builder, caps)
        return result

    def _per_person(
        self, windows: Windows, calibration: Windows | None, cache: tuple[Cache, object] | None
    ) -> dict[Group, np.ndarray]:
        people: dict[str | None, list[RecordingWindows]] = {}
        for recording in windows.recordings:
            people.setdefault(recording.subject, []).append(recording)
        built: dict[Group, np.ndarray] = {}
        with track(f"Building {self.recipe.name} matrices", len(people)) as advance:
            for subject, recordings in people.items():
                caps = list(dict.fromkeys(recording.cap for recording in recordings))
                if calibration is not None:
                    matrices = self._fit_person(caps, calibration.recordings)
                elif all((subject, cap) in self.people for cap in caps):
                    matrices = [self.people[subject, cap] for cap in caps]
                else:
                    matrices = self._cached_person(caps, recordings, cache)
                built |= {(subject, cap): m for cap, m in zip(caps, matrices, strict=True)}
                advance(1)
        return built

    def _cached_person(
        self,
        caps: Sequence[Cap],
        recordings: Sequence[RecordingWindows],
        cache: tuple[Cache, object] | None,
    ) -> list[np.ndarray]:
        content = [(recording.data.key, recording.cap) for recording in recordings]
        if cache is None or any(key is None for key, _ in content):
            return self._fit_person(caps, recordings)
        (entries, version), recipe, builder = cache, self.recipe, self.builder
        key = digest(
            version,
            (recipe.spatial, recipe.recentring, recipe.reference),
            builder.target,
            builder.training_caps if builder.via_training_cap else None,
            content,
        )
        stack = entries.array(key, lambda: padded_stack(self._fit_person(caps, recordings)))
        return [matrix[:, : len(cap.channels)] for cap, matrix in zip(caps, stack, strict=True)]

    def _fit_person(
        self, caps: Sequence[Cap], recordings: Sequence[RecordingWindows]
    ) -> list[np.ndarray]:
        """Return a matrix for each of `caps`, fitted on all of one person's recordings together."""
        seen = cache(lambda: mean_covariances(recordings))
        every = dict.fromkeys([*caps, *(recording.cap for recording in recordings)])
        spatial = {cap: self._spatial(cap, seen) for cap in every}
        if not self.recipe.recentres:
            return [spatial[cap] for cap in caps]
        self._verify("recentring")
        white = self._whitener([(recording, spatial[recording.cap]) for recording in recordings])
        return [white @ spatial[cap] for cap in caps]

    def _with_layer(self, fixed: Adaptation) -> Adaptation:
        """Add what the learned layer reads."""
        caps = [cap for _, cap in fixed.groups]
        inputs = {cap: self._layer_input(cap) for cap in dict.fromkeys(caps)}
        layer = {cap: self.builder.layer_index(cap) for cap in inputs}
        read = [matrix for cap in caps if (matrix := inputs[cap]) is not None]
        spread = self.builder.initial_spread()
        assert spread is not None
        basis = padded_stack(read, spread.shape[-1]) if read else fixed.matrices
        return replace(fixed, basis=basis, layer=np.array([layer[cap] for cap in caps]))

    def _spatial(self, cap: Cap, seen: Callable[[], list[Covariance]] = list) -> np.ndarray:
        if ("spatial", cap) in self.stored:
            return self.stored["spatial", cap]
        self._verify("spatial")
        return self.builder.spatial(cap, seen)

    def _layer_input(self, cap: Cap) -> np.ndarray | None:
        if ("layer_input", cap) in self.stored:
            return self.stored["layer_input", cap]
        if (inputs := self.builder.layer_input(cap)) is not None:
            self._verify("spatial")
        return inputs

    def _whitener(self, recordings: Sequence[tuple[RecordingWindows, np.ndarray]]) -> np.ndarray:
        assert self.recipe.recentring is not None
        return whitener(recordings, ADAPTERS[self.recipe.recentring].load())

    def _verify(self, step: str) -> None:
        if step in self._trusted or step not in self.checks:
            return
        now, then = self._check_matrix(step), self.checks[step]
        if now.shape != then.shape or abs(now - then).max() > CHECK_TOLERANCE * abs(then).max():
            raise EegadaptError(
                f"The adapter {self.recipe.name} no longer computes what it did when this model "
                "was trained, and this recording needs a matrix that the model does not hold. "
                "Install the version that trained it, or train again."
            )
        self._trusted.add(step)

    def _check_matrix(self, step: str) -> np.ndarray:
        """Apply one step to a fixed signal. The spatial one has a channel to interpolate."""
        if step == "recentring":
            return self._whitener([(_fixed_signal(self.target), np.eye(len(self.target.channels)))])
        cap = self.builder.training_caps[0]
        if len(cap.channels) > 3 and all(map(is_located, cap.channels)):
            with suppress(Exception):  # a plug-in may need every channel
                return self._spatial_check(cap.with_bad([cap.names[len(cap.names) // 2]]))
        return self._spatial_check(cap)

    def _spatial_check(self, cap: Cap) -> np.ndarray:
        spatial = self.builder.spatial(cap, lambda: mean_covariances([_fixed_signal(cap)]))
        inputs = self.builder.layer_input(cap)
        return spatial if inputs is None else np.concatenate([spatial, inputs])


def _fixed_signal(cap: Cap) -> RecordingWindows:
    # The one generator of NumPy whose stream is guaranteed never to change.
    noise = np.random.RandomState(0).normal(0, 1e-5, (3, len(cap.channels), 64)).cumsum(axis=1)
    return RecordingWindows("check", cap, Computed.of(noise), range(len(noise)))
