"""Takes seeds through their regime."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from eegadapt_cli.backbones.checkpoints import State
from eegadapt_cli.backbones.description import Tuning
from eegadapt_cli.backbones.pretrained import PretrainedWeights
from eegadapt_cli.backbones.scaling import build_scaling
from eegadapt_cli.cache.rows import LazyArray, Rows, memory_budget
from eegadapt_cli.conventional.calibration import temperature_scaling
from eegadapt_cli.evaluation.task import Regression
from eegadapt_cli.hardware import resolve_precision, seed_torch
from eegadapt_cli.model.batching import FORWARD_BATCH, LARGEST_BATCH, BatchSize
from eegadapt_cli.model.confidence import Confidence
from eegadapt_cli.model.feature_range import feature_range
from eegadapt_cli.model.network import (
    FeatureExtractor,
    SpatialFilter,
    adapted,
    draw_delta,
    new_head,
    pooled,
)
from eegadapt_cli.prefixes import add_prefix
from eegadapt_cli.progress import track
from eegadapt_cli.training.data import TrainingData
from eegadapt_cli.training.ensemble import Heads
from eegadapt_cli.training.features import frozen_features
from eegadapt_cli.training.learner import Encode, Learner, Read, as_read, reader
from eegadapt_cli.training.loop import Loop, Point, best_epoch, diverged, stream
from eegadapt_cli.training.regimes import REGIMES
from eegadapt_cli.training.resume import Checkpoint
from eegadapt_cli.training.solvers import Solved, solve

# On a CPU, seeds train together as long as one step's features stay in the processor's cache.
STEP_BYTES = {"cpu": 32 << 20, "cuda": 512 << 20, "mps": 128 << 20}
# Random streams of a seed, beside those of the loop.
_HEAD, _FILTER, _ENCODER, _LOW_RANK = range(4)

Checkpoints = Callable[[Sequence[int], int], Checkpoint]  # for seeds that train together, by stage


@dataclass(frozen=True)
class Fit:
    """One trained seed."""

    seed: int
    stages: list[list[Point]]  # a learning curve each
    state: State  # what `Model` takes as `trained`
    spatial: SpatialFilter
    val_score: float | None  # None without validation rows
    val_values: np.ndarray  # (validation rows, outputs), as the task decodes them
    test_values: np.ndarray
    seconds: float

    @property
    def failure(self) -> str | None:
        """Why this is no usable model, or None."""
        if any(map(diverged, self.stages)) or not np.isfinite(self.test_values).all():
            return (
                "The loss or the predictions stopped being finite by epoch "
                f"{sum(map(len, self.stages))}. Try a lower --lr or --precision fp32, and check "
                "the amplitudes with `eegadapt inspect`."
            )
        return None


class Trainer:
    """Trains models that differ only in their seed."""

    def __init__(
        self, data: TrainingData, pretrained: PretrainedWeights | None, device: torch.device
    ) -> None:
        self.data, self.pretrained, self.device = data, pretrained, device
        self.config = data.config
        self.regime = REGIMES[self.config.regime]
        wanted = self.config.precision
        if pretrained is None and wanted == "auto":  # a baseline is too small to gain
            wanted = "fp32"
        self.precision = resolve_precision(wanted, device, backward=not self.config.shares_work)

    def fits(self, seeds: Sequence[int], checkpoints: Checkpoints | None = None) -> Iterator[Fit]:
        """Train the seeds, as many at a time as is fastest."""
        if self.regime.solver:
            yield from self._solved(seeds)
            return
        together = 1
        if self.config.shares_work:
            step = self.data.batch_size * self._feature_bytes
            together = max(1, STEP_BYTES[self.device.type] // step)
        groups = math.ceil(len(seeds) / together)
        for group in range(groups):
            yield from self._fit(seeds[group::groups], checkpoints)

    def frozen_features(self) -> list[LazyArray]:
        """Return each recording's features, computing those that are not cached."""
        encoder_id = self.pretrained and self.pretrained.sha256
        return frozen_features(
            self.data, self._spatial(), self._scaling, encoder_id, lambda: self._frozen_extractor
        )

    def _fit(self, seeds: Sequence[int], checkpoints: Checkpoints | None) -> Iterator[Fit]:
        began = time.monotonic()
        curves: list[list[list[Point]]] = []
        learners = self._descended(seeds, checkpoints, curves)
        learner = next(learners)
        val = self._outputs(learner, self.data.split.val, len(seeds))
        if self.config.refits:
            learner = next(learners, learner)
        with learner.fixed_weights(training=False).packed():
            test = self._outputs(learner, self.data.split.test, len(seeds))
            known = self._feature_range(learner)
        spatial = learner.spatial or self._spatial()
        scaling = add_prefix("scaling", self._scaling.state_dict())
        seconds = (time.monotonic() - began) / len(seeds)
        for index, seed in enumerate(seeds):
            stages = [stage[index] for stage in curves]
            score = max(point[2] for point in stages[-1])
            confidence = known | self._calibration(val[index])
            state = {name: value[index] for name, value in learner.state().items()} | scaling
            state |= add_prefix("confidence", confidence)
            val_values, test_values = (
                self.data.task.decode(Confidence(confidence)(own[index]).numpy())
                for own in (val, test)
            )
            yield Fit(seed, stages, state, spatial, score, val_values, test_values, seconds)

    def learner(self, seeds: Sequence[int], tuning: Tuning, earlier: Learner | None) -> Learner:
        """Return what a stage trains, going on from the `earlier` stage's heads and matrix."""
        if tuning == "frozen" and not self.config.recipe.learned:
            heads = self._heads(seeds, self._read_features, as_read)
            fitting = STEP_BYTES[self.device.type] // (self._feature_bytes * len(seeds))
            size = BatchSize(min(max(fitting, FORWARD_BATCH), LARGEST_BATCH))
            return Learner(heads, self._read_features, as_read, self.device, size)
        return self.whole_network(seeds[0], tuning, earlier)

    def whole_network(self, seed: int, tuning: Tuning, earlier: Learner | None = None) -> Learner:
        """Return one seed's network from the windows on, or from its last blocks' cached input."""
        cached = tuning == "top" and self._keeps_activations
        read = self._read_features if cached else self._read_windows
        spatial = earlier.spatial if earlier and earlier.spatial else self._spatial(seed)
        seed_torch(stream(seed, _ENCODER), self.device)
        extractor = self._extractor()
        extractor.bf16 = self.precision == "bf16"
        seed_torch(stream(seed, _LOW_RANK), self.device)
        extractor.tune(tuning)

        def encode(x: Tensor, rows: Tensor) -> Tensor:
            return extractor.upper(x) if cached else extractor(x, spatial(self._groups[rows]))

        heads = earlier.heads if earlier else self._heads([seed], read, encode)
        size = extractor.batch_size(self.device)
        return Learner(heads, read, encode, self.device, size, spatial, extractor)

    def _descended(
        self, seeds: Sequence[int], checkpoints: Checkpoints | None, curves: list[list[list[Point]]]
    ) -> Iterator[Learner]:
        """Yield what the stages give, and add each stage's `curves` by seed.

        Then yield the one seed trained again with the validation rows, for as long as was best.
        """
        stages = self.regime.stages
        for again in (False, True):
            learner = None
            with track("Training", len(stages) * self.config.epochs) as advance:
                for index, stage in enumerate(stages):
                    learner = self.learner(seeds, stage.encoder, learner)
                    last = index == len(stages) - 1
                    peak = self.config.lr if last and self.config.lr else stage.lr
                    slot = index + again * len(stages)
                    checkpoint = checkpoints(seeds, slot) if checkpoints else None
                    until = best_epoch(curves[index][0]) + 1 if again else None
                    loop = Loop(learner, self.data, seeds, index, peak, until)
                    with learner.fixed_weights(training=True).packed():
                        found = loop.run(checkpoint, advance)
                    del loop  # its optimizer is twice the size of what was trained
                    failed = all(map(diverged, found))
                    if failed or not again:
                        curves.append(found)
                    if failed:
                        break
            assert learner is not None
            yield learner
            if failed:
                return

    def _solved(self, seeds: Sequence[int]) -> Iterator[Fit]:
        began = time.monotonic()
        with threadpool_limits(torch.get_num_threads()):
            head = self._solved_head()
        state = {name: torch.from_numpy(value) for name, value in head.arrays.items()}
        values = (head.val_score, head.val_values, head.test_values)
        seconds = (time.monotonic() - began) / len(seeds)
        return (Fit(seed, [], state, self._spatial(), *values, seconds) for seed in seeds)

    def _solved_head(self) -> Solved:
        model, scaling = self.config.model, add_prefix("scaling", self._scaling.state_dict())
        head = solve(
            self._features, self.data, lambda x: pooled(model, torch.from_numpy(x)).numpy()
        )
        head.arrays.update({name: value.cpu().numpy() for name, value in scaling.items()})
        return head

    def _outputs(self, learner: Learner, rows: np.ndarray, n_seeds: int) -> Tensor:
        if learner.extractor is not None:
            learner.extractor.bf16 = False  # test as `predict` will
        return (
            learner.outputs(rows)
            if len(rows)
            else torch.empty(n_seeds, 0, self.data.task.n_outputs)
        )

    def _calibration(self, val: Tensor) -> State:
        rows = self.data.split.val
        if isinstance(self.data.task, Regression) or not len(rows):
            return {}
        found = temperature_scaling(
            val.numpy(force=True), self.data.targets[rows], self.data.weights[rows]
        )
        return {name: torch.from_numpy(value) for name, value in found.items()}

    @torch.no_grad()
    def _feature_range(self, learner: Learner) -> State:
        sample = torch.as_tensor(self.data.range_rows, device=self.device)
        learner.set_training(False)
        means = learner.batch_size.map(
            lambda own: pooled(self.config.model, learner.embed(own)), sample
        )
        known = feature_range(torch.cat(list(means)).cpu().numpy())
        return {name: torch.from_numpy(value) for name, value in known.items()}

    def _heads(self, seeds: Sequence[int], read: Read, encode: Encode) -> Heads:
        first = torch.zeros(1, dtype=torch.long, device=self.device)
        with torch.no_grad():
            example = encode(read(first), first)
        heads = []
        for seed in seeds:
            seed_torch(stream(seed, _HEAD), self.device)
            heads.append(new_head(self.data.model_config, tuple(example.shape[1:])))
        return Heads(heads, example)

    def _spatial(self, seed: int = 0) -> SpatialFilter:
        delta = None
        if (spread := self.data.adapter.builder.initial_spread()) is not None:
            delta = draw_delta(spread, torch.Generator().manual_seed(stream(seed, _FILTER)))
        return SpatialFilter(self.data.adaptation, delta).to(self.device)

    def _extractor(self) -> FeatureExtractor:
        state = self.pretrained.state if self.pretrained else None
        extractor = FeatureExtractor(self.data.model_config, state)
        extractor.scaling.load_state_dict(self._scaling.state_dict())
        return extractor.to(self.device)

    @cached_property
    def _frozen_extractor(self) -> FeatureExtractor:
        extractor = self._extractor()
        if self.config.tunes_top:
            extractor.check_cut(self._example)
        return extractor

    @property
    def _example(self) -> Tensor:
        return torch.tensor(self.data.model_config.example_window()).float().to(self.device)

    @cached_property
    @torch.no_grad()
    def _keeps_activations(self) -> bool:
        """Whether the last blocks' input is computed once: into the cache, or within the budget."""
        if not self.config.uses_features:
            return False
        keys = (each.data.key for each in self.data.windows.recordings)
        if self.data.cache is not None and None not in keys:
            return True
        matrix = torch.eye(self._example.shape[1], device=self.device)
        each = self._frozen_extractor.lower(self._example, matrix).nbytes
        return 2 * each * len(self.data.windows) <= memory_budget()  # `Rows` copies them

    @cached_property
    @torch.no_grad()
    def _scaling(self) -> nn.Module:
        """The scaling, fitted on the training windows as the matrix first maps them."""
        config = self.data.model_config
        scaling = build_scaling(config.scaling, len(config.target.channels)).to(self.device)
        if scaling.needs_fit:
            spatial = self._spatial()
            train = torch.as_tensor(self.data.fitted, device=self.device)
            windows = Rows([each.data for each in self.data.windows.recordings], once=True)
            read = reader(windows, self.device)
            scaling.fit(
                adapted(read(rows), spatial(self._groups[rows]), config.n_times)
                for rows in train.split(FORWARD_BATCH)
            )
        return scaling

    @cached_property
    def _groups(self) -> Tensor:
        groups = self.data.adaptation.group[self.data.windows.recording_index]
        return torch.as_tensor(groups, device=self.device)

    @cached_property
    def _read_windows(self) -> Read:
        return reader(Rows([each.data for each in self.data.windows.recordings]), self.device)

    @cached_property
    def _features(self) -> Rows:
        features = self.frozen_features()
        self.__dict__.pop("_frozen_extractor", None)  # its memory is free for the features
        return Rows(features)

    @property
    def _feature_bytes(self) -> int:
        return 4 * math.prod(self._features.shape[1:])

    @cached_property
    def _read_features(self) -> Read:
        return reader(self._features, self.device)
