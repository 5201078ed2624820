"""The one training loop. Seeds advance in step, each with its own order, noise and stopping."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.hardware import exact_device, seed_torch
from eegadapt_cli.progress import Advance
from eegadapt_cli.training.data import TrainingData
from eegadapt_cli.training.learner import Learner
from eegadapt_cli.training.optimizer import Optimizer
from eegadapt_cli.training.replay import Replayed
from eegadapt_cli.training.resume import Checkpoint

FINAL_LR = 1e-6

Point = tuple[float, float, float]  # training loss, validation loss, validation score


def stream(seed: int, *purpose: int) -> int:
    """Return the seed of one of a run's independent random streams."""
    return int(np.random.SeedSequence(seed, spawn_key=purpose).generate_state(1)[0])


def learning_rate(done: float, *, peak: float, epochs: int, warmup: int) -> float:
    """Return the rate after `done` epochs: linear warm-up (at most half the run), then cosine."""
    rise = min(warmup, epochs / 2)
    if done <= rise:
        return peak * done / rise
    floor = min(FINAL_LR, peak)
    return floor + (peak - floor) * (1 + math.cos(math.pi * (done - rise) / (epochs - rise))) / 2


def best_epoch(curve: Sequence[Point]) -> int:
    """Return the epoch with the best validation score; of equals, that with the lowest loss."""
    return max(range(len(curve)), key=lambda epoch: (round(curve[epoch][2], 9), -curve[epoch][1]))


def diverged(curve: Sequence[Point]) -> bool:
    return bool(curve) and not all(map(math.isfinite, curve[-1]))


def _stopped(curve: Sequence[Point], patience: int) -> bool:
    losses = [point[1] for point in curve]
    return diverged(curve) or (bool(curve) and len(curve) - 1 - int(np.argmin(losses)) >= patience)


@dataclass
class Loop:
    """One stage of training for some seeds."""

    learner: Learner
    data: TrainingData
    seeds: Sequence[int]
    stage: int
    peak: float
    until: int | None = None  # train on the validation rows too, and stop after so many epochs

    def __post_init__(self) -> None:
        self.config = self.data.config
        self.rows = self.data.fitted if self.until else self.data.split.train
        self.targets = torch.as_tensor(self.data.targets, device=self.learner.device)
        self.weights = torch.tensor(self.data.weights).float().to(self.learner.device)
        self.optimizer = Optimizer(
            self.learner.parameters(), len(self.seeds), self.config.weight_decay
        )

    def run(self, checkpoint: Checkpoint | None, advance: Advance) -> list[list[Point]]:
        """Train, leave each seed at its best epoch, and return their curves."""
        curves: list[list[Point]] = [[] for _ in self.seeds]
        best = {name: value.clone() for name, value in self.learner.state().items()}
        if checkpoint and (saved := checkpoint.load(self.learner.device)):
            curves, best = saved["curves"], saved["best"]
            self.learner.load(saved["state"])
            self.optimizer.state = saved["optimizer"]
        epoch = max(map(len, curves))
        advance(epoch)
        step = self._quickest_step()
        while active := self._active(curves):
            points = zip(self._epoch(epoch, step, advance), *self._validate(), strict=True)
            state = self.learner.state()
            for index, point in enumerate(points):
                if index in active:
                    curves[index].append(point)
                    is_best = self.until or best_epoch(curves[index]) == epoch
                    if is_best and not diverged(curves[index]):
                        for name, value in state.items():
                            best[name][index] = value[index]
            epoch += 1
            if checkpoint and self._active(curves):
                optimizer = self.optimizer.state
                checkpoint.offer(
                    {"curves": curves, "best": best, "state": state, "optimizer": optimizer}
                )
        advance(self.config.epochs - epoch)
        self.learner.load(best)
        return curves

    def _active(self, curves: list[list[Point]]) -> set[int]:
        most, patience = self.until or self.config.epochs, self.until or self.config.patience
        return {
            index
            for index, curve in enumerate(curves)
            if len(curve) < most and not _stopped(curve, patience)
        }

    def _epoch(self, epoch: int, step: Callable[..., Tensor], advance: Advance) -> list[float]:
        """Train for one epoch. All its randomness follows from seed, stage and epoch."""
        device, train = self.learner.device, self.rows
        orders, generators = [], []
        for seed in self.seeds:
            order = np.random.default_rng(stream(seed, self.stage, epoch, 0)).permutation(train)
            orders.append(torch.from_numpy(order))
            generator = torch.Generator(exact_device(device))  # masks need all 64 bits of a draw
            generators.append(generator.manual_seed(stream(seed, self.stage, epoch, 1)))
        seed_torch(stream(self.seeds[0], self.stage, epoch, 2), device)  # the encoder's dropout
        batches = torch.stack(orders).to(device).split(self.data.batch_size, dim=1)
        total = torch.zeros(len(self.seeds), device=device)
        self.learner.set_training(True)
        for rows, lr in zip(batches, self._rates(epoch, len(batches)), strict=True):
            masks = self.learner.heads.masks(rows.shape[1], generators)
            total += step(self.learner.read(rows.flatten()), rows, lr, *masks) * rows.shape[1]
            advance(1 / len(batches))
        return (total / len(train)).tolist()

    def _rates(self, epoch: int, steps: int) -> Tensor:
        schedule = partial(
            learning_rate, peak=self.peak, epochs=self.config.epochs, warmup=self.config.warmup
        )
        rates = [schedule(epoch + step / steps) for step in range(1, steps + 1)]
        if self.learner.device.type == "cuda":
            return torch.tensor(rates, device=self.learner.device)
        return torch.tensor(rates, dtype=torch.float64)

    def _step(self, read: Tensor, rows: Tensor, lr: Tensor, *masks: Tensor) -> Tensor:
        """Learn from one batch for each seed, and return their losses."""
        losses = self._losses(self.learner.train_outputs(read, rows, masks), rows)
        losses.sum().backward()
        self.optimizer.step(lr)
        return losses.detach()

    def _quickest_step(self) -> Callable[..., Tensor]:
        """The passes of long windows read the generator's state, which a CUDA graph cannot."""
        device, extractor = self.learner.device, self.learner.extractor
        in_passes = extractor is not None and extractor.per_pass is not None
        if device.type != "cuda" or in_passes or not MODELS[self.config.model].replayable:
            return self._step
        return Replayed(self._step, device)

    def _validate(self) -> tuple[list[float], list[float]]:
        device, val = self.learner.device, self.data.split.val
        rows, outputs = torch.as_tensor(val, device=device), self.learner.outputs(val)
        losses = self._losses(outputs.to(device), rows.expand(len(outputs), -1))
        scores = self.data.task.score(outputs.numpy(force=True), self.data.targets[val])
        return losses.tolist(), scores.tolist()

    def _losses(self, outputs: Tensor, rows: Tensor) -> Tensor:
        """Return each seed's weighted mean loss, for its own rows (seeds, batch)."""
        weights = self.weights[rows]
        losses = self.data.task.losses(outputs, self.targets[rows])
        return (losses * weights).sum(1) / weights.sum(1)
