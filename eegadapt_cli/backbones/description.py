"""What a model wants, told without importing torch."""

from dataclasses import dataclass
from typing import Literal

from eegadapt_cli.errors import UsageError

Tuning = Literal["frozen", "all", "lora", "dora"]  # what training changes in an encoder

TEN_TWENTY = tuple("Fp1 Fp2 F7 F3 Fz F4 F8 T7 C3 Cz C4 T8 P7 P3 Pz P4 P8 O1 O2".split())  # noqa: SIM905


@dataclass(frozen=True)
class Checkpoint:
    """Released weights on the Hugging Face hub."""

    repo: str
    file: str
    revision: str | None  # None: not pinned, so the newest
    licence: str
    sharing: str | None = None  # how the licence limits sharing trained weights, if it does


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
    min_times: int = 1
    stride: int = 1  # it takes `min_times` samples plus a multiple of this
    max_times: int | None = None
    regime: str | None = None  # the only regime of a baseline
    cpu_batch: int | None = None  # windows per pass without gradients, if few are quicker on a CPU
    # Rough costs per channel and second of input, to plan workers and estimate a study.
    gflop: float = 0.01  # forward pass
    feature_bytes: float = 1e3
    activation_bytes: float = 2e5  # held for the backward pass
    weight_bytes: float = 3e7  # of the whole encoder, not per channel and second

    def crop(self, n_times: int) -> int:
        """Return how many samples from the start of a window the model takes."""
        if n_times < self.min_times:
            raise UsageError(
                f"{self.title} needs windows of at least {self.min_times} samples "
                f"({self.min_times / self.sfreq:.3g} s), not {n_times}. "
                "Prepare the dataset with a longer --window."
            )
        if self.max_times is not None and n_times > self.max_times:
            raise UsageError(
                f"{self.title} takes windows of at most {self.max_times} samples "
                f"({self.max_times / self.sfreq:.3g} s), not {n_times}. "
                "Prepare the dataset with a shorter --window."
            )
        return n_times - (n_times - self.min_times) % self.stride
