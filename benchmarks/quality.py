"""What screening takes from real recordings, and which planted faults it finds.

    python -m benchmarks.quality DATA [real] [faults] [variants] [pyprep]

DATA is the folder of real recordings. Each is screened as `prepare --window 4` would.
`pyprep` needs that package, and runs only when named.
"""

import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import mne
import numpy as np
from scipy import io, signal

from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.preprocessing.drop_log import EEG, DropLog
from eegadapt_cli.preprocessing.reading import open_recording
from eegadapt_cli.preprocessing.windowing import cut_recording

WINDOW = 4
FACTORS = (1, 3, 5, 10, 20)
PLANTED_IN = 12  # recordings of each dataset, cut to a minute
ADHD = "Fp1 Fp2 F3 F4 C3 C4 P3 P4 O1 O2 F7 F8 T7 T8 P7 P8 Fz Cz Pz"
MUSE = "TP9 AF7 AF8 TP10"


@dataclass(frozen=True)
class Signal:
    """A recording's scalp channels in volts."""

    data: np.ndarray
    names: tuple[str, ...]
    sfreq: float

    def screened(self) -> tuple[DropLog, list[float]]:
        """Return the drop log, and the onsets of the windows that are kept."""
        info = mne.create_info(list(self.names), self.sfreq, "eeg")
        raw = mne.io.RawArray(self.data, info)
        recording = open_recording(raw, screen=True, unit="auto", hold=1 << 30)
        windows, log = cut_recording(recording, Preprocessing(window=WINDOW, reject="auto"), 200)
        return log, list(windows.onsets)

    def first(self, seconds: int) -> "Signal":
        return replace(self, data=self.data[:, : round(seconds * self.sfreq)].astype(float))

    def plus(self, rows: int | list[int] | slice, wave: np.ndarray) -> "Signal":
        data = self.data.copy()
        data[rows] += wave
        return replace(self, data=data)

    @property
    def times(self) -> np.ndarray:
        return np.arange(self.data.shape[1]) / self.sfreq

    @property
    def amplitude(self) -> float:
        """The median channel's standard deviation within a second."""
        second = round(self.sfreq)
        whole = self.data[:, : self.data.shape[1] // second * second]
        return float(np.median(whole.reshape(len(whole), -1, second).std(axis=2)))


def read(path: Path, unit: str | None = None) -> Signal:
    if path.suffix == ".mat":
        return Signal(io.loadmat(path)[path.stem].T * 1e-7, tuple(ADHD.split()), 128)
    if path.suffix == ".csv":
        values = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(1, 5))
        return Signal(values.T * 1e-6, tuple(MUSE.split()), 256)
    opened = open_recording(path, unit=unit)
    data = opened.read(0, opened.n_times) * opened.scale[:, None]
    return Signal(data, opened.cap.names, opened.sfreq)


