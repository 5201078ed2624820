"""The samples of an EDF file as MNE gives them, to the bit, but straight in float32.

MNE passes over all of them five times in float64, which was a third of the time of `prepare`.
"""

import numpy as np

from eegadapt_cli.io.mne_private import EdfLayout

_VALUES_AT_ONCE = 1 << 18  # which stay in the processor's cache
_LARGEST_OFFSET = 1 << 22  # steps, beyond which float32 no longer tells all of them apart


def read_edf(layout: EdfLayout, start: int, stop: int, *, exact: bool = True) -> np.ndarray:
    """Return (channels, times) of the layout's channels.

    Unless `exact`, only the differences within a channel are right, up to rounding. That needs no
    float64.
    """
    exact = exact or not (np.abs(layout.offsets) < _LARGEST_OFFSET * np.abs(layout.slopes)).all()
    slopes, offsets, units = (
        each[:, None, None] for each in (layout.slopes, layout.offsets, layout.units)
    )
    size, count = layout.per_record, len(layout.signals)
    first, end = start // size, -(-stop // size)
    data = np.empty((count, end - first, size), np.float32)
    step = max(1, _VALUES_AT_ONCE // layout.record_values)
    stored = np.empty((step, layout.record_values), "<i2")
    signals = np.lib.stride_tricks.sliding_window_view(stored, size, 1).swapaxes(0, 1)
    with layout.path.open("rb") as file, np.errstate(over="ignore"):
        np.setbufsize(1024)  # until the block ends; NumPy copies rows shorter than its buffer
        file.seek(layout.header_bytes + first * stored[0].nbytes)
        for at in range(0, end - first, step):
            records = stored[: end - first - at]
            if file.readinto(records.data) < records.nbytes:
                raise EOFError("it ends early")
            numbers, out = signals[layout.signals, : len(records)], data[:, at : at + step]
            if exact:
                values = numbers * slopes
                values += offsets
                np.multiply(values, units, out=out)
            else:
                np.multiply(numbers, (slopes * units).astype(np.float32), out=out)
    return data.reshape(count, -1)[:, start - first * size : stop - first * size]
