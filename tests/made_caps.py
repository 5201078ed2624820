"""Caps and signals for the adapters' tests."""

from itertools import pairwise

import numpy as np

from eegadapt_cli.adapters.fitted import FittedAdapter
from eegadapt_cli.adapters.registry import Recipe
from eegadapt_cli.backbones.description import TEN_TWENTY
from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.cache.rows import Computed
from eegadapt_cli.montage.cap import Cap, Channel, canonical
from eegadapt_cli.montage.standard import standard_cap
from eegadapt_cli.windows import RecordingWindows, Windows

FULL = " ".join(TEN_TWENTY)
EIGHT = "Fp1 Fp2 C3 C4 P7 P8 O1 O2"
CENTRAL = "Fz FC3 FC1 FCz FC2 FC4 C5 C3 C1 Cz C2 C4 C6 CP3 CP1 CPz CP2 CP4 P1 Pz P2 POz"
BANANA = "Fp1 F7 T7 P7 O1, Fp1 F3 C3 P3 O1, Fz Cz Pz, Fp2 F4 C4 P4 O2, Fp2 F8 T8 P8 O2"


def cap_of(names, bad=""):
    channels = sorted(standard_cap(names.split()).channels, key=canonical)
    return Cap(
        channels=tuple(c for c in channels if c.name not in bad.split()),
        bad=tuple(c for c in channels if c.name in bad.split()),
    )


def numbered(count, bad=()):
    channels = [Channel(name=f"Ch{number}") for number in range(count)]
    return Cap(
        channels=tuple(c for at, c in enumerate(channels) if at not in bad),
        bad=tuple(channels[at] for at in bad),
    )


def bipolar(chains):
    pairs = [
        p for chain in chains.split(",") for p in pairwise(standard_cap(chain.split()).channels)
    ]
    return Cap(channels=tuple(Channel(name=f"{a.name}-{b.name}", pair=(a, b)) for a, b in pairs))


def on_sphere(points, prefix="E"):
    return Cap(
        channels=tuple(
            Channel(name=f"{prefix}{at}", position=tuple(point)) for at, point in enumerate(points)
        )
    )


def windows_of(cap, seed=0, n=12, times=200):
    """Volts from 40 point sources inside the head, the same sources for every cap."""
    random = np.random.default_rng(seed)
    places = random.normal(size=(40, 3))
    places *= 0.06 / np.linalg.norm(places, axis=1, keepdims=True)
    activity = random.normal(size=(n, 40, times)) * random.lognormal(0, 0.5, (n, 40, 1))

    def gain(channel):
        if channel.pair:
            return gain(channel.pair[0]) - gain(channel.pair[1])
        if channel.position is None:
            return random.normal(size=40) * 10
        return 1 / np.linalg.norm(np.array(channel.position) - places, axis=1)

    return 5e-7 * np.array([gain(channel) for channel in cap.channels]) @ activity


def recording_of(cap, windows=None, subject="a"):
    windows = windows_of(cap) if windows is None else windows
    return RecordingWindows(subject, cap, Computed.of(windows), range(len(windows)), subject)


def fitted(name, caps, model="cbramod", **recipe):
    return FittedAdapter.fit(Recipe.parse(name, **recipe), MODELS[model] if model else None, caps)


def applied(adapter, recordings, cache=None):
    return adapter.adapt(Windows(tuple(recordings), 200), cache=cache)


def built(name, recordings, model="cbramod", *, cache=None, **recipe):
    """The matrices of an adapter that is fitted on these same recordings."""
    adapter = fitted(name, [each.cap for each in recordings], model, **recipe)
    return applied(adapter, recordings, cache)


def matrix_of(name, cap, windows=None, model="cbramod", **options):
    return built(name, [recording_of(cap, windows)], model, **options).matrices[0]


def relative_error(estimate, truth):
    return np.linalg.norm(estimate - truth) / np.linalg.norm(truth)
