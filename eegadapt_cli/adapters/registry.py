"""The adapters by name, and their compositions. Imports nothing heavy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Final, Literal

from eegadapt_cli.errors import UsageError
from eegadapt_cli.names import Registry, resolve, squash

if TYPE_CHECKING:
    from eegadapt_cli.backbones.description import Backbone
    from eegadapt_cli.montage.cap import Cap

Stage = Literal["spatial", "recentring", "learned"]


@dataclass(frozen=True)
class Adapter:
    """One step from a cap's channels to a model's. `function` is `package.module:name`.

    A spatial function is `(source: Cap, target: Cap) -> (targets, sources) array`. Referencing,
    bad channels and caching are done around it, and if it needs positions, every channel it gets
    is one electrode that has a position.
    """

    title: str
    function: str
    stage: Stage = "spatial"
    needs_positions: bool = True
    fitted: bool = False  # also takes a function that returns the person's `covariance.Covariance`s
    learns: bool = False  # a `GroupCovariance` of the training people can stand in for those
    harmonics: bool = False  # takes `source` alone and returns the 25 harmonic coefficients
    keeps_cap: bool = False  # the model gets the training cap in place of its own electrodes

    @property
    def module(self) -> str:
        return self.function.partition(":")[0]

    def load(self) -> Callable[..., Any]:
        return resolve_name(self.function)


_HERE = "eegadapt_cli.adapters"
_BY_NAME = f"{_HERE}.sites:by_name"

ADAPTERS = Registry(
    "adapter",
    {
        "native": Adapter("the cap as it is", _BY_NAME, needs_positions=False, keeps_cap=True),
        "conv1d": Adapter("a learned layer", _BY_NAME, "learned", needs_positions=False),
        "ssi": Adapter("spherical splines", f"{_HERE}.splines:ssi"),
        "omneeg": Adapter("spherical harmonics", f"{_HERE}.harmonics:omneeg", harmonics=True),
        "riemannian": Adapter(
            "re-centering on the geometric mean", f"{_HERE}.recentring:geometric_mean", "recentring"
        ),
        "kriging": Adapter(
            "Gaussian-process interpolation", f"{_HERE}.kriging:kriging", fitted=True, learns=True
        ),
        "harmonic-fit": Adapter(
            "fitted spherical harmonics", f"{_HERE}.harmonics:harmonic_fit", harmonics=True
        ),
        "euclidean": Adapter(
            "re-centering on the arithmetic mean",
            f"{_HERE}.recentring:arithmetic_mean",
            "recentring",
        ),
        "zero-fill": Adapter("copies by name, zeros elsewhere", _BY_NAME, needs_positions=False),
    },
    aliases={
        "none": "native",
        "conv": "conv1d",
        "spline": "ssi",
        "splines": "ssi",
        "riemann": "riemannian",
    },
    group="eegadapt.adapters",
)
PAPER_ADAPTERS = ("native", "conv1d", "ssi", "omneeg", "riemannian")

# What a re-centering step follows when it is named alone.
DEFAULT_SPATIAL = "ssi"
DEFAULT_REFERENCE: Final = "average"


@dataclass(frozen=True)
class Recipe:
    """A spatial step, then re-centering, then a learned layer; each by its name, or None."""

    spatial: str | None
    recentring: str | None = None
    layer: str | None = None
    reference: str = DEFAULT_REFERENCE
    bridge: bool = False
    pooled: bool = False  # the spatial step has a `GroupCovariance`, so it needs nobody's signal

    @classmethod
    def parse(
        cls, name: str, *, reference: str = DEFAULT_REFERENCE, bridge: bool = False
    ) -> "Recipe":
        """Read a name such as `ssi`, `kriging+riemannian` or `ssi+conv1d`, in any spelling."""
        parts = name.split("+")
        if len(parts) > 1 and squash(parts[-1]) == "bridge":
            parts, bridge = parts[:-1], True
        steps = [ADAPTERS.resolve(part.strip()) for part in parts]
        named: dict[str, str] = {ADAPTERS[step].stage: step for step in steps}
        spatial, recentring, layer = map(named.get, ("spatial", "recentring", "learned"))
        ordered = [step for step in (spatial, recentring, layer) if step]
        if steps != ordered:
            raise UsageError(
                f"The adapter '{name}' cannot be composed. Join at most one spatial adapter, one "
                f"re-centering and one learned layer, in that order, as in '{'+'.join(ordered)}'."
            )
        if recentring and not spatial:
            spatial = DEFAULT_SPATIAL
        reference = resolve("reference", reference, ("average", "recorded"))
        return cls(spatial, recentring, layer, reference, bridge and not layer)

    @property
    def name(self) -> str:
        implied = self.recentring and self.spatial == DEFAULT_SPATIAL
        steps = (None if implied else self.spatial, self.recentring, self.layer)
        return "+".join(filter(None, steps))

    @property
    def steps(self) -> list[str]:
        return [step for step in (self.spatial, self.recentring, self.layer) if step]

    @property
    def first(self) -> Adapter:
        """The step that reads the cap. A learned layer alone starts from its own function."""
        return ADAPTERS[self.spatial or self.name]

    @property
    def learned(self) -> bool:
        return self.bridge or self.layer is not None

    @property
    def recentres(self) -> bool:
        return self.recentring is not None

    @property
    def per_subject(self) -> bool:
        """Whether a cap may get a matrix for each person; see `FittedAdapter.is_personal`."""
        return self.recentres or (self.first.fitted and not self.pooled)

    def as_fitted(self) -> "Recipe":
        """Return the recipe that `FittedAdapter.fit` makes of it. Only old models lack a group."""
        return replace(self, pooled=self.first.learns)

    def refusal(self, backbone: "Backbone | None", caps: Sequence["Cap"]) -> str | None:
        """Return why this cannot feed `backbone` from `caps`, and what can; None if it can."""
        from eegadapt_cli.adapters.targets import obstacle

        if not (reason := obstacle(self, backbone, caps)):
            return None
        works = [name for name in ADAPTERS if not obstacle(Recipe.parse(name), backbone, caps)]
        return f"{reason} Adapters that work here: {', '.join(works)}."


def adapter_label(typed: str) -> str:
    """Return a typed adapter as `TrainingConfig.adapter_label` spells it."""
    recipe = Recipe.parse(typed)
    return f"{recipe.name}+bridge" if recipe.bridge else recipe.name
