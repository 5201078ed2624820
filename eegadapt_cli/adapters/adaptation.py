"""A recipe applied to recordings: one matrix for each group of them, and what may be learned."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from eegadapt_cli.adapters.matrices import Builder
from eegadapt_cli.adapters.referencing import loose_chains
from eegadapt_cli.adapters.registry import ADAPTERS, Recipe
from eegadapt_cli.adapters.signals import Signals, dataset_signals
from eegadapt_cli.adapters.sites import by_name, is_located, layouts, matches
from eegadapt_cli.adapters.targets import exclusion, target_cap
from eegadapt_cli.adapters.transfer import nearest, onto
from eegadapt_cli.backbones.description import Backbone
from eegadapt_cli.errors import UsageError, listed
from eegadapt_cli.identity import digest, file_digest
from eegadapt_cli.montage.cap import Cap
from eegadapt_cli.progress import notice, track
from eegadapt_cli.store.cache import Cache

__all__ = ["Adaptation", "Signals", "adapt", "dataset_signals"]

VERSION = 1

Group = tuple[str | None, Cap]


@dataclass(frozen=True)
class Adaptation:
    """The model's input for recording i is M[group[i]] @ its window, padded with zero rows.

    M is `matrices`, or for a learned recipe M[g] = matrices[g] + delta[layer[g]] @ basis[g], where
    `delta` is trained and starts as normal noise with the standard deviations in `spread`.
    """

    target: Cap
    home: tuple[Cap, ...]  # the training caps, with the bad channels that can be interpolated
    group: np.ndarray  # (recordings,)
    groups: list[Group]  # the subject is None where everyone with that cap shares a matrix
    matrices: np.ndarray  # (groups, targets, most channels)
    basis: np.ndarray | None = None  # (groups, K, most channels)
    layer: np.ndarray | None = None  # (groups,)
    spread: np.ndarray | None = None  # (layers, targets, K)


def adapt(
    recipe: Recipe,
    backbone: Backbone | None,
    signals: Sequence[Signals],
    *,
    home: tuple[Cap, ...] | None = None,
    cache: Cache | None = None,
) -> Adaptation:
    """Build the matrices for recordings. `home` adapts new ones to a finished run's caps."""
    caps = list(dict.fromkeys(each.cap for each in signals))
    if reason := recipe.refusal(backbone, home if home and recipe.first.keeps_cap else caps):
        raise UsageError(reason)
    home = home or _training_caps([each.cap for each in signals if each.train] or caps)
    builder = Builder(recipe, target_cap(recipe, backbone, home), home)

    # Recordings are fitted together by person, or by cap where a matrix serves everyone.
    keys = [(each.subject if recipe.per_subject else None, each.cap) for each in signals]
    together: dict[str | Cap, list[Signals]] = {}
    for each in signals:
        together.setdefault(each.subject if recipe.per_subject else each.cap, []).append(each)
    built: dict[Group, np.ndarray] = {}
    with track(f"Building {recipe.name} matrices", len(together)) as advance:
        for recordings in together.values():
            subject = recordings[0].subject if recipe.per_subject else None
            for cap, matrix in _cached(builder, recordings, cache).items():
                built[subject, cap] = matrix
            advance(1)

    index = {group: number for number, group in enumerate(built)}
    group = np.array([index[key] for key in keys])
    fixed = Adaptation(builder.target, home, group, list(built), _stack(list(built.values())))
    result = _with_layer(builder, fixed) if recipe.learned else fixed
    _tell_unused(builder, backbone, result)
    _tell_estimated(builder, caps)
    return result


def _training_caps(caps: Sequence[Cap]) -> tuple[Cap, ...]:
    """Return the layouts of caps. Channels that training would only ever see as zero are bad."""
    good = {name for cap in caps for name in cap.names}
    return tuple(
        cap.with_bad(c.name for c in cap.channels if c.name not in good and not is_located(c))
        for cap in layouts(caps)
    )


