"""Resampling and filtering in one pass through the frequency domain.

The filters are the zero-phase Hamming FIRs that MNE designs by default at the new rate, and the
resampling is MNE's FFT method. Unlike there, new samples always fall exactly on multiples of the
new period, so that an onset means the same time whatever the rate and length of the file.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from eegadapt_cli.preprocessing.config import Band, Preprocessing
from eegadapt_cli.preprocessing.recording import OpenRecording

_BLOCK_VALUES = 1 << 23
_LEAST_MARGIN = 10.0  # seconds, for the slow tails of the resampler
_ROWS_AT_ONCE = 8  # or more short ones, up to
_CACHED_VALUES = 300_000
_LANES = 4  # rows that SciPy transforms together. Each one left over takes as long as four
_LARGEST_MATRIX = 1 << 21  # values; beyond this, the FFTs are as quick


def _low_pass(cutoff: float, transition: float, sfreq: float) -> np.ndarray:
    half = round(3.3 * sfreq / transition) // 2
    taps = np.sinc(2 * cutoff / sfreq * np.arange(-half, half + 1)) * np.hamming(2 * half + 1)
    return taps / taps.sum()


@lru_cache(maxsize=16)
def _stages(band: Band, notch: tuple[float, ...], sfreq: float) -> list[list[np.ndarray]]:
    """Return the filters to apply in turn, each as centred kernels to be added up."""
    (low, high), nyquist, everything = band, sfreq / 2, np.ones(1)
    passed = [everything]
    if high is not None and high < nyquist:
        width = max(min(max(high / 4, 2), nyquist - high), 0.1)
        passed = [_low_pass(high + width / 2, width, sfreq)]
    if low is not None:
        width = min(max(low / 4, 2), low)
        passed.append(-_low_pass(low - width / 2, width, sfreq))
    stages = [passed]
    for line in notch:
        below, above = line - line / 400 - 0.25, line + line / 400 + 0.25
        if below < nyquist:
            upper = [everything, -_low_pass(above, 0.5, sfreq)] if above < nyquist else []
            stages.append([_low_pass(below, 0.5, sfreq), *upper])
    return stages


@lru_cache(maxsize=16)
def _response(band: Band, notch: tuple[float, ...], sfreq: float, size: int) -> np.ndarray:
    """Return the gain at each frequency of a real FFT of `size` samples."""
    gain = np.ones(size // 2 + 1)
    for kernels in _stages(band, notch, sfreq):
        taps = np.zeros(size)
        for kernel in kernels:
            taps[np.arange(len(kernel)) - len(kernel) // 2] += kernel
        gain *= fft.rfft(taps).real
    return gain.astype(np.float32)


def filter_windows(
    recording: OpenRecording,
    onsets: Sequence[float],
    length: float,
    preprocessing: Preprocessing,
    sfreq: float,
) -> Iterator[np.ndarray]:
    """Yield windows of `length` seconds in blocks of (n, channels, times) float32 volts.

    The `onsets` are sorted. Each window must lie in one unbroken stretch, and no sample outside
    that stretch affects it.
    """
    n_channels = len(recording.scale)
    margin = _margin(preprocessing, sfreq)
    longest = _BLOCK_VALUES / (n_channels * max(recording.sfreq, sfreq)) - 2 * margin
    longest = min(max(longest, 2 * margin), 20 * margin)
    most = _BLOCK_VALUES // (n_channels * round(length * sfreq))
    stretches, times = recording.stretches(), np.asarray(onsets)
    homes = np.searchsorted(stretches[:, 0], np.round(times * recording.sfreq), "right") - 1
    first = 0
    for end in range(1, len(times) + 1):
        if (
            end == len(times)
            or homes[end] != homes[first]
            or times[end] - times[end - 1] > length + 2 * margin
            or times[end] - times[first] + length > longest
            or end - first >= most
        ):
            stretch = stretches[homes[first]]
            own = times[first:end]
            block = _block(recording, stretch, own, length, margin, preprocessing, sfreq)
            yield baseline_corrected(block, preprocessing, sfreq)
            first = end


def filter_epochs(
    recording: OpenRecording,
    data: np.ndarray,
    skipped: float,
    preprocessing: Preprocessing,
    sfreq: float,
) -> np.ndarray:
    """Return a window from `skipped` seconds into each epoch, as `filter_windows` would.

    `data` is (epochs, channels, times). Padding, filtering and resampling are linear. So for many
    short epochs they are applied to unit impulses, which gives one matrix to multiply each by.
    """
    size, length = data.shape[2], preprocessing.window
    margin, n_times = _margin(preprocessing, sfreq), round(length * sfreq)
    onsets = np.array([round(at * size / recording.sfreq + skipped, 7) for at in range(len(data))])

    def filtered(rows: np.ndarray, epoch: int) -> np.ndarray:
        stand_in = replace(recording, read=lambda start, stop: rows, scale=np.ones(len(rows)))
        stretch = np.array([epoch, epoch + 1]) * size
        return _block(stand_in, stretch, onsets[[epoch]], length, margin, preprocessing, sfreq)[0]

    # Rounding pads some epochs by a sample more, which shows in the tails of the resampler.
    groups: dict[tuple[int, int, float], list[int]] = {}
    for epoch, onset in enumerate(onsets):
        start, needed = _padded(onset, onset + length, margin, recording.sfreq)
        _, [since] = _origin(recording, epoch * size, onsets[[epoch]])
        shift = round(round(since * sfreq) - since * sfreq, 3)
        groups.setdefault((start - epoch * size, needed, shift), []).append(epoch)
    windows = np.empty((*data.shape[:2], n_times), np.float32)
    for epochs in groups.values():
        rows = data[epochs].reshape(-1, size)
        if len(rows) > 2 * size and size * n_times <= _LARGEST_MATRIX:
            offset = rows.mean(axis=1, keepdims=True)
            rows -= offset
            result = rows @ filtered(np.eye(size, dtype=np.float32), epochs[0])
            result += offset * filtered(np.ones((1, size), np.float32), epochs[0])
        else:
            result = filtered(rows, epochs[0])
        windows[epochs] = result.reshape(len(epochs), -1, n_times)
    return windows


def baseline_corrected(
    windows: np.ndarray, preprocessing: Preprocessing, sfreq: float
) -> np.ndarray:
    """Subtract in place each channel's mean over the baseline, both ends included, as MNE does."""
    if preprocessing.baseline:
        times = (round((preprocessing.tmin or 0) * sfreq) + np.arange(windows.shape[2])) / sfreq
        start, stop = preprocessing.baseline
        first = 0 if start is None else min(int(np.searchsorted(times, start)), len(times) - 1)
        end = len(times) if stop is None else int(np.searchsorted(times, stop, "right"))
        windows -= windows[..., first : max(end, first + 1)].mean(axis=2, keepdims=True)
    return windows


