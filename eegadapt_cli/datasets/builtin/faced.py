"""FACED: nine emotions, elicited by film clips."""

from pathlib import Path

from eegadapt_cli.datasets.builtin import nemar
from eegadapt_cli.datasets.builtin.files import Download, find, one_each
from eegadapt_cli.datasets.builtin.protocol import Protocol, split_at
from eegadapt_cli.errors import EegadaptError
from eegadapt_cli.io.source import Listing, Source, Span
from eegadapt_cli.tables import read_table

NEMAR_ID = "nm000112"
_TASK = "task-watchingVideoClips"
_EMOTIONS = "anger disgust fear sadness neutral amusement inspiration joy tenderness"
PROTOCOL = Protocol(
    "faced",
    split_at([f"{number:03d}" for number in range(123)], val=80, test=100),
    classes=tuple(_EMOTIONS.split()),
    example=f"sub-000/eeg/sub-000_{_TASK}_eeg.bdf",
)
# The paper's channels. The other six differ in name or kind between the two caps.
CHANNELS = (
    *("Fp1", "Fp2", "Fz", "F3", "F4", "F7", "F8", "FC1", "FC2", "FC5", "FC6", "Cz", "C3", "C4"),
    *("CP1", "CP2", "CP5", "CP6", "Pz", "P3", "P4", "PO3", "PO4", "Oz", "O1", "O2"),
)

_WINDOWS = 20_939
_ENDINGS = ("events.tsv", "channels.tsv", "eeg.json", "eeg.bdf")  # a signal never arrives alone


def listing(generated: Path, path: Path | None, subjects: str | None) -> Listing:
    chosen = PROTOCOL.choose(subjects)
    folders = [path or _folder()]
    matches = find(folders, rf"sub-(\d{{3}})_{_TASK}_eeg\.bdf")
    found = one_each((match[1], file) for match, file in matches if match[1] in chosen)
    notes = PROTOCOL.check_files({s: s for s in chosen}, found, folders, subjects)
    sources = [
        # In 33 of the files, MNE cannot read the unit and would take microvolts for volts.
        Source(path=file, subject=subject, spans=clips(file), channels=CHANNELS, unit="auto")
        for subject, file in sorted(found.items())
    ]
    everyone = len(chosen) == len(PROTOCOL.splits)
    expected = (len(chosen), len(chosen), _WINDOWS if everyone else None)
    return PROTOCOL.listing(
        sources, notes, subjects, whole=everyone and not notes, expected=expected
    )


def fetch(generated: Path, subjects: str | None) -> Download:
    stems = [f"sub-{subject}/eeg/sub-{subject}_{_TASK}" for subject in PROTOCOL.choose(subjects)]
    paths = [f"{stem}_{ending}" for stem in stems for ending in _ENDINGS]
    return nemar.download(NEMAR_ID, _folder(), {path: _folder() / path for path in paths})


def clips(recording: Path) -> tuple[Span, ...]:
    """Return the film clips of a recording, from the events file beside it."""
    events = recording.with_name(recording.name[: -len("eeg.bdf")] + "events.tsv")
    if not events.is_file():
        raise EegadaptError(f"{events} is missing. `eegadapt fetch faced` gets it.")
    spans = []
    for row in read_table(events, ("onset", "duration", "emotion_label", "binary_label")):
        # The emotion of a neutral clip is stored as a backslash.
        emotion = "neutral" if row["binary_label"] == "neutral" else row["emotion_label"].lower()
        if emotion == "n/a":
            continue
        try:
            if emotion not in PROTOCOL.classes:
                raise ValueError(f"'{emotion}' is none of FACED's emotions")
            onset, duration = float(row["onset"]), float(row["duration"])
            spans.append(Span(onset=onset, duration=duration, label=emotion))
        except ValueError as error:
            raise EegadaptError(
                f"{events}, line {row.line}: {error}. `eegadapt fetch faced` gets a verified copy."
            ) from error
    return tuple(spans)


def _folder() -> Path:
    return nemar.folder_of("FACED", NEMAR_ID)
