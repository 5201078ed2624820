"""Rough costs of runs: to order them, to choose how many run at once, and for a dry run."""

from dataclasses import dataclass

from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.cache.rows import memory_budget
from eegadapt_cli.datasets.record import Dataset
from eegadapt_cli.store.spec import RunSpec
from eegadapt_cli.training.config import DEFAULT_BATCH_SIZE
from eegadapt_cli.training.regimes import REGIMES

CORE_GFLOPS = 60.0  # what one current CPU core sustains on these encoders
CORE_BYTES_PER_SECOND = 3e9  # of features through a head's training step
PROCESS_BYTES = 1.2e9  # torch, braindecode and an encoder
TRAIN_SHARE = 0.65
RUN_BYTES = 3e5


@dataclass(frozen=True)
class Size:
    """How much data a dataset has."""

    windows: int
    channels: int
    seconds: float  # of one window

    @classmethod
    def of(cls, dataset: Dataset) -> "Size":
        return cls(
            dataset.n_windows,
            max(len(recording.cap.channels) for recording in dataset.recordings),
            dataset.preprocessing.window,
        )


@dataclass(frozen=True)
class Cost:
    """One cell's needs, if no run stops early."""

    shared_seconds: float  # on one core, for all seeds together
    seed_seconds: float
    memory: float
    window_bytes: float
    feature_bytes: float
    kept_bytes: float  # the fine-tuned encoder of the best seed
    seed_bytes: float  # the tuned blocks, which every seed keeps

    def seconds(self, seeds: int) -> float:
        return self.shared_seconds + seeds * self.seed_seconds


def cost(spec: RunSpec, size: Size) -> Cost:
    backbone, regime = MODELS[spec.model], REGIMES[spec.regime]
    channels = size.channels if spec.recipe.first.keeps_cap else len(backbone.electrodes)
    n_times = max(round(size.seconds * spec.sfreq), backbone.min_times)
    pieces = backbone.pieces(n_times)
    per_piece = channels * pieces.length / backbone.sfreq
    per_window = per_piece * len(pieces.starts)
    forward = size.windows * per_window * backbone.gflop / CORE_GFLOPS
    windows = 4 * size.windows * size.channels * size.seconds * spec.sfreq
    features = size.windows * per_piece * backbone.feature_bytes if spec.uses_features else 0
    top = backbone.top_blocks / backbone.blocks if spec.tunes_top and backbone.blocks else 0
    if top and features:  # pieces are averaged only after the last block
        features = size.windows * per_window * (backbone.block_bytes or backbone.feature_bytes)
    epoch = 0.0
    for stage in regime.stages:
        if stage.encoder == "frozen" and features:
            epoch += TRAIN_SHARE * features / CORE_BYTES_PER_SECOND
        elif top:
            epoch += TRAIN_SHARE * forward * (3 * top if features else 2 + top)
        else:
            epoch += TRAIN_SHARE * forward * (3 if stage.encoder == "all" else 2)
    tuned = backbone.weight_bytes if regime.tuning == "all" else 0
    blocks = top * backbone.weight_bytes
    memory = PROCESS_BYTES + min(max(windows, features), memory_budget()) + 5 * (tuned + blocks)
    if not tuned:  # frozen weights are packed for the forward pass, and for a backward one
        memory += backbone.weight_bytes * (1 if features else 2)
    if not spec.shares_work:
        batch = spec.batch_size or DEFAULT_BATCH_SIZE
        if backbone.deterministic or regime.tuning == "frozen":
            batch = min(batch, backbone.windows_per_pass(channels, n_times) or batch)
        memory += batch * per_window * backbone.activation_bytes * (top if top and features else 1)
    shared = forward * (1 - top) if features else 0
    return Cost(shared, epoch * spec.epochs, memory, windows, features, tuned, blocks)
