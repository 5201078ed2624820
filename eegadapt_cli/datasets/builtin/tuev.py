"""The TUH EEG Events corpus, whose events are marked per channel and second."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

from eegadapt_cli.datasets.builtin.files import Download, find, one_each
from eegadapt_cli.datasets.builtin.protocol import Protocol
from eegadapt_cli.datasets.registry import DATASETS
from eegadapt_cli.errors import EegadaptError
from eegadapt_cli.evaluation.splitters import Part
from eegadapt_cli.identity import digest
from eegadapt_cli.io.source import Listing, Source, Span

CLASSES = ("spsw", "gped", "pled", "eyem", "artf", "bckg")
CHANNELS = tuple("Fp1 Fp2 F7 F3 Fz F4 F8 A1 T7 C3 Cz C4 T8 A2 P7 P3 Pz P4 P8 O1 O2".split())  # noqa: SIM905
WINDOW = DATASETS["tuev"].window

_GAP = 1.5  # seconds
_WINDOWS = 812 + 235
_FILES = 359 + 159
_ACCESS = (
    "TUEV is given out under a data use agreement, so eegadapt cannot download it. Apply with the "
    "form at https://isip.piconepress.com/projects/tuh_eeg/ and copy tuh_eeg_events/v2.0.1 as "
    "the reply describes. Then run: eegadapt prepare tuev --path DIR"
)


def listing(generated: Path, path: Path | None, subjects: str | None) -> Listing:
    if path is None:
        raise EegadaptError(_ACCESS)
    files = _recordings(path)
    marked = {file: stretches(file.with_suffix(".rec")) for file in files}
    classes: dict[str, set[str]] = defaultdict(set)
    for file, subject in files.items():
        classes[subject].update(s.label for s in marked[file] if (s.duration or 0) >= WINDOW)
    protocol = Protocol("tuev", _splits(classes), CLASSES, "edf/train/*/*.edf")
    chosen = set(protocol.choose(subjects))
    wanted = [file for file in files if files[file] in chosen]
    sources = [
        Source(path=file, subject=files[file], spans=tuple(marked[file]), channels=CHANNELS)
        for file in wanted
    ]
    notes = []
    if short := sum((span.duration or 0) < WINDOW for file in wanted for span in marked[file]):
        notes.append(f"Stretches of one event too short for a {WINDOW:g} s window: {short}.")
    if len(files) != _FILES:
        notes.append(f"TUEV has {_FILES} recordings, and {path} has {len(files)}.")
    expected = (None, None, _WINDOWS if len(wanted) == len(files) else None)
    return protocol.listing(
        sources, notes, subjects, whole=len(wanted) == _FILES, expected=expected
    )


def fetch(generated: Path, subjects: str | None) -> Download:
    raise EegadaptError(_ACCESS)


def stretches(marks: Path) -> list[Span]:
    """Give each onset the label that most channels have, and join neighbours of one label.

    A tie goes to the label that the file has first.
    """
    votes: dict[float, Counter[str]] = defaultdict(Counter)
    stops: dict[tuple[float, str], float] = {}
    for start, stop, label in _rows(marks):
        votes[start][label] += 1
        stops[start, label] = max(stop, stops.get((start, label), stop))
    joined: list[tuple[float, float, str]] = []
    for start in sorted(votes):
        [(label, _)] = votes[start].most_common(1)
        stop = stops[start, label]
        if joined and joined[-1][2] == label and round(start - joined[-1][1], 6) < _GAP:
            start, earlier_stop, _ = joined.pop()
            stop = max(stop, earlier_stop)
        joined.append((start, stop, label))
    return [Span(onset=a, duration=round(b - a, 6), label=label) for a, b, label in joined]


def _rows(marks: Path) -> list[tuple[float, float, str]]:
    if not marks.is_file():
        raise EegadaptError(f"{marks} is missing. Copy each .rec file along with its recording.")
    names = dict(enumerate(CLASSES, 1))
    rows = []
    for number, line in enumerate(marks.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not line.strip():
            continue
        try:
            _, start, stop, label = line.split(",")
            if not 0 <= float(start) <= float(stop) < float("inf"):
                raise ValueError("no time span")
            rows.append((float(start), float(stop), names[int(label)]))
        except (ValueError, KeyError) as error:
            raise EegadaptError(
                f"{marks}, line {number}, is not `channel,start,stop,label` with a label from "
                "1 to 6. Copy the file from the corpus again."
            ) from error
    return rows


def _recordings(path: Path) -> dict[Path, str]:
    """Return each recording's subject. The evaluation set names only sessions, which stand in."""
    found = one_each(
        ("/".join(file.parts[-3:]), file)
        for _, file in find([path], r"[^.].*\.edf")
        if file.parent.parent.name in ("train", "eval")
    )
    if not found:
        raise EegadaptError(
            f"{path} has no recordings such as edf/train/SUBJECT/*.edf or edf/eval/000/*.edf. "
            "Give --path the folder v2.0.1 of the corpus."
        )
    return {
        file: ("eval-" if key.startswith("eval/") else "") + file.parent.name
        for key, file in found.items()
    }


def _splits(classes: Mapping[str, set[str]]) -> dict[str, Part]:
    """Keep the official split, and take a fifth of its training subjects for validation.

    Some events are rare, so of 200 fixed draws this takes the first that leaves most classes on
    both sides.
    """
    train = [s for s in classes if classes[s] and not s.startswith("eval-")]
    size = max(round(len(train) / 5), 1) if len(train) > 1 else 0

    def shared(val: set[str]) -> int:
        inside = {label for subject in val for label in classes[subject]}
        return len(inside & {label for s in train if s not in val for label in classes[s]})

    draws = (set(sorted(train, key=lambda s: digest(draw, s))[:size]) for draw in range(200))
    val = max(draws, key=shared)
    return {
        subject: "test" if subject.startswith("eval-") else "val" if subject in val else "train"
        for subject in sorted(classes)
    }