def band_to_apply(recording: OpenRecording, preprocessing: Preprocessing) -> Band:
    """Return the band without the edges at which epochs have been filtered already."""
    (low, high), facts = preprocessing.band, recording.epoch_facts
    return None if facts.high_passed(low) else low, None if facts.low_passed(high) else high


def _origin(recording: OpenRecording, sample: int, onsets: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the time from which new samples count at this sample, and the onsets since then."""
    if not recording.epoch:
        return 0.0, onsets
    origins = recording.epoch_facts.origins
    origin = origins[sample // recording.epoch] if origins else sample / recording.sfreq
    # A time halfway between two new samples must round as it does in the epochs' Raw.
    return origin, np.round(onsets - origin, 6)


def _margin(preprocessing: Preprocessing, sfreq: float) -> float:
    """Return how many seconds on each side of a window affect it."""
    stages = _stages(preprocessing.band, preprocessing.notch, sfreq)
    return max(sum(max(map(len, stage)) // 2 for stage in stages) / sfreq, _LEAST_MARGIN)


def _padded(begin: float, end: float, margin: float, sfreq: float) -> tuple[int, int]:
    """Return the first sample and the number of samples of a time span with its margins."""
    start = math.floor((begin - margin) * sfreq) - 1
    return start, math.ceil((end + margin) * sfreq) + 1 - start


def _block(
    recording: OpenRecording,
    stretch: np.ndarray,
    onsets: np.ndarray,
    length: float,
    margin: float,
    preprocessing: Preprocessing,
    sfreq: float,
) -> np.ndarray:
    start, needed = _padded(onsets[0], onsets[-1] + length, margin, recording.sfreq)
    ratio = Fraction(sfreq / recording.sfreq).limit_denominator(needed)
    periods = fft.next_fast_len(math.ceil(needed / ratio.denominator), real=True)
    n_in, n_out = periods * ratio.denominator, periods * ratio.numerator

    # New samples count from `origin`; the block starts at sample `lead`.
    origin, since = _origin(recording, stretch[0], onsets)
    lead = (start / recording.sfreq - origin) * sfreq
    firsts = np.round(since * sfreq).astype(int) - math.floor(lead)
    bins = min(n_in, n_out) // 2 + 1
    gain = _response(band_to_apply(recording, preprocessing), preprocessing.notch, sfreq, n_out)[
        :bins
    ]
    delay = (2 * np.pi * (lead % 1) / n_out * np.arange(bins)).astype(np.float32)
    transfer = gain * (np.cos(delay) - 1j * np.sin(delay))

    low, high = max(start, stretch[0]), min(start + n_in, stretch[1])
    data = recording.read(low, high)
    # MNE mirrors a file's ends through their last sample, which pins the output there to zero.
    # Beside a gap, and in a short stretch, a plain mirror is closer to the unbroken signal.
    long = not recording.epoch and stretch[1] - stretch[0] > margin * recording.sfreq
    at_once = _ROWS_AT_ONCE * max(1, _CACHED_VALUES // (_ROWS_AT_ONCE * n_in))
    buffer = np.empty((at_once, n_in), np.float32)
    n_times = round(length * sfreq)
    windows = np.empty((len(onsets), len(data), n_times), np.float32)
    for row in range(0, len(data), at_once):
        rows = slice(row, row + at_once)
        offset = data[rows].mean(axis=1, keepdims=True)  # millivolts of it would swamp float32
        part = buffer[: len(offset)]
        np.subtract(data[rows], offset, out=part[:, low - start : high - start])
        if recording.epoch_facts.mean_padded(preprocessing.band[0]):
            part[:, : low - start] = part[:, high - start :] = 0
        else:
            _mirror(part[:, high - start - 1 :: -1], high - low, odd=long and low == 0)
            _mirror(part, high - start, odd=long and high == recording.n_times)
        whole = buffer[: _LANES * math.ceil(len(part) / _LANES)]
        whole[len(part) :] = 0
        spectrum = fft.rfft(whole, norm="forward")[:, :bins]
        spectrum[: len(part), :1] += offset
        spectrum *= transfer
        result = fft.irfft(spectrum, n_out, norm="forward")[: len(part)]
        result *= recording.scale[rows, None].astype(np.float32)
        windows[:, rows] = sliding_window_view(result, n_times, axis=1).swapaxes(0, 1)[firsts]
    return windows


def _mirror(rows: np.ndarray, filled: int, *, odd: bool) -> None:
    """Fill the rest of each row in place with mirror images of its first `filled` samples."""
    while count := min(filled - 1, rows.shape[1] - filled):
        image = rows[:, filled - 2 :: -1][:, :count]
        rows[:, filled : filled + count] = 2 * rows[:, filled - 1, None] - image if odd else image
        filled += count
