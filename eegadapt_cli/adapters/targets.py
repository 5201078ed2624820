"""Which channels a model gets under a recipe, and what stands in the way."""

from collections.abc import Sequence

from eegadapt_cli.adapters.harmonics import COEFFICIENTS
from eegadapt_cli.adapters.registry import Recipe
from eegadapt_cli.adapters.sites import is_located, layouts
from eegadapt_cli.backbones.description import TEN_TWENTY, Backbone
from eegadapt_cli.errors import listed
from eegadapt_cli.montage.cap import Cap, Channel
from eegadapt_cli.montage.standard import standard_cap

GIVE_POSITIONS = "Give positions with --montage NAME_OR_FILE."


def own_electrodes(backbone: Backbone | None) -> tuple[str, ...]:
    return backbone.electrodes if backbone else TEN_TWENTY


def exclusion(channel: Channel, backbone: Backbone | None) -> str | None:
    """Return why a model that takes any montage cannot take this channel, or None."""
    if backbone is None:
        return None
    if backbone.vocabulary is not None and not (
        channel.standard and channel.name in backbone.vocabulary
    ):
        return f"{backbone.title} does not know the name"
    if backbone.needs_positions and channel.position is None:
        return f"{backbone.title} needs one position per channel"
    return None


def target_cap(recipe: Recipe, backbone: Backbone | None, home: Sequence[Cap]) -> Cap:
    """Return what the model gets, given the training caps."""
    own = own_electrodes(backbone)
    if recipe.first.harmonics and backbone is None:
        return COEFFICIENTS
    if not recipe.first.keeps_cap:
        return standard_cap(own)
    kept = [channel for channel in home[0].channels if not exclusion(channel, backbone)]
    if all(channel.standard and channel.name in own for channel in kept):
        kept.sort(key=lambda channel: own.index(channel.name))
    # One set of positions serves every person, so it is the template's where there is one.
    named = [channel.name for channel in kept if channel.standard and not channel.pair]
    template = dict(zip(named, standard_cap(named).channels, strict=True)) if named else {}
    return Cap(channels=tuple(template.get(channel.name, channel) for channel in kept))


def obstacle(recipe: Recipe, backbone: Backbone | None, caps: Sequence[Cap]) -> str | None:
    """Return why a recipe cannot feed a model from these caps, or None."""
    if recipe.first.keeps_cap:
        return _native_obstacle(backbone, layouts(caps))
    own = own_electrodes(backbone)
    for cap in dict.fromkeys(caps):
        if recipe.first.needs_positions:
            if lost := [channel.name for channel in cap.channels if not is_located(channel)]:
                return (
                    f"The adapter {recipe.name} needs electrode positions, and there are none "
                    f"for {listed(lost)}. {GIVE_POSITIONS}"
                )
        elif recipe.spatial and not any(c.standard and c.name in own for c in cap.channels):
            return (
                f"The adapter {recipe.name} goes by name, and none of {listed(cap.names)} is one "
                f"of the electrodes {listed(own)}.{_montage_hint(cap)}"
            )
    return None


def _native_obstacle(backbone: Backbone | None, caps: Sequence[Cap]) -> str | None:
    if backbone and not backbone.any_montage:
        return f"{backbone.title} takes only its own electrodes, so it has no native adapter."
    if len(caps) > 1:
        sizes = listed(len(cap.channels) for cap in caps)
        return (
            f"The adapter native needs one cap, and these recordings have {len(caps)} (of {sizes} "
            "channels). `prepare --channels` can keep the channels that they share."
        )
    for cap in caps:
        reasons = [exclusion(channel, backbone) for channel in cap.channels]
        if all(reasons):
            return (
                f"The adapter native would leave out every channel ({listed(cap.names)}): "
                f"{reasons[0]}.{_montage_hint(cap)}"
            )
    return None


def _montage_hint(cap: Cap) -> str:
    return "" if all(map(is_located, cap.channels)) else f" {GIVE_POSITIONS}"
