"""A few numbers by which a recording is known again."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from eegadapt_cli.preprocessing.recording import OpenRecording

_SKETCH_POINTS = 96


def sketch(recording: "OpenRecording") -> tuple[float, ...]:
    """Sample the signal as a unit vector that survives a change of header, format and unit."""
    # A power of two, so that the padding which some formats add moves no point.
    reach = 1 << (recording.n_times.bit_length() - 1)
    starts = [reach * sixteenth // 16 for sixteenth in (3, 7, 11)]
    size = min(reach // 4, _SKETCH_POINTS * 3)
    with np.errstate(invalid="ignore"):
        steps = [np.diff(recording.read(start, start + size)[:, ::9]) for start in starts]
        mixed = (
            np.cos(np.arange(len(recording.scale)))
            * recording.scale
            @ np.concatenate(steps, axis=1)
        )
    points = np.zeros(_SKETCH_POINTS)
    points[: len(mixed)] = np.where(np.isfinite(mixed), mixed, 0)
    return tuple(np.round(points / (np.linalg.norm(points) or 1), 6).tolist())
