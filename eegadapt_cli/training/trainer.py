"""Takes the seeds of one cell through their regime."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn

from eegadapt_cli.backbones.scaling import build_scaling
from eegadapt_cli.identity import digest
from eegadapt_cli.progress import track
from eegadapt_cli.cache.entries import Entry
from eegadapt_cli.store.records import Run
from eegadapt_cli.cache.rows import Rows
from eegadapt_cli.store.runs import Runs
from eegadapt_cli.store.encoders import Start
from eegadapt_cli.training.ensemble import Heads
from eegadapt_cli.training.features import feature_entries
from eegadapt_cli.training.hardware import resolve_precision
from eegadapt_cli.training.learner import Embed, Learner, reader
from eegadapt_cli.training.loop import Loop, Point, balanced_accuracy, diverged, stream
from eegadapt_cli.model.network import FORWARD_BATCH, Body, Mixer, new_head, prefixed
from eegadapt_cli.training.problem import Problem
from eegadapt_cli.training.regimes import REGIMES, Tuning
from eegadapt_cli.training.resume import Checkpoint
from eegadapt_cli.study.sharing import shares_work
from eegadapt_cli.training.solvers import SOLVERS

# On a CPU, seeds train together as long as one step's features stay in the processor's cache.
STEP_BYTES = {"cpu": 32 << 20, "cuda": 512 << 20}
# Random streams of a seed, beside those of the loop.
_HEAD, _MIXER, _ENCODER, _LOW_RANK = range(4)


@dataclass(frozen=True)
class Fit:
    """One trained seed."""

    run: Run
    stages: list[list[Point]]  # a learning curve each
    state: dict[str, Tensor]
    matrices: Tensor  # one per group, as trained
    val_balanced_accuracy: float
    test_logits: Tensor
    seconds: float


class Trainer:
    """Trains runs that differ only in their seed."""

    def __init__(self, problem: Problem, start: Start | None, device: torch.device) -> None:
        self.problem, self.start, self.device = problem, start, device
        self.regime = REGIMES[problem.spec.regime]
        self.fixed = problem.adaptation.spread is None
        self.cached = shares_work(problem.spec)
        backward = start is not None and not self.cached
        self.precision = resolve_precision(problem.spec.precision, device, backward=backward)

    def fits(self, runs: Sequence[Run]) -> Iterator[Fit]:
        """Train the runs, as many at a time as is fastest."""
        together = 1
        if self.cached:
            batch = self.problem.spec.batch_size or self.problem.dataset.batch_size
            step = 4 * batch * math.prod(self._features.shape[1:])
            together = max(1, STEP_BYTES[self.device.type] // step)
        groups = math.ceil(len(runs) / together)
        for group in range(groups):
            yield from self._fit(runs[group::groups])

    def feature_entries(self) -> list[Entry]:
        """Return the cached features, computing those that are missing."""
        encoder_id = (self.start and self.start.sha256, self._frozen_bf16)
        return feature_entries(
            self.problem, self._mixer(), self._scaling, encoder_id, lambda: self._frozen_body
        )

    def _fit(self, runs: Sequence[Run]) -> Iterator[Fit]:
        began = time.monotonic()
        seeds = [run.spec.seed for run in runs]
        learner: Learner | None = None
        curves: list[list[list[Point]]] = []
        with track("Training", len(self.regime.stages) * self.problem.spec.epochs) as advance:
            for index, stage in enumerate(self.regime.stages):
                learner = self.learner(seeds, stage.encoder, learner)
                last = index == len(self.regime.stages) - 1
                peak = (self.problem.spec.lr if last else None) or stage.lr
                path = Runs(self.problem.workspace).checkpoint(runs[0].id, index)
                checkpoint = Checkpoint(path, digest([run.id for run in runs], self.precision))
                loop = Loop(learner, self.problem, seeds, index, peak)
                curves.append(loop.run(checkpoint, advance))
                if all(map(diverged, curves[-1])):
                    break
        learner = learner or self._solved()
        if learner.body is not None:
            learner.body.bf16 = False  # test as `predict` will
        test = learner.logits(self.problem.rows["test"])
        groups = torch.arange(len(self.problem.adaptation.matrices), device=self.device)
        matrices = (learner.mixer or self._mixer())(groups).detach().cpu()
        scaling = prefixed("scaling", self._scaling.state_dict())
        seconds = (time.monotonic() - began) / len(runs)
        for index, run in enumerate(runs):
            stages = [stage[index] for stage in curves]
            val = max(point[2] for point in stages[-1]) if stages else self._validated(learner)
            state = {name: value[index] for name, value in learner.state().items()} | scaling
            yield Fit(run, stages, state, matrices, val, test[index], seconds)

    def learner(self, seeds: Sequence[int], tuning: Tuning, earlier: Learner | None) -> Learner:
        """Return what a stage trains, going on from the `earlier` stage's heads and matrix."""
        if self.fixed and tuning == "frozen":
            return Learner(
                self._heads(seeds, self._read_features), self._read_features, self.device
            )
        return self.whole_network(seeds[0], tuning, earlier)

    def whole_network(self, seed: int, tuning: Tuning, earlier: Learner | None = None) -> Learner:
        """Return one seed's network from the windows on."""
        mixer = earlier.mixer if earlier and earlier.mixer else self._mixer(seed)
        torch.manual_seed(stream(seed, _ENCODER))
        body = self._body(self.precision == "bf16")
        torch.manual_seed(stream(seed, _LOW_RANK))
        body.tune(tuning)

        def embed(rows: Tensor) -> Tensor:
            return body(self._adapted(mixer, rows))

        heads = earlier.heads if earlier else self._heads([seed], embed)
        return Learner(heads, embed, self.device, mixer, body)

    def _solved(self) -> Learner:
        assert self.regime.solver is not None
        with track("Fitting"):
            weight, bias = SOLVERS[self.regime.solver](self._features, self.problem)
        learner = self.learner([0], "frozen", None)
        learner.load({name: weight if "weight" in name else bias for name in learner.state()})
        return learner

    def _validated(self, learner: Learner) -> float:
        rows = self.problem.rows["val"]
        labels = torch.as_tensor(self.problem.labels[rows])
        return float(balanced_accuracy(learner.logits(rows), labels))

    def _heads(self, seeds: Sequence[int], embed: Embed) -> Heads:
        with torch.no_grad():
            example = embed(torch.zeros(1, dtype=torch.long, device=self.device))
        heads = []
        for seed in seeds:
            torch.manual_seed(stream(seed, _HEAD))
            heads.append(new_head(self.problem.blueprint, tuple(example.shape[1:])))
        return Heads(heads, example)

    def _mixer(self, seed: int | None = None) -> Mixer:
        mixer = Mixer(self.problem.adaptation)
        if seed is not None:
            torch.manual_seed(stream(seed, _MIXER))
            mixer.draw()
        return mixer.to(self.device)

    def _body(self, bf16: bool) -> Body:
        body = Body(self.problem.blueprint, self.start)
        body.scaling.load_state_dict(self._scaling.state_dict())
        body.bf16 = bf16
        return body.to(self.device)

    def _adapted(self, mixer: Mixer, rows: Tensor) -> Tensor:
        return mixer(self._groups[rows]) @ self._read_windows(rows)

    @property
    def _frozen_bf16(self) -> bool:
        return self.problem.spec.precision == "bf16"

    @cached_property
    def _frozen_body(self) -> Body:
        return self._body(self._frozen_bf16)

    @cached_property
    def _scaling(self) -> nn.Module:
        """The scaling, fitted on the training windows as the matrix first maps them."""
        blueprint = self.problem.blueprint
        scaling = build_scaling(blueprint.scaling, len(blueprint.target.channels)).to(self.device)
        if scaling.needs_fit:
            mixer = self._mixer(None if self.fixed else 0)
            train = torch.as_tensor(self.problem.rows["train"], device=self.device)
            with torch.no_grad():
                scaling.fit(
                    self._adapted(mixer, rows)[..., : blueprint.n_times]
                    for rows in train.split(FORWARD_BATCH)
                )
        return scaling

    @cached_property
    def _groups(self) -> Tensor:
        groups = self.problem.adaptation.group[self.problem.owner]
        return torch.as_tensor(groups, device=self.device)

    @cached_property
    def _read_windows(self) -> Embed:
        return reader(Rows(self.problem.entries), self.device)

    @cached_property
    def _features(self) -> Rows:
        entries = self.feature_entries()
        # Frees the encoder and the windows for the features.
        self.__dict__.pop("_frozen_body", None)
        self.__dict__.pop("_read_windows", None)
        return Rows(entries)

    @cached_property
    def _read_features(self) -> Embed:
        return reader(self._features, self.device)
