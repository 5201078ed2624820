"""From annotations to windows: where they lie, which are dropped, and their samples."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from eegadapt_cli.cache.rows import Computed
from eegadapt_cli.errors import EegadaptError, error_context
from eegadapt_cli.io.annotations import Annotation
from eegadapt_cli.io.source import Source
from eegadapt_cli.preprocessing.artifacts import find_artifacts
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.preprocessing.drop_log import DropLog
from eegadapt_cli.preprocessing.filtering import filter_windows
from eegadapt_cli.preprocessing.labelling import annotations_of
from eegadapt_cli.preprocessing.recording import OpenRecording
from eegadapt_cli.windows import RecordingWindows

OUTSIDE = "being too near the end of the file"


@dataclass(frozen=True)
class Windowing:
    """The rule that turns annotations into windows. Times are in seconds.

    An annotation is tiled from its onset with the whole windows that fit. One that is shorter than
    a window still gives one, unless it is `confined`.
    """

    length: float

    def count(self, annotation: Annotation, sfreq: float) -> int:
        """Return how many windows an annotation gives. The last may lack half a sample."""
        fitting = int((annotation.duration + 0.5 / sfreq) / self.length)
        return max(fitting, 0 if annotation.confined else 1)

    def onsets(self, annotation: Annotation, recording: OpenRecording) -> list[float]:
        """Return the onsets of an annotation's windows, up to the end of the recording."""
        before_end = int((recording.duration - annotation.onset) / self.length) + 1
        count = min(self.count(annotation, recording.sfreq), before_end)
        return [round(annotation.onset + index * self.length, 7) for index in range(count)]

    def place(
        self, annotations: Iterable[Annotation], recording: OpenRecording
    ) -> tuple[dict[float, str], dict[str, int]]:
        """Return each usable window's value by onset, in order, and count the others by reason."""
        sfreq, size = recording.sfreq, round(self.length * recording.sfreq)
        if recording.epoch and size > recording.epoch:
            raise EegadaptError(
                f"The epochs last {recording.epoch / sfreq:g} s, but a window is {self.length:g} s."
            )
        values: dict[float, set[str]] = {}
        outside = repeated = 0
        for annotation in annotations:
            own = self.onsets(annotation, recording)
            outside += self.count(annotation, sfreq) - len(own)
            for onset in own:
                if annotation.value in values.setdefault(onset, set()):
                    repeated += 1
                values[onset].add(annotation.value)
        onsets = np.array(sorted(onset for onset in values if len(values[onset]) == 1))
        first = np.round(onsets * sfreq)
        # Rounding both the onset and the length may overshoot by a sample.
        last = np.minimum(first + size, np.round((onsets + self.length) * sfreq))
        keep = (first >= 0) & (last <= recording.n_times)
        dropped = Counter(
            {
                OUTSIDE: outside + int((~keep).sum()),
                "repeating an event": repeated,
                "having two labels at one onset": sum(
                    len(v) for v in values.values() if len(v) > 1
                ),
            }
        )
        for reason, intervals in recording.unusable.items():
            starts, stops = intervals.T
            hit = np.searchsorted(starts, last) > np.searchsorted(stops, first, "right")
            dropped[reason] = int((keep & hit).sum())
            keep &= ~hit
        return {onset: min(values[onset]) for onset in onsets[keep].tolist()}, dict(+dropped)


def cut_recording(
    recording: OpenRecording,
    preprocessing: Preprocessing,
    sfreq: float,
    source: Source | None = None,
) -> tuple[RecordingWindows, DropLog]:
    """Return a recording's windows at `sfreq` Hz, computed as they are read, and its drop log.

    With a `source`, they lie where its labels are, and their targets are the annotations' values,
    which `Source.classes_of` turns into classes. Without one they tile the recording.
    """
    with error_context(recording.name):
        recording.check_unit()
        windowing = Windowing(preprocessing.window)
        annotations, unused = annotations_of(recording, source)
        placed, dropped = windowing.place(annotations, recording)
        artifacts = {}
        if preprocessing.reject:
            artifacts = find_artifacts(recording, placed, windowing.length, preprocessing.reject)
    rejected = Counter(placed.pop(onset) for onset in artifacts)
    notes = list(recording.notes)
    if source and source.uses_events:
        if recording.events_outside:
            notes.append("Events that lie outside the recorded signal are left out")
        if any(event.duration >= 2 * windowing.length for event in annotations):
            notes.append("Events that last several windows are tiled with them")
    log = recording.drop_log().model_copy(
        update={
            "used_events": tuple(sorted({annotation.value for annotation in annotations})),
            "unused_events": dict(unused),
            "dropped": dropped | Counter(artifacts.values()),
            "artifacts": dict(rejected),
            "notes": tuple(notes),
        }
    )
    onsets = list(placed)
    data = Computed(
        (len(onsets), len(recording.cap.channels), round(windowing.length * sfreq)),
        lambda: filter_windows(recording, onsets, windowing.length, preprocessing, sfreq),
    )
    values = list(placed.values()) if source else None
    windows = RecordingWindows(
        recording.name, recording.cap, data, onsets, targets=values, looks_like=log.looks_like
    )
    return windows, log


def check_has_windows(
    recording: OpenRecording, windows: RecordingWindows, log: DropLog, preprocessing: Preprocessing
) -> None:
    """Refuse a recording that gave no window."""
    if not windows.onsets:
        fix = " Those with an artifact are kept by --reject none." if log.artifacts else ""
        with error_context(recording.name):
            raise EegadaptError(
                f"Its {recording.duration:.3g} s hold no usable window of "
                f"{preprocessing.window:g} s.{fix}"
            )
