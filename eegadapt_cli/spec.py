"""What one run is. Its values are canonical; `execution.study` turns typed names into them."""

from typing import Any, Literal

from pydantic import Field

from eegadapt_cli.identity import Frozen

Reference = Literal["average", "recorded"]
Precision = Literal["auto", "fp32", "bf16"]
ClassWeight = Literal["none", "balanced"]

# The settings of which several values make a search.
SEARCHABLE = ("head", "lr", "class_weight")


class RunSpec(Frozen):
    """One training run. None stands for the model's, regime's or dataset's own value."""

    dataset: str
    model: str
    adapter: str
    regime: str
    seed: int = Field(0, ge=0)
    weights: str = "hub"  # "hub", "random", a path, or "none" for a model without pretraining
    revision: str | None = None
    reference: Reference = "average"
    bridge: bool = False
    sfreq: float | None = None
    scaling: str | None = None
    head: str = "own"
    lr: float | None = None
    class_weight: ClassWeight = "none"
    epochs: int = 50
    batch_size: int | None = None
    warmup: int = 5
    patience: int = 10
    weight_decay: float = 0.01
    precision: Precision = "auto"
    folds: int | None = None  # subject-wise cross-validation, of which this run tests `fold`
    fold: int | None = None
    search: str | None = None  # the candidates this run is one of, as "lr=0.001|0.0001"

    @property
    def adapter_label(self) -> str:
        """The adapter as tables show it: with a bridge it is another competitor."""
        return f"{self.adapter}+bridge" if self.bridge else self.adapter

    @property
    def cell(self) -> str:
        """The name by which `predict` and `export` find this run's cell."""
        return f"{self.dataset}/{self.model}/{self.adapter_label}/{self.regime}"

    def settings(self) -> dict[str, Any]:
        """Return the non-default settings that runs must share to be compared."""
        searched = {part.partition("=")[0] for part in (self.search or "").split()}
        axes = {"dataset", "model", "adapter", "bridge", "regime", "seed", "fold", "weights"}
        return self.model_dump(exclude_defaults=True, exclude=axes | searched)
