"""Which processed copies are recognised, what is mistaken for one, and how long the search takes.

    python -m benchmarks.copies DATA [real] [kinds] [crops] [shared] [time]

DATA is the folder of real recordings. Each is opened and screened as `prepare` would.
"""

import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import count, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import mne
import numpy as np
from scipy import fft, signal

from benchmarks.quality import Signal, datasets
from eegadapt_cli.cache.entries import Cache
from eegadapt_cli.datasets.copies import copies
from eegadapt_cli.datasets.overlaps.search import find_overlaps
from eegadapt_cli.preprocessing.reading import open_recording
from eegadapt_cli.preprocessing.trace import Trace, Tracer, spool

PER_DATASET = 8
Change = Callable[[Signal, np.random.Generator], Signal]
_keys = count()


def traced(each: Signal, cache: Cache, screen: bool = True) -> Trace:
    raw = mne.io.RawArray(each.data, mne.create_info(list(each.names), each.sfreq, "eeg"))
    recording = open_recording(raw, screen=screen, hold=1 << 30)
    with spool() as file:
        return Tracer.of(recording, file).store(cache, str(next(_keys)), recording.cap.names)


def referenced(electrodes: int | None) -> Change:
    def change(each: Signal, rng: np.random.Generator) -> Signal:
        rows = rng.permutation(len(each.names))[:electrodes]
        return replace(each, data=each.data - each.data[rows].mean(axis=0))

    return change


def bipolar(each: Signal, rng: np.random.Generator) -> Signal:
    names = tuple(f"{a}-{b}" for a, b in pairwise(each.names))
    return Signal(-np.diff(each.data, axis=0), names, each.sfreq)


def cropped(seconds: float) -> Change:
    """Crop anywhere, also between two samples."""

    def change(each: Signal, rng: np.random.Generator) -> Signal:
        size, total = round(seconds * each.sfreq), each.data.shape[1]
        start = rng.integers(max(total - size, 1))
        delay = np.exp(2j * np.pi * rng.random() * fft.rfftfreq(total))
        moved = fft.irfft(fft.rfft(each.data) * delay, total)
        return replace(each, data=moved[:, start : start + size])

    return change


def filtered(low: float | None, high: float, **how: str) -> Change:
    return lambda each, rng: replace(
        each, data=mne.filter.filter_data(each.data, each.sfreq, low, high, **how)
    )


def notched(each: Signal, rng: np.random.Generator) -> Signal:
    return replace(each, data=mne.filter.notch_filter(each.data, each.sfreq, 50))


def resampled(rate: int) -> Change:
    def change(each: Signal, rng: np.random.Generator) -> Signal:
        up, down = Fraction(rate, round(each.sfreq)).as_integer_ratio()
        data = signal.resample_poly(each.data, up, down, axis=1, padtype="line")
        return Signal(data, each.names, rate)

    return change


def resampled_by_mne(each: Signal, rng: np.random.Generator) -> Signal:
    return Signal(mne.filter.resample(each.data, 100, each.sfreq, npad="auto"), each.names, 100)


def reduced(channels: int) -> Change:
    def change(each: Signal, rng: np.random.Generator) -> Signal:
        rows = rng.permutation(len(each.names))[:channels]
        return Signal(each.data[rows], tuple(each.names[row] for row in rows), each.sfreq)

    return change


def spoiled(each: Signal, rng: np.random.Generator) -> Signal:
    noise = rng.normal(0, each.amplitude, each.data.shape[1])
    return each.plus(int(rng.integers(len(each.names))), noise)


def rounded(each: Signal, rng: np.random.Generator) -> Signal:
    return replace(each, data=np.round(each.data / 5e-7) * 5e-7)


def chained(*changes: Change) -> Change:
    def change(each: Signal, rng: np.random.Generator) -> Signal:
        for step in changes:
            each = step(each, rng)
        return each

    return change


CAUSAL = filtered(8, 30, method="iir", phase="forward")
EVERYTHING = chained(referenced(None), CAUSAL, resampled(100), reduced(4))
KINDS: dict[str, Change] = {
    "average reference": referenced(None),
    "one electrode as reference": referenced(1),
    "two linked electrodes as reference": referenced(2),
    "bipolar": bipolar,
    "cropped to 20 s": cropped(20),
    "FIR, 1 to 40 Hz": filtered(1, 40),
    "FIR, 8 to 30 Hz": filtered(8, 30),
    "FIR, 0.5 to 45 Hz": filtered(0.5, 45),
    "FIR, under 30 Hz": filtered(None, 30),
    "FIR, 1 to 20 Hz": filtered(1, 20),
    "notch": notched,
    "zero-phase IIR, 8 to 30 Hz": filtered(8, 30, method="iir"),
    "causal IIR, 1 to 40 Hz": filtered(1, 40, method="iir", phase="forward"),
    "causal IIR, 8 to 30 Hz": CAUSAL,
    "resampled to 64 Hz": resampled(64),
    "resampled to 100 Hz by MNE": resampled_by_mne,
    "resampled to 512 Hz": resampled(512),
    "4 channels": reduced(4),
    "2 channels": reduced(2),
    "1 channel": reduced(1),
    "noise in one channel": spoiled,
    "rounded to 0.5 µV": rounded,
    "average, causal 8 to 30 Hz, 100 Hz, 4 channels, 30 s": chained(EVERYTHING, cropped(30)),
    "FIR, 8 to 13 Hz": filtered(8, 13),
    "FIR, under 8 Hz": filtered(None, 8),
}


