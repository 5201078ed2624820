"""What an adapter's steps give for a fixed signal. An edit to their code shows in it."""

from contextlib import suppress

import numpy as np

from eegadapt_cli.adapters.covariance import mean_covariances
from eegadapt_cli.adapters.matrices import MatrixBuilder
from eegadapt_cli.adapters.sites import is_located
from eegadapt_cli.cache.rows import Computed
from eegadapt_cli.errors import EegadaptError
from eegadapt_cli.montage.cap import Cap
from eegadapt_cli.windows import RecordingWindows

TOLERANCE = 1e-4


def check_matrix(builder: MatrixBuilder, step: str) -> np.ndarray:
    """Apply one step to a fixed signal. The spatial one has a channel to interpolate."""
    if step == "recentring":
        target = builder.target
        return builder.whitener([(_fixed_signal(target), np.eye(len(target.channels)))])
    cap = builder.training_caps[0]
    if len(cap.channels) > 3 and all(map(is_located, cap.channels)):
        with suppress(Exception):  # a plug-in may need every channel
            return _spatial_check(builder, cap.with_bad([cap.names[len(cap.names) // 2]]))
    return _spatial_check(builder, cap)


def verify(builder: MatrixBuilder, step: str, then: np.ndarray) -> None:
    """Refuse code that does not repeat the `check_matrix` of training."""
    now = check_matrix(builder, step)
    if now.shape != then.shape or abs(now - then).max() > TOLERANCE * abs(then).max():
        raise EegadaptError(
            f"The adapter {builder.recipe.name} no longer computes what it did when this model "
            "was trained, and this recording needs a matrix that the model does not hold. "
            "Install the version that trained it, or train again."
        )


def _spatial_check(builder: MatrixBuilder, cap: Cap) -> np.ndarray:
    spatial = builder.spatial(cap, lambda: mean_covariances([_fixed_signal(cap)]))
    inputs = builder.layer_input(cap)
    return spatial if inputs is None else np.concatenate([spatial, inputs])


def _fixed_signal(cap: Cap) -> RecordingWindows:
    # The one generator of NumPy whose stream is guaranteed never to change.
    noise = np.random.RandomState(0).normal(0, 1e-5, (3, len(cap.channels), 64)).cumsum(axis=1)
    return RecordingWindows("check", cap, Computed.of(noise), range(len(noise)))
