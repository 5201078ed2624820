"""The data behind a report: people, classes, windows, the split, and what was left out."""

from collections import Counter

from eegadapt_cli.analysis.labels import MARKS, counted
from eegadapt_cli.datasets.record import Dataset
from eegadapt_cli.errors import listed
from eegadapt_cli.reporting.dataset_results import DatasetResults
from eegadapt_cli.reporting.document import Block, Items, Part, Table

_MANY_ROWS = 20


def data_blocks(data: DatasetResults) -> list[Block]:
    """Describe a dataset from its record, or else from its runs."""
    blocks: list[Block] = [MARKS["simulated"]] if data.cells[0].simulated else []
    if record := data.record:
        windows = Counter((r.subject, str(t)) for r in record.recordings for t in r.targets)
        blocks.append(f"{size_text(record)}, in {windows_text(record)}.")
    else:
        windows = Counter(
            {
                (person, name): int(count)
                for person, counts in data.test_windows.items()
                for name, count in zip(data.classes, counts, strict=True)
                if count
            }
        )
        blocks.append(
            "The record of this dataset is missing or damaged, so what was left out is not known. "
            f"The table counts only the {counted(len(data.test_windows), 'person')} tested."
        )
    blocks += split_sentences(data)
    table = _class_table(data.classes, windows)
    blocks.append(Part("Classes", [table], folded=True) if len(table.rows) > _MANY_ROWS else table)
    if record and record.notes:
        notes = [Items(record.notes)]
        blocks.append(Part("What was left out, and why", notes, len(record.notes) > _MANY_ROWS))
    elif record:
        blocks.append("Preparing the recordings left out no channel, window or file.")
    return blocks


def size_text(record: Dataset) -> str:
    """Write `48 recordings of 24 people, with 19 channels`."""
    sizes = sorted({len(recording.cap.names) for recording in record.recordings}) or [0]
    channels = f"{sizes[0]} to " * (len(sizes) > 1) + counted(sizes[-1], "usable channel")
    people = counted(len(record.subject_classes), "person")
    return f"{counted(len(record.recordings), 'recording')} of {people}, with {channels}"


def windows_text(record: Dataset) -> str:
    """Write `720 windows of 4 s`."""
    return f"{counted(record.n_windows, 'window')} of {record.preprocessing.window:g} s"


def split_sentences(data: DatasetResults) -> list[str]:
    """Say who was trained on, validated and tested, for each way in which runs split the people."""
    first = {cell.runs[0].spec.folds: cell for cell in data.scored}
    sentences = []
    for folds, cell in first.items():
        tested = {name for score in cell.chosen for name in score.subjects}
        if folds:
            how = (
                f"people were split into {folds} folds, so that each of the {len(tested)} was "
                "tested once, by a model that was trained and validated on others"
            )
        elif data.record and data.record.recordings:
            parts = Counter(data.record.split_by_subject.values())
            how = (
                f"people were split once: {parts['train']} for training, {parts['val']} for "
                f"validation and {parts['test']} for the test"
            )
        else:
            how = f"people were split once, with {len(tested)} held out for the test"
        runs = f"In the runs with {'folds' if folds else 'one split'}, "
        sentences.append(f"{runs}{how}." if len(first) > 1 else f"{how.capitalize()}.")
    return sentences


def classes_text(data: DatasetResults) -> str:
    """Write `2 classes (rest, arithmetic)`."""
    return f"{counted(len(data.classes), 'class')} ({listed(data.classes, 12)})"


def _class_table(classes: tuple[str, ...], windows: Counter[tuple[str, str]]) -> Table:
    people = Counter(name for _, name in windows)
    totals: Counter[str] = Counter()
    for (_, name), count in windows.items():
        totals[name] += count
    everything = max(totals.total(), 1)
    return Table(
        [
            {
                "Class": name,
                "People": f"{people[name]:,}",
                "Windows": f"{totals[name]:,}",
                "Share": f"{totals[name] / everything:.1%}",
            }
            for name in classes
        ],
        ("People", "Windows", "Share"),
    )