def datasets(data: Path, most: int | None = None) -> Iterator[tuple[str, Iterator[Signal]]]:
    patterns = {
        "eegmat": "*.edf",
        "eegmmidb": "*/*.edf",
        "adhd": "*/*.mat",
        "ssvep-exo": "*/*_raw.fif",
        "muse-p300": "*/*/*.csv",
        "mumtaz": "*.edf",
    }
    for name, pattern in patterns.items():
        paths, unit = sorted((data / name).glob(pattern)), "mV" if name == "ssvep-exo" else None
        chosen = paths[:: max(len(paths) // most, 1)][:most] if most else paths
        yield name, map(read, chosen, [unit] * len(chosen))


def losses(signals: Iterator[Signal]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for each in signals:
        log, kept = each.screened()
        rejected = sum(log.artifacts.values())
        counts.update(files=1, channels=len(each.names), bad=len(log.faulty), rejected=rejected)
        counts.update(windows=len(kept) + rejected, refused=log.looks_like not in (EEG, None))
    return counts


def print_losses(rows: dict[str, Counter[str]]) -> None:
    print("| recordings | files | channels left out | windows dropped | called no EEG |")
    print("|---|--:|--:|--:|--:|")
    for name, n in rows.items():
        channels = f"{n['bad']} of {n['channels']:,} ({n['bad'] / n['channels']:.1%})"
        windows = f"{n['rejected']} of {n['windows']:,} ({n['rejected'] / n['windows']:.1%})"
        print(f"| {name} | {n['files']} | {channels} | {windows} | {n['refused']} |")


def real(data: Path) -> None:
    print_losses({name: losses(signals) for name, signals in datasets(data)})


def variants_of(whole: Signal, rng: np.random.Generator) -> Iterator[tuple[str, Signal]]:
    each = whole.first(60)
    data, names, sfreq = each.data, each.names, each.sfreq
    yield "average reference", replace(each, data=data - data.mean(axis=0))
    pairs = tuple(f"{a}-{b}" for a, b in pairwise(names))
    yield "bipolar", Signal(-np.diff(data, axis=0), pairs, sfreq)
    for low, high in ((0.5, 4), (8, 30)):
        filtered = mne.filter.filter_data(data, sfreq, low, high)
        yield f"{low} to {high} Hz", replace(each, data=filtered)
    for rate in (64, 1000):
        resampled = signal.resample_poly(data, rate, round(sfreq), axis=1, padtype="line")
        yield f"resampled to {rate} Hz", Signal(resampled, names, rate)
    for count in range(1, min(len(names), 8) + 1):
        rows = rng.permutation(len(names))[:count]
        yield "1 to 8 channels", Signal(data[rows], tuple(names[row] for row in rows), sfreq)
    yield "the first 8 s", each.first(8)


def variants(data: Path) -> None:
    rng, rows = np.random.default_rng(0), defaultdict[str, Counter[str]](Counter)
    for _, signals in datasets(data):
        for each in signals:
            for name, variant in variants_of(each, rng):
                rows[name].update(losses(iter([variant])))
    print_losses(rows)


def noise(kind: str, shape: tuple[int, ...], sfreq: float, rng: np.random.Generator) -> np.ndarray:
    """Return `white`, `1/f` or `mains` noise with a standard deviation of 1."""
    if kind == "mains":
        phases = rng.uniform(0, 2 * np.pi, (*shape[:-1], 1))
        return np.sqrt(2) * np.sin(2 * np.pi * 50.03 * np.arange(shape[-1]) / sfreq + phases)
    wave = rng.standard_normal(shape)
    if kind == "1/f":
        frequencies = np.fft.rfftfreq(shape[-1], 1 / sfreq)
        gain = (frequencies >= 0.5) / np.sqrt(np.maximum(frequencies, 0.5))
        wave = np.fft.irfft(np.fft.rfft(wave) * gain, shape[-1])
    return wave / wave.std()


def events(times: np.ndarray) -> dict[str, np.ndarray]:
    """Return waves that are no faults, in volts."""

    def peaks(rate: float, width: float) -> np.ndarray:
        return np.exp(-0.5 * (((times * rate) % 1 - 0.5) / rate / width) ** 2)

    return {
        "alpha of 100 µV": 100e-6 * np.sin(2 * np.pi * 10.3 * times),
        "blinks of 400 µV": 400e-6 * peaks(0.7, 0.06),
        "spikes of 500 µV": -500e-6 * peaks(1.3, 0.012),
        "slow waves of 600 µV": 300e-6 * np.sin(2 * np.pi * 0.9 * times),
        "3 Hz spike-waves of 500 µV": 150e-6 * np.cos(6 * np.pi * times) - 300e-6 * peaks(3, 0.012),
        "18 Hz bursts of 600 µV": 300e-6 * np.sin(36 * np.pi * times) * (times % 7 > 4.6),
        "20 mV offset, 3 mV drift": 20e-3 + 3e-3 * np.sin(2 * np.pi * 0.03 * times),
    }


def trials(each: Signal, rng: np.random.Generator) -> Iterator[tuple[str, float]]:
    """Plant one thing at a time, and yield the share of it that screening handled as it should."""
    before, usable = each.screened()
    sound = [row for row, name in enumerate(each.names) if name not in before.faulty]
    row, *others = rng.permutation(sound).tolist()
    name, times, size = each.names[row], each.times, each.amplitude

    def made(kind: str, *rows: int) -> np.ndarray:
        return size * noise(kind, (*rows, len(times)), each.sfreq, rng)

    def new_faults(planted: Signal) -> set[str]:
        return set(planted.screened()[0].faulty) - set(before.faulty)

    def dropped(planted: Signal, onsets: list[float]) -> float:
        log, kept = planted.screened()
        return 1.0 if name in log.faulty else float(np.mean([at not in kept for at in onsets]))

    for kind in ("white", "1/f", "mains"):
        for factor in FACTORS[1:]:
            found = new_faults(each.plus(row, factor * made(kind)))
            yield f"{kind} noise added, {factor}x", name in found
    several = [row, *others[: len(sound) // 3]]
    found = new_faults(each.plus(several, 20 * made("white", len(several))))
    yield "white noise in over a third of the cap, 20x", found == {each.names[r] for r in several}
    for kind, factor in (("white", 1), ("1/f", 1), ("white", 0.03)):
        found = new_faults(each.plus(row, factor * made(kind) - each.data[row]))
        yield f"replaced by {kind} noise, {factor}x", name in found

    near = max(others, key=lambda other: np.corrcoef(each.data[[row, other]])[0, 1])
    found = new_faults(each.plus(row, each.data[near] - each.data[row] + made("white") / 100))
    yield "bridged, with 1% noise", len(found & {name, each.names[near]}) == 1
    yield "... and the copy is the one left out", name in found

    hit = usable[2:6]
    during = (times >= hit[0]) & (times < hit[-1] + WINDOW)
    for kind in ("white", "1/f", "mains"):
        for factor in FACTORS[3:]:
            planted = each.plus(row, factor * made(kind) * during)
            yield f"{kind} noise for 16 s, {factor}x", dropped(planted, hit)
    for width in (0.02, 0.5, 2):
        offsets = (times[:, None] - np.add(hit, rng.uniform(1, 3, len(hit)))) / width
        bumps = (np.cos(np.pi * offsets) ** 2 * (np.abs(offsets) < 0.5)).sum(axis=1)
        yield f"2 mV for {width} s", dropped(each.plus(row, 2e-3 * bumps), hit)

    for kind in ("white", "1/f", "mains"):
        log, _ = replace(each, data=made(kind, len(each.names))).screened()
        yield f"a file of {kind} noise", log.looks_like != EEG
    log, _ = replace(each, data=each.data[[row] * len(each.names)]).screened()
    yield "a file of one signal", log.looks_like != EEG

    for title, wave in events(times).items():
        shares = []
        for rows in ([row], [row, *others[:2]], slice(None)):
            log, kept = each.plus(rows, wave).screened()
            intact = set(log.faulty) <= set(before.faulty) and log.looks_like == EEG
            shares.append(intact * len(set(kept) & set(usable)) / len(usable))
        yield f"kept: {title}", float(np.mean(shares))


def faults(data: Path) -> None:
    rng, shares = np.random.default_rng(0), defaultdict[str, dict[str, list[float]]](dict)
    for dataset, signals in datasets(data, PLANTED_IN):
        for each in signals if dataset != "mumtaz" else ():
            for title, share in trials(each.first(60), rng):
                shares[title].setdefault(dataset, []).append(share)
    names = list(next(iter(shares.values())))
    print(f"| planted | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
    for title, row in shares.items():
        print(f"| {title} | {' | '.join(f'{np.mean(row[name]):.0%}' for name in names)} |")


def pyprep(data: Path) -> None:
    """Compare with PREP's criteria of deviation, high-frequency noise and correlation."""
    from pyprep import NoisyChannels

    print("| recordings | pyprep leaves out | seconds | eegadapt leaves out | seconds |")
    print("|---|--:|--:|--:|--:|")
    for name, signals in datasets(data, PLANTED_IN):
        totals, channels = np.zeros(4), 0
        for each in signals:
            raw = mne.io.RawArray(each.data, mne.create_info(list(each.names), each.sfreq, "eeg"))
            start = time.process_time()
            theirs = NoisyChannels(raw, ransac=False)
            theirs.find_bad_by_deviation()
            theirs.find_bad_by_hfnoise()
            theirs.find_bad_by_correlation()
            middle, ours = time.process_time(), each.screened()[0].faulty
            totals += (
                len(theirs.get_bads()),
                middle - start,
                len(ours),
                time.process_time() - middle,
            )
            channels += len(each.names)
        cells = (f"{bad / channels:.1%} | {seconds:.2f}" for bad, seconds in totals.reshape(2, 2))
        print(f"| {name} | {' | '.join(cells)} |")


PARTS: dict[str, Callable[[Path], None]] = {
    "real": real,
    "faults": faults,
    "variants": variants,
    "pyprep": pyprep,
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(PARTS):
        raise SystemExit(__doc__)
    mne.set_log_level("error")
    for part in sys.argv[2:] or ("real", "faults", "variants"):
        PARTS[part](Path(sys.argv[1]))
        print()