def _cached(
    builder: Builder, recordings: Sequence[Signals], cache: Cache | None
) -> dict[Cap, np.ndarray]:
    recipe = builder.recipe
    windows = [(each.key, each.cap) for each in recordings] if recipe.per_subject else []
    # Copying by name is quicker than reading a cache entry.
    trivial = builder.via_home and not recipe.per_subject
    if cache is None or trivial or any(key is None for key, _ in windows):
        return builder.person(recordings)
    caps = list(dict.fromkeys(each.cap for each in recordings))
    steps = [recipe.first, *([ADAPTERS[recipe.recentring]] if recipe.recentring else [])]
    key = digest(
        VERSION,
        [(asdict(step) | {"title": None}, _code_digest(step.function)) for step in steps],
        recipe.reference,
        builder.target,
        builder.home if builder.via_home else None,
        windows or caps,
    )
    stack = cache.array(key, lambda: _stack(list(builder.person(recordings).values())))
    return {cap: matrix[:, : len(cap.channels)] for cap, matrix in zip(caps, stack, strict=True)}


def _code_digest(function: str) -> str | None:
    """Hash a function's source file, so that editing a plug-in never serves its old matrices."""
    spec = find_spec(function.partition(":")[0])
    return file_digest(Path(spec.origin)) if spec and spec.origin else None


def _with_layer(builder: Builder, fixed: Adaptation) -> Adaptation:
    """Add what a learned layer reads, and how it starts."""
    recipe, n_targets = builder.recipe, len(fixed.target.channels)
    caps = [cap for _, cap in fixed.groups]
    if recipe.bridge or recipe.recentres:
        # One layer after the fixed matrix. Reading the cap instead would undo the re-centering.
        basis = fixed.matrices
        if recipe.first.harmonics and not recipe.recentres:
            basis = _stack([builder.coefficients(cap) for cap in caps])
        spread = np.zeros((1, n_targets, basis.shape[1]))
        return replace(fixed, basis=basis, layer=np.zeros(len(caps), int), spread=spread)

    layer = {cap: nearest(cap, fixed.home) for cap in dict.fromkeys(caps)}
    inputs = {cap: onto(cap, fixed.home[at], recipe.reference) for cap, at in layer.items()}
    width = max(len(cap.channels) for cap in fixed.home)
    spread = np.zeros((len(fixed.home), n_targets, width))
    for at, cap in enumerate(() if recipe.spatial else fixed.home):
        size, unnamed = len(cap.channels), ~by_name(cap, fixed.target).any(axis=1)
        spread[at, unnamed, :size] = (3 * size) ** -0.5  # as torch starts a convolution
    basis = _stack([inputs[cap] for cap in caps], width)
    return replace(fixed, basis=basis, layer=np.array([layer[cap] for cap in caps]), spread=spread)


def _stack(matrices: Sequence[np.ndarray], rows: int | None = None) -> np.ndarray:
    """Stack matrices, padding them with zeros below and on the right."""
    columns = max(matrix.shape[1] for matrix in matrices)
    stack = np.zeros((len(matrices), rows or len(matrices[0]), columns))
    for padded, matrix in zip(stack, matrices, strict=True):
        padded[: matrix.shape[0], : matrix.shape[1]] = matrix
    return stack


def _tell_unused(builder: Builder, backbone: Backbone | None, result: Adaptation) -> None:
    """Name the channels that never reach the model."""
    recipe = builder.recipe
    read = [result.matrices] if result.basis is None else [result.matrices, result.basis]
    weights = np.abs(np.concatenate(read, axis=1)).max(axis=1)
    usual = "not among the model's electrodes"
    if recipe.first.keeps_cap or (recipe.layer and not recipe.recentres):
        usual = "not in the training cap"
    unused: dict[str, dict[str, None]] = {}
    for (_, cap), row in zip(result.groups, weights, strict=True):
        for channel, weight in zip(cap.channels, row, strict=False):
            if weight <= 1e-12 * row.max():
                reason = exclusion(channel, backbone) if recipe.first.keeps_cap else None
                unused.setdefault(reason or usual, {})[channel.name] = None
    for reason, names in unused.items():
        notice(f"The adapter {recipe.name} leaves out {listed(names, 64)}: {reason}.")


def _tell_estimated(builder: Builder, caps: Sequence[Cap]) -> None:
    """Say where the model's input is an estimate that users may not expect."""
    for cap in layouts(caps):
        if builder.recipe.first.needs_positions and (loose := loose_chains(cap)):
            notice(loose)
        home = builder.home[nearest(cap, builder.home)]
        if builder.via_home and (lacking := len(home.channels) - len(matches(cap, home))):
            notice(
                f"A cap of {len(cap.channels)} channels lacks {lacking} of the training cap's "
                f"{len(home.channels)}; {builder.recipe.name} interpolates them."
            )
