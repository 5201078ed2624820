"""What a model wants, told without importing torch."""

import math
from dataclasses import dataclass
from importlib import import_module
from typing import Literal

from eegadapt_cli.errors import UsageError

Tuning = Literal["frozen", "top", "all", "lora", "dora"]  # what training changes in an encoder

TEN_TWENTY = tuple("Fp1 Fp2 F7 F3 Fz F4 F8 T7 C3 Cz C4 T8 P7 P3 Pz P4 P8 O1 O2".split())  # noqa: SIM905

LONG_SECONDS = 15  # a batch of longer windows is encoded in several passes
PASS_BYTES = 2e9  # of activations in one of them
TOP_PART = 6  # the regime `top` tunes one block in so many, rounded up


@dataclass(frozen=True)
class Pieces:
    """What an encoder gets of a window: equal pieces, whose features are averaged."""

    taken: int  # samples from the window's start
    length: int  # of a piece. If that is more than is taken, the one piece is padded
    starts: tuple[int, ...] = (0,)


@dataclass(frozen=True)
class Checkpoint:
    """Released weights on the Hugging Face hub."""

    repo: str
    file: str
    revision: str | None  # None: not pinned, so the newest
    licence: str
    sharing: str | None = None  # how the licence limits sharing trained weights, if it does
    named_by_content: bool = False  # stored runs name it by its SHA-256, not by the revision


@dataclass(frozen=True)
class Backbone:
    """A model. `module` names the code that builds it; `docs/extending.md` gives its functions."""

    title: str
    module: str
    sfreq: float
    scaling: str
    checkpoint: Checkpoint | None  # None for a baseline that is trained from scratch
    electrodes: tuple[str, ...] = TEN_TWENTY  # in the model's own order
    any_montage: bool = True
    vocabulary: frozenset[str] | None = None  # the names it knows, if it looks channels up
    needs_positions: bool = False
    min_times: int = 1  # a shorter window is padded
    stride: int = 1  # it takes `min_times` samples plus a multiple of this
    max_times: int | None = None  # a longer window is cut into pieces
    deterministic: bool = False  # its encoder has no dropout and no batch statistics
    replayable: bool = False  # its forward pass stays on the GPU, and neither draws nor branches
    regime: str | None = None  # the only regime of a baseline
    cpu_batch: int | None = None  # windows per pass without gradients, if few are quicker on a CPU
    # Rough costs per channel and second of input, to plan workers and estimate a study.
    gflop: float = 0.01  # forward pass
    feature_bytes: float = 1e3
    activation_bytes: float = 2e5  # held for the backward pass
    weight_bytes: float = 3e7  # of the whole encoder, not per channel and second
    band: tuple[float, float] | None = None  # the pass band of its pretraining, in Hz
    blocks: int = 0  # how many its encoder has, if it can be cut between them: see `InBlocks`
    block_bytes: float | None = None  # between two blocks, if not as many as `feature_bytes`
    old_names: bool = False  # it tells T3 from T7, and so on for T1 to T6
    tangent: bool = False  # its scaling gives the features, so that NumPy can train and run it

    def pieces(self, n_times: int) -> Pieces:
        """Return how a window of this many samples reaches the encoder."""
        if n_times < min(2, self.min_times):
            raise UsageError(
                f"{self.title} can do nothing with windows of fewer than 2 samples. "
                "Give a longer --window or a higher --sfreq."
            )
        if n_times < self.min_times:
            return Pieces(n_times, self.min_times)
        if self.max_times is None or n_times <= self.max_times:
            return Pieces(self._on_grid(n_times), self._on_grid(n_times))
        count = math.ceil(n_times / self._on_grid(self.max_times))
        length = max(self._on_grid(math.ceil(n_times / count) + self.stride - 1), self.min_times)
        starts = tuple(index * (n_times - length) // (count - 1) for index in range(count))
        return Pieces(n_times, length, starts)

    @property
    def stacks(self) -> bool:
        """Whether it is a stack of linear members, which is no torch module."""
        return self.regime == "stack"

    @property
    def is_network(self) -> bool:
        """Whether it is a torch module. A stack is none, and neither is the tangent space."""
        return not self.stacks and not self.tangent

    @property
    def feature_axis(self) -> int:
        """The axis of one window's features that a mean over the tokens keeps."""
        return getattr(import_module(self.module), "FEATURE_AXIS", -1) if self.is_network else -1

    @property
    def top_blocks(self) -> int:
        """How many of its last blocks the regime `top` tunes."""
        return math.ceil(self.blocks / TOP_PART)

    def crop(self, n_times: int) -> int:
        """Return how many samples from the start of a window the model takes."""
        return self.pieces(n_times).taken

    def windows_per_pass(self, n_channels: int, n_times: int) -> int | None:
        """Return how many long windows fit into one pass, or None if windows are not long."""
        seconds = n_times / self.sfreq
        if seconds <= LONG_SECONDS or not self.activation_bytes:
            return None
        return max(1, int(PASS_BYTES / (n_channels * seconds * self.activation_bytes)))

    def _on_grid(self, n_times: int) -> int:
        return n_times - (n_times - self.min_times) % self.stride
