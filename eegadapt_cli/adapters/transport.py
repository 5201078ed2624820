"""From one cap to electrodes elsewhere, with the error that this makes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from eegadapt_cli.adapters.group_covariance import TYPICAL, GroupCovariance
from eegadapt_cli.adapters.kriging import differences
from eegadapt_cli.adapters.referencing import wiring
from eegadapt_cli.adapters.sites import rows_of, union
from eegadapt_cli.montage.cap import Cap

WEAKEST = 0.3  # the least canonical correlation at which a component gets its whole power back


@dataclass(frozen=True)
class Transport:
    """The channels of a target cap, given those of a source cap, under a Gaussian prior.

    They are `matrix @ x + error @ z`, where z stands for what the source cannot see: signals that
    are independent of x, and as large as those of `whitening @ x`.
    """

    matrix: np.ndarray  # (targets, sources)
    error: np.ndarray  # (targets, any)
    whitening: np.ndarray  # (differences between the source's electrodes, sources)

    @classmethod
    def between(cls, source: Cap, target: Cap, group: GroupCovariance) -> Self:
        """Condition on the source. Either cap may have bipolar pairs, and any reference."""
        (own, own_wires), (other, wires) = wiring(source), wiring(target)
        every = union([own, other])
        covariance, identity = group.over(every), np.eye(len(every.channels))
        measured, asked = (identity[np.array(rows_of(cap, every))] for cap in (own, other))
        contrasts, reading = differences(source)
        seen, wanted = contrasts.T @ measured, wires @ (asked - measured.mean(0))
        among = seen @ covariance @ seen.T
        gain = np.linalg.solve(among, seen @ covariance @ wanted.T).T
        level = np.outer(wires.sum(1), np.linalg.pinv(own_wires).mean(0))
        missed = wanted - gain @ seen
        # The error is the kernel's. It is smaller for a group whose maps are smoother than typical.
        typical = seen @ TYPICAL.over(every) @ seen.T
        roughness = np.exp(np.linalg.slogdet(np.linalg.solve(typical, among))[1] / len(among))
        error = _power(roughness * missed @ covariance @ missed.T, 0.5)
        return cls(gain @ reading + level, error, _power(among, -0.5) @ reading)

    def then(self, matrix: np.ndarray) -> Self:
        """Return the way to the target, followed by a matrix (channels, targets)."""
        error = matrix @ self.error
        return replace(self, matrix=matrix @ self.matrix, error=_power(error @ error.T, 0.5))

    def whitened(self, windows: np.ndarray) -> np.ndarray:
        """Return uncorrelated signals (windows, differences, times) that can serve as z."""
        return (self.whitening @ (windows - windows.mean(2, keepdims=True)))[..., ::-1]

    def sample(self, windows: np.ndarray, donors: np.ndarray, seed: int) -> np.ndarray:
        """Return what the target might have recorded.

        z is mixed from the `whitened` windows `donors`. They must not depend on these windows'
        class, or it would show at electrodes that cannot see it.
        """
        # The one generator of NumPy whose stream is guaranteed never to change.
        random, size = np.random.RandomState(seed), self.error.shape[1]
        count = size // donors.shape[1] + 1
        chosen = random.randint(len(donors), size=(len(windows), 1)) + np.arange(count)
        unseen = donors[chosen % len(donors)].reshape(len(windows), -1, donors.shape[2])
        mixing = np.linalg.qr(random.normal(size=(unseen.shape[1], size)))[0]
        return (self.matrix @ windows + self.error @ mixing.T @ unseen).astype(np.float32)


def restoring_power(source: Cap, target: Cap, group: GroupCovariance) -> np.ndarray:
    """Return a matrix (targets, sources) whose output has about the target's own covariance.

    The expected value shrinks each canonical component by its correlation, and so blurs the map.
    That is undone for those that the two caps share well enough.
    """
    forth, back = Transport.between(source, target, group), Transport.between(target, source, group)
    whitened = back.whitening @ forth.matrix @ np.linalg.pinv(forth.whitening)
    left, correlations, right = np.linalg.svd(whitened, full_matrices=False)
    lacking = correlations / np.maximum(correlations, WEAKEST) - correlations
    return (
        forth.matrix + np.linalg.pinv(back.whitening) @ (left * lacking) @ right @ forth.whitening
    )


def _power(covariance: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(covariance)
    return vectors * values.clip(min=0) ** exponent @ vectors.T
