"""A prepared dataset as the workspace keeps it.

`datasets/NAME/ID.json` is one version and `datasets/NAME/current` names the one in use. Earlier
versions stay, since runs refer to them.
"""

from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from eegadapt_cli.datasets.source import Source, Split
from eegadapt_cli.errors import EegadaptError, UsageError
from eegadapt_cli.identity import Frozen
from eegadapt_cli.montage.cap import Cap, Montage
from eegadapt_cli.names import resolve
from eegadapt_cli.store.atomic import write_text
from eegadapt_cli.store.workspace import Workspace


class Preprocessing(Frozen):
    """How recordings become windows. Every run stores this, so its fields only ever grow."""

    window: float  # seconds
    band: tuple[float | None, float | None] = (0.1, None)  # Hz; None leaves that side open
    notch: tuple[float, ...] = ()  # Hz
    montage: Montage | None = None
    channels: tuple[str, ...] | None = None
    unit: str | None = None


class Recording(Frozen):
    """A file and its windows, of which there is at least one, and the same at every rate."""

    name: str  # short, for display
    path: Path
    sha256: str  # of the file, with those that belong to it
    subject: str
    split: Split
    cap: Cap
    onsets: tuple[float, ...]  # seconds from the first sample
    labels: tuple[int, ...]  # indices into the dataset's classes
    key: str = ""  # hash of all that its windows depend on, but for the rate
    stamp: str = ""  # hash of file sizes and times, which spares reading an untouched file
    sketch: tuple[float, ...] = ()  # nearly equal for copies of it in other formats
    source: Source | None = None  # what `prepare` was told, to build the windows again


class Dataset(Frozen):
    """Recordings with their labels and split. `id` is a hash of those, and of no path."""

    format: Literal[1] = 1
    name: str
    id: str
    preprocessing: Preprocessing
    classes: tuple[str, ...]
    recordings: tuple[Recording, ...]
    simulated: bool = False
    paper: bool = False  # a built-in dataset with the paper's subjects, split and preprocessing
    batch_size: int = 32
    notes: tuple[str, ...] = ()
    same_person: tuple[tuple[str, str], ...] = ()  # subjects that share a recording

    @property
    def subject_labels(self) -> dict[str, set[int]]:
        """The classes that each subject has."""
        found: dict[str, set[int]] = {}
        for recording in self.recordings:
            found.setdefault(recording.subject, set()).update(recording.labels)
        return found

    @property
    def labels_per_subject(self) -> bool:
        """Whether each person has one class, as with a diagnosis."""
        return all(len(labels) == 1 for labels in self.subject_labels.values())

    @property
    def split_by_subject(self) -> dict[str, Split]:
        return {recording.subject: recording.split for recording in self.recordings}

    @property
    def n_windows(self) -> int:
        return sum(len(recording.onsets) for recording in self.recordings)


def prepared(workspace: Workspace) -> list[str]:
    """Return the names of the prepared datasets."""
    return sorted(path.parent.name for path in workspace.datasets.glob("*/current"))


def current_id(workspace: Workspace, name: str) -> str | None:
    """Return the id of the version in use, if the dataset is still there."""
    path = workspace.datasets / name / "current"
    return path.read_text(encoding="utf-8").strip() if path.exists() else None


def load_dataset(workspace: Workspace, name: str, id: str | None = None) -> Dataset:
    """Return a prepared dataset: the version in use, or the one with this `id`."""
    names = prepared(workspace)
    if not names:
        raise UsageError(
            f"No dataset is prepared in {workspace.root}. Run `eegadapt prepare {name}` first, "
            "or give the right --workspace."
        )
    folder = workspace.datasets / resolve("dataset", name, names)
    try:
        version = id or current_id(workspace, folder.name)
        return Dataset.model_validate_json((folder / f"{version}.json").read_bytes())
    except (FileNotFoundError, ValidationError, ValueError) as error:
        raise EegadaptError(
            f"The record of the dataset '{folder.name}' in {folder} is missing, damaged or from a "
            "newer eegadapt. Run the same `eegadapt prepare` command again."
        ) from error


def save_dataset(workspace: Workspace, dataset: Dataset) -> None:
    """Store a dataset and make it the version in use. A repeat writes nothing."""
    folder = workspace.datasets / dataset.name
    texts = {f"{dataset.id}.json": dataset.model_dump_json(), "current": dataset.id}
    for name, text in texts.items():
        path = folder / name
        if not path.exists() or path.read_bytes() != text.encode():
            write_text(path, text)
