"""Motor imagery from dipoles in a spherical head, seen through any cap."""

from collections.abc import Sequence
from functools import cache

import mne
import numpy as np

from eegadapt_cli.montage.standard import standard_cap

VERSION = 1  # raise it with any change to the signals
CLASSES = ("left", "right")
SFREQ = 200.0
WINDOW = 2.0
TRIALS = 32

_SEED = 20_260_417
_REST = 0.5  # seconds before each trial
_RADIUS = 0.095
_BACKGROUND = 60  # dipoles of 1/f noise
# Under which electrode each rhythm lies: the mu rhythm that each class lowers, then alpha.
_RHYTHMS = ("C4", "C3", "Oz")
_MU_LEFT_OVER = 0.35  # of its amplitude, during imagery


def simulate(channels: Sequence[str], subject: int, *, noise: float = 1e-6) -> mne.io.RawArray:
    """Return a subject's recording at these 10-05 electrodes, with one annotation per trial.

    The sources depend on `subject` alone, so with `noise` (the sensors' standard deviation in
    volts) at 0, two caps give the same signal at the electrodes that they share.
    """
    rng = np.random.default_rng([_SEED, subject])
    labels = rng.permutation(np.arange(TRIALS) % len(CLASSES))
    onsets = _REST + (WINDOW + _REST) * np.arange(TRIALS)
    times = np.arange(round((onsets[-1] + WINDOW + _REST) * SFREQ)) / SFREQ
    positions, orientations = _dipoles(rng)
    sources = _sources(rng, times)
    for onset, label in zip(onsets, labels, strict=True):
        inside = np.minimum(times - onset, onset + WINDOW - times)
        sources[label] *= np.interp(inside, [-0.1, 0.1], [1, _MU_LEFT_OVER])

    info = mne.create_info(list(channels), SFREQ, "eeg")
    signal = _lead_field(info, positions, orientations) @ sources
    signal += noise * rng.standard_normal(signal.shape)
    raw = mne.io.RawArray(signal, info, verbose="error")
    return raw.set_annotations(mne.Annotations(onsets, WINDOW, np.take(CLASSES, labels)))


def _dipoles(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return positions and orientations: the rhythms near their sites, the background anywhere."""
    rhythms = _directions(_RHYTHMS) + rng.normal(0, 0.05, (len(_RHYTHMS), 3))
    background = rng.standard_normal((_BACKGROUND, 3))
    background[:, 2] = np.abs(background[:, 2])
    outward = _unit(np.vstack([rhythms, background]))
    distance = np.r_[np.full(len(rhythms), 0.7), rng.uniform(0.3, 0.7, _BACKGROUND)] * _RADIUS
    tilt = np.r_[np.full(len(rhythms), 0.15), np.ones(_BACKGROUND)]
    orientations = _unit(outward + tilt[:, None] * rng.standard_normal(outward.shape))
    return distance[:, None] * outward, orientations


def _sources(rng: np.random.Generator, times: np.ndarray) -> np.ndarray:
    """Return the moments in A·m, in the order of `_dipoles`, with a subject's own peak and gain."""
    frequencies = np.fft.rfftfreq(len(times), 1 / SFREQ)
    rhythm = np.exp(-0.5 * (frequencies - rng.uniform(9.5, 11.5)) ** 2)
    pink = np.maximum(frequencies, 1) ** -0.5
    spectra = np.vstack([rhythm] * len(_RHYTHMS) + [pink] * _BACKGROUND)
    waves = np.fft.irfft(spectra * np.exp(2j * np.pi * rng.random(spectra.shape)), len(times))
    strength = np.r_[100e-9, 100e-9, 80e-9, np.full(_BACKGROUND, 25e-9)]
    strength *= rng.lognormal(0, 0.15) * rng.lognormal(0, 0.15, len(strength))
    return waves * (strength / waves.std(axis=1))[:, None]


def _lead_field(info: mne.Info, positions: np.ndarray, orientations: np.ndarray) -> np.ndarray:
    """Return volts per A·m, as (channels, dipoles)."""
    sites = dict(zip(info.ch_names, _RADIUS * _directions(info.ch_names), strict=True))
    with mne.use_log_level("error"):
        placed = info.copy().set_montage(mne.channels.make_dig_montage(sites, coord_frame="head"))
        space = mne.setup_volume_source_space(pos={"rr": positions, "nn": orientations})
        forward = mne.make_forward_solution(placed, None, space, _head(), meg=False)
    gain = forward["sol"]["data"].reshape(len(sites), len(positions), 3)
    return np.einsum("cdx,dx->cd", gain, orientations)


@cache
def _head() -> mne.bem.ConductorModel:
    return mne.make_sphere_model((0, 0, 0), _RADIUS, verbose="error")


def _directions(names: Sequence[str]) -> np.ndarray:
    return _unit(np.array([channel.position for channel in standard_cap(names).channels]))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
