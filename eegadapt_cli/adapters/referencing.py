"""References: the common average, and the way from bipolar pairs back to electrodes."""

from functools import lru_cache

import numpy as np

from eegadapt_cli.adapters.kernels import matern
from eegadapt_cli.adapters.sites import directions, electrodes_of, is_located
from eegadapt_cli.montage.cap import Cap

# The average of two channels leaves one signal, and that of one channel leaves none.
FEWEST_TO_AVERAGE = 3


def referential(cap: Cap) -> np.ndarray:
    """Mark the channels that depend on the amplifier's reference: all but bipolar pairs."""
    return np.array([channel.pair is None for channel in cap.channels])


def can_average(*caps: Cap) -> bool:
    """Tell whether none of the caps is too small to leave the reference it was recorded with."""
    return not any(0 < referential(cap).sum() < FEWEST_TO_AVERAGE for cap in caps)


def centred(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Subtract the mean of the marked rows from each of them, if they are enough for one."""
    if rows.sum() < FEWEST_TO_AVERAGE:
        return matrix
    return matrix - np.outer(rows, matrix[rows].mean(axis=0))


def average(cap: Cap) -> np.ndarray:
    """Return the matrix that re-references a cap to its common average."""
    return centred(np.eye(len(cap.channels)), referential(cap))


@lru_cache(maxsize=16)
def wiring(cap: Cap) -> tuple[Cap, np.ndarray]:
    """Return the located electrodes of a cap, and B with channels = B @ their potentials.

    The row of a channel that has no position is zero.
    """
    located = [(row, electrodes_of(c)) for row, c in enumerate(cap.channels) if is_located(c)]
    electrodes = {electrode.name: electrode for _, ends in located for electrode in ends}
    columns = {name: column for column, name in enumerate(electrodes)}
    matrix = np.zeros((len(cap.channels), len(electrodes)))
    for row, ends in located:
        for electrode, sign in zip(ends, (1, -1), strict=False):
            matrix[row, columns[electrode.name]] += sign
    matrix.flags.writeable = False  # it is shared between calls
    return Cap(channels=tuple(electrodes.values())), matrix


def unmeasured(wires: np.ndarray) -> np.ndarray:
    """Return a basis (electrodes, k) of the offsets that no channel sees, one per loose chain."""
    values, vectors = np.linalg.eigh(wires.T @ wires)
    return vectors[:, values < 1e-9]


@lru_cache(maxsize=16)
def loose_chains(cap: Cap) -> str | None:
    """Return what users must know if a cap's pairs do not all connect."""
    if (count := unmeasured(wiring(cap)[1]).shape[1]) < 2:
        return None
    return (
        f"The bipolar pairs form {count} separate chains. The offsets between them were not "
        "measured; they are estimated as those that give the smoothest scalp map."
    )


def recover(cap: Cap) -> tuple[Cap, np.ndarray]:
    """Return the located electrodes of a cap, and R with their potentials = R @ channels.

    Pairs fix the potentials within a connected chain. The offsets between chains were not
    measured: they are set to those that make the whole map smoothest, in that they are the most
    probable under a Matérn prior. With pairs alone, the potentials have a mean of zero.
    """
    electrodes, wires = wiring(cap)
    if referential(cap).all() or not electrodes.channels:
        return electrodes, wires.T
    within, offsets = np.linalg.pinv(wires), unmeasured(wires)
    points = directions(electrodes)
    precision = np.linalg.inv(matern(points, 1.0) + 0.3 * np.eye(len(points)))
    pull = precision.sum(axis=1)
    roughness = precision - np.outer(pull, pull) / pull.sum()  # blind to a common offset
    if not wires.sum(axis=1).any():
        roughness += 1
    shift = np.linalg.solve(offsets.T @ roughness @ offsets, offsets.T @ roughness @ within)
    return electrodes, within - offsets @ shift
