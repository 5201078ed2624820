"""Reading and writing runs."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from eegadapt_cli.errors import EegadaptError
from eegadapt_cli.identity import digest, file_digest
from eegadapt_cli.progress import notice
from eegadapt_cli.store.atomic import new_folder, write_text
from eegadapt_cli.store.records import FORMAT, Mixing, Run
from eegadapt_cli.store.workspace import Workspace

RECORD = "run.json"
MIXING = "mixing.json"
PREDICTIONS = "predictions.npz"


class DamagedRun(EegadaptError):
    """A run's file differs from what was written."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} is damaged or missing. Restore it from a backup, or repeat the "
            "`eegadapt train` command that made it."
        )


class Runs:
    """The runs of a workspace. A run's folder exists only once the run is done."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    def folder(self, run_id: str) -> Path:
        return self.workspace.runs / run_id

    def all(self) -> list[Run]:
        """Return every run: done, failed and missing. Damaged records are named in a notice."""
        runs: dict[str, Run] = {}
        for path in self._records():
            try:
                run = _read(path)
            except DamagedRun as error:
                # An unfinished record may just have made way for the finished run.
                if path.exists() or path.name == RECORD:
                    notice(f"Left out: {error}")
            else:
                runs[run.id] = run
        return sorted(runs.values(), key=_order)

    def _records(self) -> Iterator[Path]:
        """Yield unfinished records first, so that a finished one takes the place of its own."""
        yield from self.workspace.unfinished.glob("[!.]*.json")
        for folder in self.workspace.runs.glob("[!.]*"):
            if folder.is_dir():
                yield folder / RECORD

    def done(self, run_id: str) -> Run | None:
        """Return a finished run, if its record reads and all its files are there."""
        try:
            run = _read(self.folder(run_id) / RECORD)
        except DamagedRun:
            return None
        names = run.result.files if run.result else ()
        return run if all((self.folder(run_id) / name).exists() for name in names) else None

    def current(self, planned: Run) -> Run:
        """Return the stored state of a planned run."""
        if finished := self.done(planned.id):
            return finished
        try:
            return _read(self._unfinished(planned.id))
        except DamagedRun:
            return planned

    def note(self, run: Run) -> None:
        """Record a run as missing or failed."""
        write_text(self._unfinished(run.id), _sealed(run))

    def save(self, run: Run, files: Mapping[str, bytes | Path]) -> Run:
        """Store a finished run with its files, given as content or as files to link."""
        assert run.result is not None
        with new_folder(self.folder(run.id)) as folder:
            for name, content in files.items():
                _place(content, folder / name)
            hashes = {name: file_digest(folder / name) for name in files}
            result = run.result.model_copy(update={"files": hashes})
            run = run.model_copy(update={"status": "done", "error": None, "result": result})
            write_text(folder / RECORD, _sealed(run))
        self._unfinished(run.id).unlink(missing_ok=True)
        return run

    def file(self, run: Run, name: str) -> Path:
        """Return the path of one of a finished run's files, checked against its hash."""
        assert run.result is not None
        path = self.folder(run.id) / name
        if not path.exists() or file_digest(path) != run.result.files[name]:
            raise DamagedRun(path)
        return path

    def predictions(self, run: Run) -> dict[str, np.ndarray]:
        """Return per test window: `probabilities`, `label`, `subject`, `file` and `onset`."""
        with np.load(self.file(run, PREDICTIONS), allow_pickle=False) as arrays:
            return dict(arrays)

    def mixing(self, run: Run) -> Mixing:
        """Return the matrix that the run applied to its first test recording."""
        return Mixing.model_validate_json(self.file(run, MIXING).read_bytes())

    def set_aside(self, run_id: str) -> None:
        """Move a damaged run out of the way, keeping what is left of it."""
        aside = self.workspace.root / "damaged"
        aside.mkdir(exist_ok=True)
        with suppress(FileNotFoundError):
            self.folder(run_id).rename(aside / f"{run_id}-{os.urandom(3).hex()}")
            notice(f"Run {run_id} was damaged. It is now in {aside} and will be trained again.")

    def _unfinished(self, run_id: str) -> Path:
        return self.workspace.unfinished / f"{run_id}.json"


def _order(run: Run) -> tuple[str | int, ...]:
    spec = run.spec
    return (spec.dataset, spec.model, spec.regime, spec.adapter_label, spec.seed, spec.fold or 0)


def _place(content: bytes | Path, path: Path) -> None:
    if isinstance(content, Path):
        shutil.copyfile(content, path)
    else:
        path.write_bytes(content)
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _sealed(run: Run) -> str:
    fields = run.model_dump(mode="json")
    return json.dumps({**fields, "seal": digest(fields)})


def _read(path: Path) -> Run:
    try:
        fields = json.loads(path.read_bytes())
        intact = fields.pop("seal") == digest(fields)
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise DamagedRun(path) from error
    if not intact:
        raise DamagedRun(path)
    if fields["format"] > FORMAT:
        raise EegadaptError(f"{path} was written by a newer eegadapt. Upgrade to open it.")
    return Run.model_validate(fields)
