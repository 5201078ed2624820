"""The one training loop. Seeds advance in step, each with its own order, noise and stopping."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from eegadapt_cli.progress import Advance
from eegadapt_cli.training.learner import Learner
from eegadapt_cli.training.optimizer import Optimizer
from eegadapt_cli.training.problem import Problem
from eegadapt_cli.training.resume import Checkpoint

FINAL_LR = 1e-6

Point = tuple[float, float, float]  # training loss, validation loss, validation balanced accuracy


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
    """Return the epoch with the best validation accuracy; of equals, that with the lowest loss."""
    return max(range(len(curve)), key=lambda epoch: (round(curve[epoch][2], 9), -curve[epoch][1]))


def diverged(curve: Sequence[Point]) -> bool:
    return bool(curve) and not all(map(math.isfinite, curve[-1]))


def balanced_accuracy(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the mean recall over the classes present, for logits (..., windows, classes)."""
    right = (logits.argmax(-1) == labels).double()
    return torch.stack([right[..., labels == k].mean(-1) for k in labels.unique()]).mean(0)


def _stopped(curve: Sequence[Point], patience: int) -> bool:
    losses = [point[1] for point in curve]
    return diverged(curve) or (bool(curve) and len(curve) - 1 - int(np.argmin(losses)) >= patience)


@dataclass
class Loop:
    """One stage of training for some seeds."""

    learner: Learner
    problem: Problem
    seeds: Sequence[int]
    stage: int
    peak: float

    def __post_init__(self) -> None:
        self.spec = self.problem.spec
        self.labels = torch.as_tensor(self.problem.labels, device=self.learner.device)
        self.weights = torch.tensor(self.problem.class_weights, device=self.learner.device).float()
        self.optimizer = Optimizer(
            self.learner.parameters(), len(self.seeds), self.spec.weight_decay
        )

    def run(self, checkpoint: Checkpoint, advance: Advance) -> list[list[Point]]:
        """Train, leave each seed at its best epoch, and return their curves."""
        curves: list[list[Point]] = [[] for _ in self.seeds]
        best = {name: value.clone() for name, value in self.learner.state().items()}
        if saved := checkpoint.load(self.learner.device):
            curves, best = saved["curves"], saved["best"]
            self.learner.load(saved["state"])
            self.optimizer.state = saved["optimizer"]
        epoch = max(map(len, curves))
        advance(epoch)
        while active := self._active(curves):
            points = zip(self._epoch(epoch, advance), *self._validate(), strict=True)
            state = self.learner.state()
            for index, point in enumerate(points):
                if index in active:
                    curves[index].append(point)
                    if not diverged(curves[index]) and best_epoch(curves[index]) == epoch:
                        for name, value in state.items():
                            best[name][index] = value[index]
            epoch += 1
            if self._active(curves):
                optimizer = self.optimizer.state
                checkpoint.offer(
                    {"curves": curves, "best": best, "state": state, "optimizer": optimizer}
                )
        advance(self.spec.epochs - epoch)
        self.learner.load(best)
        return curves

    def _active(self, curves: list[list[Point]]) -> set[int]:
        return {
            index
            for index, curve in enumerate(curves)
            if len(curve) < self.spec.epochs and not _stopped(curve, self.spec.patience)
        }

    def _epoch(self, epoch: int, advance: Advance) -> list[float]:
        """Train for one epoch. All its randomness follows from seed, stage and epoch."""
        device, train = self.learner.device, self.problem.rows["train"]
        orders, generators = [], []
        for seed in self.seeds:
            order = np.random.default_rng(stream(seed, self.stage, epoch, 0)).permutation(train)
            orders.append(torch.from_numpy(order))
            generators.append(
                torch.Generator(device).manual_seed(stream(seed, self.stage, epoch, 1))
            )
        torch.manual_seed(stream(self.seeds[0], self.stage, epoch, 2))  # the encoder's dropout
        size = self.spec.batch_size or self.problem.dataset.batch_size
        batches = torch.stack(orders).to(device).split(size, dim=1)
        total = torch.zeros(len(self.seeds), device=device)
        self.learner.set_training(True)
        for step, rows in enumerate(batches, 1):
            lr = learning_rate(
                epoch + step / len(batches),
                peak=self.peak,
                epochs=self.spec.epochs,
                warmup=self.spec.warmup,
            )
            losses = self._losses(self.learner.train_logits(rows, generators), self.labels[rows])
            losses.sum().backward()
            self.optimizer.step(lr)
            total += losses.detach() * rows.shape[1]
            advance(1 / len(batches))
        return (total / len(train)).tolist()

    def _validate(self) -> tuple[list[float], list[float]]:
        rows = self.problem.rows["val"]
        logits, labels = self.learner.logits(rows), torch.as_tensor(self.problem.labels[rows])
        losses = self._losses(logits, labels.expand(len(logits), -1))
        return losses.tolist(), balanced_accuracy(logits, labels).tolist()

    def _losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return each seed's mean cross-entropy, weighted by class."""
        weights = self.weights.to(logits.device)[labels]
        each = F.cross_entropy(logits.flatten(0, 1), labels.flatten(), reduction="none")
        return (each.view_as(weights) * weights).sum(1) / weights.sum(1)
