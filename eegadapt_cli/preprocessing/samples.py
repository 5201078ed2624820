"""The samples of a recording's chosen channels, read in pieces."""

import weakref
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
from mne.io import BaseRaw

from eegadapt_cli.errors import EegadaptError
from eegadapt_cli.io import formats, mne_private, units
from eegadapt_cli.io.edf_samples import read_edf
from eegadapt_cli.io.limits import RATES
from eegadapt_cli.preprocessing.quality import PIECE_VALUES, Read

_ALWAYS_HELD, _IN_MEMORY = 1 << 20, 16 << 20  # bytes


def sample_reader(
    name: str, path: Path | None, raw: BaseRaw, picks: list[int], hold: int
) -> tuple[Read, Read]:
    """Return two functions that read float32 samples of a Raw, which may be the file at `path`.

    The second may leave out each channel's offset, where that is quicker.
    Up to `hold` bytes are decoded only once, unless decoding is as quick as keeping them.
    """
    layout = mne_private.edf_layout(raw, picks) if path else None

    def decode(start: int, stop: int, exact: bool = True) -> np.ndarray:
        try:
            if layout:
                return read_edf(layout, start, stop, exact=exact)
            return _read(raw, picks, start, stop)
        except MemoryError:
            raise
        except Exception as error:
            raise formats.unreadable(path or name, error) from error

    size = 4 * len(picks) * raw.n_times
    if size > max(hold, _ALWAYS_HELD) or (size > _IN_MEMORY and (raw.preload or layout)):
        return decode, partial(decode, exact=False)
    if size > _IN_MEMORY:
        read = _spooled(decode, len(picks), raw.n_times)
    else:
        read = _held(decode(0, raw.n_times))
    return read, read


def _held(whole: np.ndarray) -> Read:
    return lambda start, stop: whole[:, start:stop]


def _read(raw: BaseRaw, picks: list[int], start: int, stop: int) -> np.ndarray:
    data = np.empty((len(picks), stop - start), np.float32)
    piece = PIECE_VALUES // max(len(picks), 8)
    for at in range(0, stop - start, piece):
        values = raw.get_data(picks, start + at, min(start + at + piece, stop))
        with np.errstate(over="ignore"):
            data[:, at : at + piece] = values
    return data


def _spooled(decode: Read, n_channels: int, n_times: int) -> Read:
    """Keep the samples in a temporary file, one channel after the other."""
    file, piece = TemporaryFile(), PIECE_VALUES // n_channels  # noqa: SIM115

    def read(start: int, stop: int) -> np.ndarray:
        data = np.empty((n_channels, stop - start), np.float32)
        for row, values in enumerate(data):
            file.seek(4 * (row * n_times + start))
            file.readinto(values.data)
        return data

    weakref.finalize(read, file.close)
    for start in range(0, n_times, piece):
        for row, values in enumerate(decode(start, min(start + piece, n_times))):
            file.seek(4 * (row * n_times + start))
            file.write(values)
    return read


def rate_and_length(raw: BaseRaw) -> tuple[float, int]:
    """Return the rate and the number of samples, if they are within the limits."""
    sfreq, n_times = float(raw.info["sfreq"]), int(raw.n_times)
    if not RATES[0] <= sfreq <= RATES[1] or n_times < 2:
        raise EegadaptError(
            f"It has {n_times} samples at {sfreq:g} Hz. "
            f"A recording needs samples, at {RATES[0]} to {RATES[1]:,} Hz."
        )
    return sfreq, n_times


def gains_of(raw: BaseRaw, path: Path | None, picks: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return, by channel, the volts per stored number and the factor by which MNE misses that."""
    if path is None:
        return np.ones(len(picks)), np.ones(len(picks))
    applied, declared = formats.gains(raw)
    gains = units.declared_gains(applied, declared)[picks]
    return gains, gains / applied[picks]
