"""Whitening each person's signals by their mean covariance.

pyRiemann has these estimators, and the tests compare with it. It wants every window in memory at
once and estimates them one by one; here they stream through in batches.
"""

from collections.abc import Callable, Iterator, Sequence
from tempfile import SpooledTemporaryFile

import numpy as np

from eegadapt_cli.adapters.covariance import centred_batches
from eegadapt_cli.errors import EegadaptError
from eegadapt_cli.windows import RecordingWindows

Covariances = Callable[[], Iterator[np.ndarray]]  # each call yields all of them, in batches

AMPLITUDE = 20e-6  # volts: whitened signals have no unit, and models expect that of EEG
EMPTY = 1e-10  # of the strongest direction's power; float32 rounding lies well below it
MEMORY_BYTES = 64 << 20  # a person's covariances beyond this wait in a temporary file
TOLERANCE = 1e-7


def whitener(
    recordings: Sequence[tuple[RecordingWindows, np.ndarray]],
    mean: Callable[[Covariances], np.ndarray],
    by_recording: bool = False,
) -> np.ndarray:
    """Return W = AMPLITUDE · mean(C)^-1/2 for one person's recordings, each after its matrix.

    C are the windows' Ledoit-Wolf covariances. W is zero in directions that hold no signal.
    With `by_recording`, those of a short recording are repeated until it counts as the longest.
    """
    live = np.any([matrix.any(axis=1) for _, matrix in recordings], axis=0)
    total = np.zeros((len(live), len(live)))
    with SpooledTemporaryFile(MEMORY_BYTES) as spool:
        shapes, longest = [], max(each.data.shape[0] for each, _ in recordings)
        for recording, matrix in recordings:
            done, rate = 0, longest / recording.data.shape[0] if by_recording else 1
            for batch in centred_batches(recording):
                sample, shrunk = ledoit_wolf(matrix @ batch)
                edges = np.round(rate * np.arange(done, done + len(shrunk) + 1)).astype(int)
                shrunk, done = shrunk.repeat(np.diff(edges), axis=0), done + len(shrunk)
                total += sample.sum(axis=0)
                spool.write(shrunk.tobytes())
                shapes.append(shrunk.shape)
        if not total.any():
            first = recordings[0][0]
            whose = f"Subject {first.subject}" if first.subject else first.name
            raise EegadaptError(
                f"{whose} cannot be re-centred: all channels carry the same signal or none. "
                "Check the recordings with `eegadapt inspect`."
            )

        def covariances() -> Iterator[np.ndarray]:
            spool.seek(0)
            for shape in shapes:
                yield np.frombuffer(spool.read(8 * int(np.prod(shape)))).reshape(shape)

        centre = mean(covariances)
    filled = _spectral(total, lambda power: power > EMPTY * power.max())
    return AMPLITUDE * live[:, None] * (_spectral(centre, lambda power: power**-0.5) @ filled)


def ledoit_wolf(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sample and shrunk covariances (Ledoit and Wolf, 2004) of zero-mean windows.

    Windows without any signal have no covariance to speak of and are passed over.
    """
    _, size, n_times = windows.shape
    sample = windows @ windows.mT / n_times
    fourth = (np.einsum("nct,nct->nt", windows, windows) ** 2).mean(axis=1)
    sample, fourth = sample[fourth > 0], fourth[fourth > 0]
    power, norm = np.einsum("ncc->n", sample) / size, (sample**2).sum(axis=(1, 2))
    error, distance = (fourth - norm) / n_times, norm - size * power**2
    weight = np.divide(error, distance, out=np.ones_like(error), where=distance > 0)
    weight = np.clip(weight, EMPTY, 1)[:, None, None]
    return sample, (1 - weight) * sample + weight * power[:, None, None] * np.eye(size)


def arithmetic_mean(covariances: Covariances) -> np.ndarray:
    """Return the plain mean, as Euclidean alignment does (He and Wu, 2020)."""
    total, count = 0, 0
    for batch in covariances():
        total, count = total + batch.sum(axis=0), count + len(batch)
    return np.asarray(total) / count


def geometric_mean(covariances: Covariances) -> np.ndarray:
    """Return the G at which the mean of log(G^-1/2 C G^-1/2) is zero.

    Gradient descent with Barzilai-Borwein steps, in a frame that moves with the estimate.
    """
    frame = _spectral(arithmetic_mean(covariances), lambda power: power**-0.5)
    step, previous = 1.0, None
    for _ in range(200):
        gradient = _mean_logarithm(covariances, frame)
        if np.linalg.norm(gradient) < TOLERANCE:
            break
        if previous is not None:
            curvature = np.vdot(previous, previous - gradient) / np.vdot(previous, previous) / step
            step = 1 / max(float(curvature), 1.0)  # on this manifold it is never below 1
        frame = _spectral(-step / 2 * gradient, np.exp) @ frame
        previous = gradient
    return np.linalg.inv(frame.T @ frame)


def _mean_logarithm(covariances: Covariances, frame: np.ndarray) -> np.ndarray:
    return arithmetic_mean(lambda: (_spectral(frame @ c @ frame.T, np.log) for c in covariances()))


def _spectral(matrices: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Apply a function to the eigenvalues of symmetric matrices."""
    values, vectors = np.linalg.eigh(matrices)
    return (vectors * function(values)[..., None, :]) @ vectors.mT
