"""One file to its entry in the cache."""

import numpy as np

from eegadapt_cli.cache.entries import Cache, Entry
from eegadapt_cli.cache.rows import memory_budget
from eegadapt_cli.errors import EegadaptError
from eegadapt_cli.io.limits import MOST_THREADS
from eegadapt_cli.io.opening import open_recording
from eegadapt_cli.io.source import Source
from eegadapt_cli.montage.resolve import layout
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.preprocessing.filtering import cut_windows
from eegadapt_cli.preprocessing.findings import Findings
from eegadapt_cli.preprocessing.reading import Signal, about, read_signal
from eegadapt_cli.preprocessing.windowing import event_spans, place_windows, whole

_SKETCH_POINTS = 96


def cut_recording(
    source: Source, preprocessing: Preprocessing, sfreq: float, cache: Cache, key: str
) -> tuple[Findings, Entry | None]:
    """Check a recording and store its windows, if it has any, with what was found."""
    window = preprocessing.window
    with about(source.path):
        opened = open_recording(source.path, source.event_column)
        opened.epoch = source.epoch
        signal = read_signal(
            opened,
            preprocessing.montage,
            preprocessing.channels or source.channels,
            source.unit or preprocessing.unit,
            hold=memory_budget() // MOST_THREADS,
        )
        if signal.problem:
            raise EegadaptError(signal.problem)
        unused: dict[str, int] = {}
        notes = signal.notes
        if source.spans is not None:
            spans = list(source.spans)
        elif source.label is not None:
            spans = whole(signal, window)
        else:
            spans, unused = event_spans(opened, source, window)
            if opened.outside:
                notes += ("Events that lie outside the recorded signal are left out",)
            if any((span.duration or 0) >= 2 * window for span in spans):
                notes += ("Events that last several windows are tiled with them",)
        onsets, tags, dropped = place_windows(signal, spans, window)
        findings = Findings(
            cap=signal.cap,
            duration=signal.duration,
            onsets=tuple(onsets),
            tags=tuple(tags),
            dropped=dropped,
            used_events=tuple(sorted({span.label for span in spans})),
            unused_events=unused,
            left_out=signal.left_out,
            layout=layout(opened.raw.ch_names),
            sketch=_sketch(signal),
            notes=notes,
        )
        if not onsets:
            return findings, None
        blocks = cut_windows(signal, onsets, preprocessing, sfreq)
        return findings, cache.put(key, len(onsets), blocks, findings.model_dump(mode="json"))


def _sketch(signal: Signal) -> tuple[float, ...]:
    """Sample the signal as a unit vector that survives a change of header, format and unit."""
    # A power of two, so that the padding which some formats add moves no point.
    reach = 1 << (signal.n_times.bit_length() - 1)
    starts = [reach * sixteenth // 16 for sixteenth in (3, 7, 11)]
    size = min(reach // 4, _SKETCH_POINTS * 3)
    with np.errstate(invalid="ignore"):
        steps = [np.diff(signal.read(start, start + size)[:, ::9]) for start in starts]
        mixed = np.cos(np.arange(len(signal.scale))) * signal.scale @ np.concatenate(steps, axis=1)
    points = np.zeros(_SKETCH_POINTS)
    points[: len(mixed)] = np.where(np.isfinite(mixed), mixed, 0)
    return tuple(np.round(points / (np.linalg.norm(points) or 1), 6).tolist())
