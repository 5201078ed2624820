"""The matrices that an adapter gives some recordings, and what users must know about them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from eegadapt_cli.adapters.matrices import MatrixBuilder
from eegadapt_cli.adapters.referencing import loose_chains
from eegadapt_cli.adapters.remapping import nearest
from eegadapt_cli.adapters.sites import layouts, matches
from eegadapt_cli.adapters.targets import exclusion
from eegadapt_cli.backbones.description import Backbone
from eegadapt_cli.errors import listed
from eegadapt_cli.montage.cap import Cap
from eegadapt_cli.progress import notice

Group = tuple[str | None, Cap]  # the subject is None where everyone with that cap shares a matrix


@dataclass(frozen=True)
class Adaptation:
    """The model's input for recording i is M[group[i]] @ its window, padded with zero rows.

    M is `matrices`, or for a learned recipe M[g] = matrices[g] + delta[layer[g]] @ basis[g], where
    `delta` is trained.
    """

    group: np.ndarray  # (recordings,)
    groups: list[Group]
    matrices: np.ndarray  # (groups, targets, most channels)
    basis: np.ndarray | None = None  # (groups, layer's inputs, most channels)
    layer: np.ndarray | None = None  # (groups,)

    def fixed_matrix(self, recording: int) -> np.ndarray:
        """Return the fixed part of one recording's matrix (targets, channels), without padding."""
        group = self.group[recording]
        return self.matrices[group, :, : len(self.groups[group][1].channels)]


def padded_stack(matrices: Sequence[np.ndarray], rows: int | None = None) -> np.ndarray:
    """Stack matrices, padding them with zeros below and on the right."""
    columns = max(matrix.shape[1] for matrix in matrices)
    stack = np.zeros((len(matrices), rows or len(matrices[0]), columns))
    for padded, matrix in zip(stack, matrices, strict=True):
        padded[: matrix.shape[0], : matrix.shape[1]] = matrix
    return stack


def rounded(matrix: np.ndarray) -> np.ndarray:
    """Return a matrix without its rounding noise and negative zeros, for hashing."""
    return np.round(matrix, 7) + 0.0


def tell_unused(builder: MatrixBuilder, backbone: Backbone | None, result: Adaptation) -> None:
    """Name the channels that never reach the model."""
    recipe = builder.recipe
    read = [result.matrices] if result.basis is None else [result.matrices, result.basis]
    weights = np.abs(np.concatenate(read, axis=1)).max(axis=1)
    usual = "not among the model's electrodes"
    if recipe.first.keeps_cap or builder.layer_per_cap:
        usual = "not in the training cap"
    unused: dict[str, dict[str, None]] = {}
    for (_, cap), row in zip(result.groups, weights, strict=True):
        for channel in compress(cap.channels, (row <= 1e-12 * row.max()).tolist()):
            reason = exclusion(channel, backbone) if recipe.first.keeps_cap else None
            unused.setdefault(reason or usual, {})[channel.name] = None
    for reason, names in unused.items():
        notice(f"The adapter {recipe.name} leaves out {listed(names, 64)}: {reason}.")


def tell_estimated(builder: MatrixBuilder, caps: Sequence[Cap]) -> None:
    """Say where the model's input is an estimate that users may not expect."""
    for cap in layouts(caps):
        if builder.recipe.first.needs_positions and (loose := loose_chains(cap)):
            notice(loose)
        home = builder.training_caps[nearest(cap, builder.training_caps)]
        if builder.via_training_cap and (lacking := len(home.channels) - len(matches(cap, home))):
            notice(
                f"A cap of {len(cap.channels)} channels lacks {lacking} of the training cap's "
                f"{len(home.channels)}; {builder.recipe.name} interpolates them."
            )
