"""Windows with an artifact: a swing beyond a threshold, or a burst of noise in a channel.

They are judged on the samples as recorded, so the verdict depends on neither filter nor rate.
"""

import math
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from eegadapt_cli.preprocessing.bad_channels import median_channel
from eegadapt_cli.preprocessing.config import Reject
from eegadapt_cli.preprocessing.noise import interference, noise_level
from eegadapt_cli.preprocessing.recording import OpenRecording
from eegadapt_cli.preprocessing.spectra import MAINS, Spectra, median

LARGE, BURST = "a large artifact", "a burst of noise"
DEFAULT_THRESHOLD = 1500.0  # µV; blinks reach 1,400
_TIMES_AMPLITUDE = 50  # the default threshold of a recording that is larger throughout
_SWING_SECONDS = 2
_BURST = 7  # times the channel's usual noise
_EVENTFUL = 3  # times that noise, above which it is only the edge of an event
_ROUGHER = 3  # times its usual roughness, below which no burst is looked for
_SHARED = 0.7  # an event has a field, so a second channel correlates with it


def threshold(recording: OpenRecording, reject: Reject) -> float:
    """Return the swing in microvolts above which a window is an artifact."""
    if not isinstance(reject, str):
        return reject
    if not (spectra := recording.spectra):
        return DEFAULT_THRESHOLD
    amplitude = math.sqrt(median_channel(spectra)[:, spectra.band].sum()) * spectra.unit * 1e6
    return max(DEFAULT_THRESHOLD, round(_TIMES_AMPLITUDE * amplitude, -2))


def find_artifacts(
    recording: OpenRecording, onsets: Iterable[float], length: float, reject: Reject
) -> dict[float, str]:
    """Return the onsets of the windows with an artifact, each with its kind.

    Only windows that the recording's measures per second make suspect are read again.
    """
    sfreq, spectra, scale = recording.sfreq, recording.spectra, recording.scale
    limits = threshold(recording, reject) * 1e-6 / scale
    second, size = round(sfreq), round(length * sfreq)
    # NaN in a second makes it suspect too.
    spans = recording.swing.copy()
    for later in range(1, _SWING_SECONDS + 1):
        spans[:, :-later] += recording.swing[:, later:]
    large = ~(spans <= limits[:, None])
    usual_roughness = np.sort(recording.roughness)[:, [recording.roughness.shape[1] // 4]]
    rough = ~(recording.roughness <= _ROUGHER * usual_roughness)
    usual = _quiet_power(spectra) if spectra and rough.any() else np.empty(0)
    found = {}
    for onset in onsets:
        start = round(onset * sfreq)
        stop = min(start + size, round((onset + length) * sfreq))
        seconds = slice(start // second, (stop - 1) // second + 1)
        rows = np.flatnonzero(large[:, seconds].any(axis=1))
        if len(rows) and (swing(recording.read(start, stop)[rows], sfreq) > limits[rows]).any():
            found[onset] = LARGE
        elif spectra and len(rows := np.flatnonzero(rough[:, seconds].any(axis=1))):
            start = min(start, recording.n_times - spectra.size)
            data = recording.read(start, max(stop, start + spectra.size))
            if _has_burst(data * scale[:, None].astype(np.float32), rows, spectra, usual):
                found[onset] = BURST
    return found


def _quiet_power(spectra: Spectra) -> np.ndarray:
    """Return each channel's power in its quieter half of the time, or the cap's where more."""
    loudness = spectra.power @ (spectra.frequencies**2).astype(np.float32)
    quiet = np.argsort(loudness)[:, : (loudness.shape[1] + 1) // 2]
    own = spectra.power[np.arange(len(quiet))[:, None], quiet]
    return np.maximum(median(own, axis=1) / math.log(2), median_channel(spectra))


def swing(data: np.ndarray, sfreq: float) -> np.ndarray:
    """Return each row's largest peak-to-peak amplitude within 2 s, but for drift and mains."""
    size = min(round(_SWING_SECONDS * sfreq), data.shape[1])
    pieces = _segments(data, size, max(size // 2, 1)).astype(float)
    steady = _drift_and_mains(size, sfreq)
    rest = pieces - pieces @ steady @ steady.T
    return np.minimum(np.ptp(pieces, axis=2), np.ptp(rest, axis=2)).max(axis=1)


@lru_cache(maxsize=8)
def _drift_and_mains(size: int, sfreq: float) -> np.ndarray:
    """Return an orthonormal basis, as (times, functions), of a straight line and mains hum."""
    time = np.arange(size) / sfreq
    phases = [2 * np.pi * line * time for line in MAINS if line < sfreq / 2]
    return np.linalg.qr(np.transpose([np.ones(size), time, *np.sin(phases), *np.cos(phases)]))[0]


def _segments(data: np.ndarray, size: int, step: int) -> np.ndarray:
    """Cover (channels, times) with segments that are at most `step` apart."""
    last = data.shape[1] - size
    starts = np.linspace(0, last, math.ceil(last / step) + 1).round().astype(int)
    return np.stack([data[:, start : start + size] for start in starts], axis=1)


def _has_burst(data: np.ndarray, rows: np.ndarray, like: Spectra, usual: np.ndarray) -> bool:
    """Whether one of these rows holds interference, or noise that no other channel shares."""
    segments = _segments(np.nan_to_num(data), like.size, like.size)
    spectra = Spectra.of(segments[rows], like.sfreq, like.unit)
    if any(hit.any() for hit in interference(spectra, usual[rows]).values()):
        return True
    level = noise_level(spectra, usual[rows])
    overall = np.sqrt((spectra.power / usual[rows, None])[..., like.band].mean(axis=2))
    noisy = (level > _BURST) & (overall < _EVENTFUL * level)
    for index in np.flatnonzero(noisy.any(axis=0)):
        values = Spectra.of(segments[:, [index]], like.sfreq, like.unit).values[:, 0, like.band]
        white = values / np.sqrt(usual[:, like.band])
        white /= np.linalg.norm(white, axis=1, keepdims=True) + 1e-20
        alike = (white[rows[noisy[:, index]]] @ white.conj().T).real > _SHARED
        if (alike.sum(axis=1) < 2).any():
            return True
    return False
