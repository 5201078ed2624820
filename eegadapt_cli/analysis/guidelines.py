"""The paper's decision rules (its section V-D), for a model that has no runs yet."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from eegadapt_cli.adapters.coverage import by_status, coverage
from eegadapt_cli.adapters.registry import Recipe
from eegadapt_cli.adapters.targets import obstacle
from eegadapt_cli.analysis.published import RECENTRING_CAVEAT
from eegadapt_cli.backbones.description import Backbone
from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.errors import listed
from eegadapt_cli.montage.cap import Cap
from eegadapt_cli.montage.standard import standard_cap
from eegadapt_cli.training.regimes import REGIMES

CALIBRATION = (
    "Re-centering needs unlabelled recordings of each new person that span the conditions "
    "(predict --calibration). Where each person has one label, it removes differences between them."
)

# The adapters that the paper names for a frozen encoder, and for fine-tuning.
_RULES = {
    "bendr": (("conv1d",), ("conv1d",)),
    "neurogpt": (("riemannian",), ("ssi", "riemannian")),
    "eegpt": (("conv1d",), ("native",)),
    "luna": ((), ("ssi", "riemannian")),
    "cbramod": (("riemannian",), ("native",)),
}
_RIGID = "In the paper, fine-tuning mostly beat the probe for this model."
_FINDINGS = {
    "bendr": (_RIGID,),
    "neurogpt": (_RIGID,),
    "eegpt": (
        "In the paper, the probe often beat fine-tuning for this model.",
        "The paper's EEGPT native includes a learned projection, which here is conv1d.",
    ),
}
# The paper prefers ssi where adapters score alike, and conv1d needs no positions.
_FALLBACKS = ("ssi", "conv1d", "native", "zero-fill")


class Guideline(TypedDict):
    """The adapter that the paper's rules give for a model and regime."""

    source: Literal["paper"]
    model: str
    regime: str
    adapter: str | None  # None if no adapter can run on the cap
    above_chance: None  # no run has tested it
    alternatives: list[str]
    reason: str
    notes: list[str]


def guideline(model: str, regime: str, caps: Sequence[Cap]) -> Guideline:
    """Apply the rules, naming only adapters that can run on `caps`; any, if there are none."""
    backbone = MODELS[model]
    named, reason = _rule(model, backbone, regime)
    obstacles = {name: _obstacle(name, backbone, regime, caps) for name in (*named, *_FALLBACKS)}
    usable = [name for name in obstacles if not obstacles[name]]
    adapter = usable[0] if usable else None
    notes = []
    if named and adapter not in named:
        reason = f"The paper's choice cannot run here. {obstacles[named[0]]}"
    alternatives = [name for name in usable[1:] if name in named]
    if "riemannian" in (adapter, *alternatives):
        if "ssi" not in (adapter, *alternatives):
            alternatives.append("ssi")
        notes += [RECENTRING_CAVEAT, CALIBRATION]
    if adapter and Recipe.parse(adapter).first.needs_positions:
        notes += _far_electrodes(backbone, caps)
    return {
        "source": "paper",
        "model": model,
        "regime": regime,
        "adapter": adapter,
        "above_chance": None,
        "alternatives": alternatives,
        "reason": reason,
        "notes": [*notes, *_FINDINGS.get(model, ())],
    }


def _rule(model: str, backbone: Backbone, regime: str) -> tuple[tuple[str, ...], str]:
    if backbone.regime:
        return ("native",), "A baseline has no pretrained electrodes to adapt to."
    tuned = REGIMES[regime].tuning != "frozen"
    use = "for fine-tuning" if tuned else "with a frozen encoder"
    untested = "" if regime in ("probe", "sft") else f" It did not test {regime}."
    if model not in _RULES:
        untested += f" It did not test {backbone.title}."
    when_frozen, when_tuned = _RULES.get(model, ((), ()))
    if named := when_tuned if tuned else when_frozen:
        return (
            named,
            f"The paper advises {' or '.join(named)} for {backbone.title} {use}.{untested}",
        )
    if tuned and backbone.any_montage:
        return ("native",), f"The paper advises native {use} a model that takes any cap.{untested}"
    return ("ssi",), (
        f"The paper advises an external adapter {use} and names none for this model. "
        f"Where adapters score alike, it prefers ssi, the simplest.{untested}"
    )


def _obstacle(adapter: str, backbone: Backbone, regime: str, caps: Sequence[Cap]) -> str | None:
    recipe = Recipe.parse(adapter)
    if recipe.learned and REGIMES[regime].solver:
        return f"The regime {regime} cannot learn the matrix of {adapter}."
    return obstacle(recipe, backbone, caps)


def _far_electrodes(backbone: Backbone, caps: Sequence[Cap]) -> list[str]:
    target = standard_cap(backbone.electrodes)
    far = sorted({name for cap in caps for name in by_status(coverage(cap, target))["far"]})
    advice = "Splines extrapolate badly; kriging, the default adapter, does better there."
    return [f"Far outside this cap: the model's {listed(far, 22)}. {advice}"] if far else []