def sample(data: Path) -> dict[str, list[Signal]]:
    found = datasets(data, PER_DATASET)
    return {name: [each.first(60) for each in signals] for name, signals in found}


def print_rates(data: Path, cache: Cache, kinds: dict[str, Change], draws: int = 1) -> None:
    """Search for each copy beside its original alone, which gives it the fewest derivations."""
    sets, rng = sample(data), np.random.default_rng(0)
    originals = {name: [traced(each, cache) for each in own] for name, own in sets.items()}
    print(f"| copy | {' | '.join(sets)} | all |\n|---|{'--:|' * (len(sets) + 1)}")
    for kind, change in kinds.items():
        found = [
            [
                bool(find_overlaps([original, traced(change(each, rng), cache)]))
                for each, original in zip(own, originals[name], strict=True)
                for _ in range(draws)
            ]
            for name, own in sets.items()
        ]
        found.append([hit for own in found for hit in own])
        print(f"| {kind} | {' | '.join(f'{sum(own)}/{len(own)}' for own in found)} |", flush=True)


def kinds(data: Path, cache: Cache) -> None:
    print_rates(data, cache, KINDS)


def crops(data: Path, cache: Cache) -> None:
    lengths = (4, 5, 6, 8, 10)
    plain = {f"{n} s": cropped(n) for n in lengths}
    changed = {f"{n} s, and all else": chained(EVERYTHING, cropped(n)) for n in lengths}
    print_rates(data, cache, plain | changed, draws=3)


def real(data: Path, cache: Cache) -> None:
    names, traces = [], []
    for name, signals in datasets(data):
        for index, each in enumerate(signals):
            names.append(f"{name} {index}")
            traces.append(traced(each, cache))
    found = find_overlaps(traces)
    print(f"{len(traces)} recordings, {len(traces) * (len(traces) - 1) // 2:,} pairs:")
    for first, second, begin, end, lag in found:
        print(f"{names[first]}, {begin:.1f} to {end:.1f} s, is in {names[second]} at {lag:+.2f} s")
    print(f"{len(found)} overlaps")


def common_waves(times: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    rng = np.random.default_rng(0)
    events = np.cumsum(rng.uniform(0.3, 0.9, 200))
    since = times - events[np.searchsorted(events, times) - 1].clip(max=times)
    flicker = rng.choice([13, 17, 21], 100)[(times // 5).astype(int)]
    yield "mains", np.sin(2 * np.pi * 50 * times) + np.sin(2 * np.pi * 16.7 * times)
    yield "SSVEP sequence", np.sin(2 * np.pi * flicker * times)
    erp = 5 * np.exp(-(((since - 0.1) / 0.02) ** 2))
    yield "ERP sequence", erp
    target = np.searchsorted(events, times) % 3 == 0
    yield "two ERPs, each with its pattern", np.stack([erp * target, erp * ~target])
    yield "square wave", signal.square(2 * np.pi * times)
    yield "noise", rng.standard_normal(len(times))


def shared(data: Path, cache: Cache) -> None:
    """Add the same wave to different recordings, and count the false overlaps."""
    print("| in common | 1 times | 10 times | 100 times the EEG |\n|---|--:|--:|--:|")
    rows: dict[str, dict[int, int]] = {}
    for own in sample(data).values():
        patterns = np.random.default_rng(0).standard_normal((len(own[0].names), 2))
        for factor in (1, 10, 100):
            traces: dict[str, list[Trace]] = {}
            for each in own:
                for name, wave in common_waves(each.times):
                    added = patterns[:, : wave.ndim] @ np.atleast_2d(wave)
                    mixed = each.plus(slice(None), factor * each.amplitude * added)
                    traces.setdefault(name, []).append(traced(mixed, cache, screen=False))
            for name, together in traces.items():
                row = rows.setdefault(name, {})
                row[factor] = row.get(factor, 0) + len(find_overlaps(together))
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(map(str, row.values()))} |")


def timing(data: Path, cache: Cache, sizes: tuple[int, ...] = (200, 2000)) -> None:
    """Time the search over minutes of noise on 19 channels, of which each file lacks up to two."""
    rng, traces = np.random.default_rng(0), []
    for index in range(max(sizes)):
        names = [f"E{row}" for row in np.delete(np.arange(19), rng.integers(19, size=index % 3))]
        noise = rng.standard_normal((len(names), 60 * 64), np.float32)
        with spool() as file:
            scale, blank = np.full(len(names), 1e-5), np.empty((0, 2), int)
            tracer = Tracer(lambda a, b, x=noise: x[:, a:b], 60 * 64, 64, scale, blank, file)
            traces.append(tracer.store(cache, str(next(_keys)), names))
    sketches = rng.standard_normal((len(traces), 96))
    sketches /= np.linalg.norm(sketches, axis=1, keepdims=True)
    for size in sizes:
        seconds = []
        for _ in range(3):
            began = time.process_time()
            found = [
                *find_overlaps(traces[:size]),
                *copies([*map(str, range(size))], sketches[:size]),
            ]
            seconds.append(time.process_time() - began)
        print(f"{size:,} recordings: {np.median(seconds):.2f} s, {len(found)} overlaps")


if __name__ == "__main__":
    mne.set_log_level("error")
    parts = {"real": real, "kinds": kinds, "crops": crops, "shared": shared, "time": timing}
    for part in sys.argv[2:] or parts:
        with TemporaryDirectory() as folder:
            parts[part](Path(sys.argv[1]), Cache(Path(folder), "traces"))
