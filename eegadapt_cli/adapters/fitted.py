"""An adapter that is fitted to its training caps, and keeps their matrices as numbers."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from eegadapt_cli.adapters import gains
from eegadapt_cli.adapters.adaptation import (
    Adaptation,
    Group,
    padded_stack,
    rounded,
    tell_estimated,
    tell_unused,
)
from eegadapt_cli.adapters.checks import check_matrix, verify
from eegadapt_cli.adapters.covariance import Covariance, mean_covariances
from eegadapt_cli.adapters.group_covariance import GroupCovariance, learn
from eegadapt_cli.adapters.matrices import MatrixBuilder
from eegadapt_cli.adapters.registry import Recipe
from eegadapt_cli.adapters.sites import is_located, layouts
from eegadapt_cli.adapters.targets import target_cap
from eegadapt_cli.backbones.description import Backbone
from eegadapt_cli.cache.entries import Cache
from eegadapt_cli.errors import UsageError
from eegadapt_cli.grouping import grouped
from eegadapt_cli.identity import digest
from eegadapt_cli.montage.cap import Cap
from eegadapt_cli.progress import track
from eegadapt_cli.windows import RecordingWindows, Windows

MOST_STORED_CAPS = 16  # beside the training layouts; digitised caps differ for every person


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
    by_recording: bool = False  # each recording, not each window, counts the same in re-centering
    standardises: int = 0  # if each recording is z-scored, the fewest windows that it needs
    _trusted: set[str] = field(default_factory=set)

    @classmethod
    def fit(
        cls,
        recipe: Recipe,
        backbone: Backbone | None,
        caps: Sequence[Cap],
        windows: Windows | None = None,
        rows: np.ndarray | None = None,
    ) -> "FittedAdapter":
        """Choose the model's channels for the training recordings' caps, and store their steps.

        Kriging learns from these `rows` of `windows`, by default all, how to complete a cap that
        lacks some of their electrodes. Without windows it goes by a typical covariance.
        """
        if reason := recipe.refusal(backbone, caps):
            raise UsageError(reason)
        good = {name for cap in caps for name in cap.names}
        # Channels that training would only ever see as zero are bad.
        training_caps = tuple(
            cap.with_bad(c.name for c in cap.channels if c.name not in good and not is_located(c))
            for cap in layouts(caps)
        )
        target = target_cap(recipe, backbone, training_caps)
        group = None
        if recipe.first.learns:
            group = GroupCovariance() if windows is None else learn(windows, rows)
        builder = MatrixBuilder(recipe, target, training_caps, group)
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
        adapter.checks = {step: check_matrix(builder, step) for step in steps}
        adapter._trusted = set(steps)
        return adapter

    @property
    def recipe(self) -> Recipe:
        return replace(self.builder.recipe, pooled=self.builder.group is not None)

    @property
    def target(self) -> Cap:
        return self.builder.target

    def is_personal(self, cap: Cap) -> bool:
        """Tell whether each person with this cap gets a matrix of their own, from their signal."""
        return self.recipe.recentres or self.builder.needs_signal(cap)

    def varies(self, cap: Cap) -> bool:
        """Tell whether no one matrix serves every recording with this cap."""
        return bool(self.standardises) or self.is_personal(cap)

    def scale_as(self, scaling: str, windows: Windows) -> None:
        """Z-score each recording, if the model's scaling asks for that, as it does these."""
        if scaling == "recording":
            self.standardises = min(gains.ENOUGH, *(len(own.onsets) for own in windows.recordings))

    def check_lengths(self, windows: Windows) -> None:
        """Refuse a new recording that is too short to be z-scored as those of training were."""
        for each in windows.recordings:
            known = (each.subject, each.cap) in self.people
            if 0 < len(each.onsets) < self.standardises and not known:
                raise UsageError(
                    f"This model z-scores each channel over a whole recording, which takes "
                    f"{self.standardises} windows or more, and {each.name} has {len(each.onsets)}. "
                    "Give more at once, or train with the scaling zscore or microvolts."
                )

    def refusal(self, caps: Sequence[Cap]) -> str | None:
        """Return why recordings with these caps cannot be adapted, or None."""
        judged = self.builder.training_caps if self.recipe.first.keeps_cap else caps
        return self.recipe.refusal(self.backbone, judged)

    def store(self, cap: Cap) -> None:
        """Keep the steps for a cap that do not depend on a person's signal."""
        if not self.builder.needs_signal(cap):
            self.stored["spatial", cap] = self._spatial(cap)
        if (inputs := self._layer_input(cap)) is not None:
            self.stored["layer_input", cap] = inputs

    def remember(self, adaptation: Adaptation) -> None:
        """Keep these people's matrices: their later windows, maybe of one class, change none.

        Someone whose recordings are z-scored one by one has no one matrix to keep.
        """
        counts = Counter(adaptation.groups)
        for (subject, cap), matrix in zip(adaptation.groups, adaptation.matrices, strict=True):
            if self.varies(cap) and counts[subject, cap] == 1:
                self.people[subject, cap] = matrix[:, : len(cap.channels)]

    def adapt(
        self,
        windows: Windows,
        calibration: Windows | None = None,
        cache: tuple[Cache, object] | None = None,
        stand_ins: Mapping[str | None, Sequence[RecordingWindows]] | None = None,
    ) -> Adaptation:
        """Return each recording's matrix.

        One that is fitted to a person comes from `calibration`, else from all of that subject's
        windows or their `stand_ins`. `cache` is where to keep such matrices, and the version of
        the adapters' code.
        """
        recipe, caps = self.recipe, windows.caps
        if reason := self.refusal(caps):
            raise UsageError(reason)
        personal = {cap for cap in caps if self.is_personal(cap)}
        keys = [(r.subject if r.cap in personal else None, r.cap) for r in windows.recordings]
        built: dict[Group, np.ndarray] = {
            (None, cap): self._spatial(cap) for cap in caps if cap not in personal
        }
        if personal:
            built |= self._per_person(windows, personal, calibration, cache, stand_ins or {})
        index = {group: number for number, group in enumerate(built)}
        group = np.array([index[key] for key in keys])
        result = Adaptation(group, list(built), padded_stack(list(built.values())))
        if recipe.learned:
            result = self._with_layer(result)
        if self.standardises:
            result = self._standardised(result, windows)
        tell_unused(self.builder, self.backbone, result)
        tell_estimated(self.builder, caps)
        return result

    def _per_person(
        self,
        windows: Windows,
        personal: set[Cap],
        calibration: Windows | None,
        cache: tuple[Cache, object] | None,
        stand_ins: Mapping[str | None, Sequence[RecordingWindows]],
    ) -> dict[Group, np.ndarray]:
        wanted = {each.subject for each in windows.recordings if each.cap in personal}
        people = grouped(
            (r for r in windows.recordings if r.subject in wanted), lambda r: r.subject
        )
        built: dict[Group, np.ndarray] = {}
        with track(f"Building {self.recipe.name} matrices", len(people)) as advance:
            for subject, recordings in people.items():
                caps = list(dict.fromkeys(each.cap for each in recordings if each.cap in personal))
                if calibration is not None:
                    matrices = self._fit_person(caps, calibration.recordings)
                elif all((subject, cap) in self.people for cap in caps):
                    matrices = [self.people[subject, cap] for cap in caps]
                else:
                    matrices = self._cached_person(caps, stand_ins.get(subject, recordings), cache)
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
            (recipe.spatial, recipe.recentring, recipe.reference, self.by_recording),
            builder.target,
            builder.training_caps if builder.via_training_cap else None,
            content,
            caps,
            [rounded(self._spatial(cap)) for cap in caps] if builder.group else None,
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
        white = self.builder.whitener(
            [(each, spatial[each.cap]) for each in recordings], self.by_recording
        )
        return [white @ spatial[cap] for cap in caps]

    def _standardised(self, shared: Adaptation, windows: Windows) -> Adaptation:
        matrices = [
            self.people[each.subject, each.cap]
            if (each.subject, each.cap) in self.people
            else gains.standardising(each, shared.fixed_matrix(index))
            for index, each in enumerate(windows.recordings)
        ]
        return gains.by_recording(shared, windows.recordings, matrices)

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

    def _verify(self, step: str) -> None:
        if step not in self._trusted and step in self.checks:
            verify(self.builder, step, self.checks[step])
            self._trusted.add(step)
