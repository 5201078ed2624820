"""How a model is trained. Every default stands here, once. This module does not import torch."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError

from eegadapt_cli.adapters.registry import DEFAULT_REFERENCE, Recipe
from eegadapt_cli.backbones.registry import HEADS, MODELS, resolve_scaling
from eegadapt_cli.errors import UsageError
from eegadapt_cli.identity import Frozen
from eegadapt_cli.names import resolve
from eegadapt_cli.preprocessing.config import DEFAULT_BAND, Preprocessing
from eegadapt_cli.training.regimes import REGIMES

if TYPE_CHECKING:
    from eegadapt_cli.montage.cap import Cap

DEFAULT_ADAPTER = "kriging"
DEFAULT_REGIME = "probe"
DEFAULT_WEIGHTS = "hub"
DEFAULT_HEAD = "own"
DEFAULT_CLASS_WEIGHT: "ClassWeight" = "balanced"
DEFAULT_BATCH_SIZE = 32


def choice(kind: str, *choices: str) -> BeforeValidator:
    return BeforeValidator(lambda value: resolve(kind, str(value), choices))


def _no_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("it must be a number")
    return value


Number = BeforeValidator(_no_flag)
LearningRate = Annotated[float, Field(gt=0, le=1e6), Number]
SamplingRate = Annotated[float, Field(ge=32, le=2000), Number]
Head = Annotated[str, choice("head", *HEADS)]
ClassWeight = Annotated[Literal["none", "balanced"], choice("class weight", "none", "balanced")]
Precision = Annotated[Literal["auto", "fp32", "bf16"], choice("precision", "auto", "fp32", "bf16")]
Filter = Annotated[Literal["model", "dataset"], choice("filter", "model", "dataset")]
Reference = Annotated[Literal["average", "recorded"], choice("reference", "average", "recorded")]


class Hyperparameters(Frozen):
    """The settings that take one value in a study too, with their ranges and defaults."""

    reference: Reference = DEFAULT_REFERENCE
    bridge: bool = False
    epochs: Annotated[int, Field(ge=1, le=10_000), Number] = 50
    batch_size: Annotated[int, Field(ge=1, le=65_536), Number] | None = None  # None: the data's
    warmup: Annotated[int, Field(ge=0), Number] = 5
    patience: Annotated[int, Field(ge=1), Number] = 10
    weight_decay: Annotated[float, Field(ge=0), Number] = 0.01
    precision: Precision = "auto"


# What only gradient descent reads.
DESCENT_ONLY = ("head", "lr", "epochs", "batch_size", "warmup", "patience", "weight_decay")


class TrainingConfig(Hyperparameters):
    """A model, an adapter, a regime and their settings, under canonical names."""

    model: str
    adapter: str
    regime: str
    sfreq: SamplingRate
    scaling: str
    filter: Filter = "dataset"  # "model": its pretraining's band in place of the default one
    head: Head = DEFAULT_HEAD
    lr: LearningRate | None = None  # of the last stage; None for a solver
    class_weight: ClassWeight = DEFAULT_CLASS_WEIGHT

    @classmethod
    def resolve(
        cls, model: str, adapter: str = DEFAULT_ADAPTER, regime: str = DEFAULT_REGIME, **typed: Any
    ) -> Self:
        """Return the settings as they will be used. Names may be in any spelling; None is unset."""
        model = MODELS.resolve(model)
        regime = MODELS[model].regime or REGIMES.resolve(regime)
        unread = DESCENT_ONLY if REGIMES[regime].solver else ()
        given = {key: v for key, v in typed.items() if v is not None and key not in unread}
        recipe = Recipe.parse(adapter, bridge=given.pop("bridge", False))
        given["scaling"] = resolve_scaling(model, given.get("scaling"))
        if not MODELS[model].band:
            given.pop("filter", None)
        names = {"model": model, "adapter": recipe.name, "bridge": recipe.bridge, "regime": regime}
        try:
            return cls.model_validate(model_defaults(model, regime) | given | names)
        except ValidationError as error:
            problems = (
                f"{each['loc'][0]}={each['input']!r}: {each['msg']}" for each in error.errors()
            )
            raise UsageError("\n".join(problems)) from None

    @classmethod
    def without_training(cls, model: str, adapter: str, **typed: Any) -> Self:
        """Return the settings for features alone, unless something would have to be learned."""
        config = cls.resolve(model, adapter, **typed)
        if config.recipe.learned:
            raise UsageError(
                f"The adapter {config.adapter_label} is learned from labels, and features are "
                "computed without training. Use a fixed adapter such as kriging."
            )
        if config.stacks or not config.uses_features:
            raise UsageError(
                f"{MODELS[config.model].title} has no pretrained weights, so it has no features "
                "before it is trained. Use a foundation model such as cbramod, or tangent."
            )
        return config

    @property
    def recipe(self) -> Recipe:
        return Recipe.parse(self.adapter, reference=self.reference, bridge=self.bridge)

    @property
    def adapter_label(self) -> str:
        """The adapter as tables show it: with a bridge it is another competitor."""
        return f"{self.adapter}+bridge" if self.bridge else self.adapter

    @property
    def uses_features(self) -> bool:
        """Whether training starts on features, or on activations, that are computed once."""
        return REGIMES[self.regime].starts_frozen and not self.recipe.learned

    @property
    def tunes_top(self) -> bool:
        """Whether only the last blocks are tuned. What is cached is then their input."""
        return REGIMES[self.regime].tuning == "top"

    @property
    def shares_work(self) -> bool:
        """Whether seeds train together, on those features alone."""
        return self.uses_features and REGIMES[self.regime].tuning == "frozen"

    @property
    def stacks(self) -> bool:
        """Whether the model is a stack of linear members, which needs no torch."""
        return self.regime == "stack"

    @property
    def trains_in_torch(self) -> bool:
        """Whether the trainer runs it. A stack needs torch only if it has an encoder."""
        return MODELS[self.model].is_network

    @property
    def refits(self) -> bool:
        """Whether the model is fitted again with the validation rows, once they have tuned it."""
        return REGIMES[self.regime].solver is not None

    def filtered(self, preprocessing: Preprocessing) -> Preprocessing:
        """Return how this model's windows are made. A band that the user chose stays."""
        if self.filter == "dataset" or preprocessing.band != DEFAULT_BAND:
            return preprocessing
        return preprocessing.model_copy(update={"band": MODELS[self.model].band})

    def refusal(self, caps: Sequence["Cap"]) -> str | None:
        """Return why this cannot be trained on these caps, or None."""
        backbone, regime = MODELS[self.model], REGIMES[self.regime]
        if regime.baseline and backbone.checkpoint:
            usable = ", ".join(name for name in REGIMES if not REGIMES[name].baseline)
            return f"The regime {self.regime} is for baselines. {backbone.title} takes: {usable}."
        if self.tunes_top and not backbone.blocks:
            return (
                f"The regime {self.regime} tunes an encoder's last blocks, and {backbone.title} "
                "states none. Use probe or sft."
            )
        if regime.solver and self.recipe.learned:
            return (
                f"The regime {self.regime} cannot learn the matrix of {self.adapter_label}. "
                "Use a fixed adapter such as kriging."
            )
        return self.recipe.refusal(backbone, caps)


def model_defaults(model: str, regime: str) -> dict[str, str | float]:
    """Return the defaults that depend on the model and the regime, as far as they are known."""
    defaults: dict[str, str | float] = {}
    if model in MODELS:
        backbone = MODELS[model]
        defaults |= {"sfreq": backbone.sfreq, "scaling": backbone.scaling}
        defaults["filter"] = "model" if backbone.band else "dataset"
    if regime in REGIMES and REGIMES[regime].stages:
        defaults["lr"] = REGIMES[regime].stages[-1].lr
    return defaults
