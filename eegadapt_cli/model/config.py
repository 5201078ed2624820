"""What a model is, apart from its numbers. This module does not import torch."""

from collections.abc import Sequence
from typing import Self, TypedDict

from eegadapt_cli.adapters.fitted import FittedAdapter
from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.backbones.sources import WeightSource
from eegadapt_cli.evaluation.task import Task
from eegadapt_cli.identity import Frozen
from eegadapt_cli.montage.cap import Cap
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.progress import notice
from eegadapt_cli.windows import Windows


class ModelConfig(Frozen):
    """A model with every default resolved. This is users' data: a change needs a migration."""

    model: str
    preprocessing: Preprocessing
    sfreq: float
    n_times: int  # the samples from the start of a window that the model takes
    caps: tuple[Cap, ...]  # the training caps; a channel is bad if no recording measured it
    target: Cap  # the channels that the encoder gets
    scaling: str
    task: Task | None = None  # None: no head, so features alone
    head: str = "linear"
    labels_per_subject: bool = False  # each training person had one target, as with a diagnosis
    labels_per_file: bool = False

    @classmethod
    def for_features(
        cls,
        model: str,
        scaling: str,
        preprocessing: Preprocessing,
        windows: Windows,
        adapter: FittedAdapter,
        measured: Sequence[Cap],
    ) -> Self:
        """Describe a model without a head, whose adapter was fitted on the caps `measured`."""
        good = {name for cap in measured for name in cap.names}
        caps = (cap.with_bad(set(cap.names) - good) for cap in adapter.builder.training_caps)
        return cls(
            model=model,
            preprocessing=preprocessing,
            sfreq=windows.sfreq,
            n_times=MODELS[model].crop(windows.n_times),
            caps=tuple(caps),
            target=adapter.target,
            scaling=scaling,
        )


def tell_crop(model: str, n_times: int, name: str) -> None:
    """Say so if a model leaves out the end of each window of the data called `name`."""
    if (taken := MODELS[model].crop(n_times)) < n_times:
        notice(
            f"{model} takes the first {taken} of the {n_times} samples in each window of {name}, "
            "to fit its patches."
        )


class ModelCard(Frozen):
    """Where a model came from, how well it did, and on what terms it may be shared."""

    model: str
    adapter: str
    regime: str
    weights: str  # `random`, `none`, a hub commit or a file's hash, but never a path
    licence: str | None
    sharing: str | None
    run: str | None = None
    simulated: bool = False
    balanced_accuracy: float | None = None  # on held-out test people; None if never tested
    test_subjects: int = 0
    test_windows: int = 0

    def tell_controls(self) -> None:
        """Say so if a model that is about to be used is only a control or a toy."""
        if self.weights == "random":
            notice("This run started from random weights: it is a control, not a pretrained model.")
        if self.simulated:
            notice("This run was trained on simulated data.")


class LicenceTerms(TypedDict):
    licence: str | None
    sharing: str | None


def licence_terms(model: str, source: WeightSource) -> LicenceTerms:
    """Return `licence` and `sharing` for a model that starts from these weights."""
    checkpoint = MODELS[model].checkpoint
    if checkpoint is None or source.kind == "random":
        return {"licence": None, "sharing": None}
    return {"licence": checkpoint.licence, "sharing": checkpoint.sharing}
