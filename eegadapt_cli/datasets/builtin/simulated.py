"""The `simulated` dataset: recordings generated into the workspace, then read like any others."""

from pathlib import Path

from eegadapt_cli import progress
from eegadapt_cli.datasets.builtin.files import Download, write_fif
from eegadapt_cli.datasets.builtin.simulation import CLASSES, TRIALS, VERSION, simulate
from eegadapt_cli.datasets.builtin.subjects import choose
from eegadapt_cli.errors import UsageError
from eegadapt_cli.io.source import Listing, Source

# Mostly between the 10-20 sites, so that every adapter has work to do.
CAP = tuple("AF3 AF4 FC5 FC1 FC2 FC6 C3 Cz C4 CP5 CP1 CP2 CP6 Pz PO3 PO4".split())  # noqa: SIM905
SUBJECTS = tuple(f"sim{number:03d}" for number in range(1, 1000))
DEFAULT_SUBJECTS = "1-20"


def listing(generated: Path, path: Path | None, subjects: str | None) -> Listing:
    if path is not None:
        raise UsageError("The simulated dataset is generated, not read. Leave out --path.")
    files, _ = _generate(generated, subjects)
    return Listing(
        name="simulated",
        sources=tuple(Source(path=file, subject=subject) for subject, file in files.items()),
        classes=CLASSES,
        expected_subjects=len(files),
        expected_recordings=len(files),
        expected_windows=len(files) * TRIALS,
        simulated=True,
    )


def fetch(generated: Path, subjects: str | None) -> Download:
    files, new = _generate(generated, subjects)
    return Download(_folder(generated), list(files.values()), new)


def _folder(generated: Path) -> Path:
    return generated / f"simulated-{VERSION}"


def _generate(generated: Path, subjects: str | None) -> tuple[dict[str, Path], int]:
    """Return each subject's file, and how many had to be written."""
    chosen = choose(DEFAULT_SUBJECTS if subjects is None else subjects, SUBJECTS)
    files = {subject: _folder(generated) / f"{subject}_raw.fif" for subject in chosen}
    missing = [subject for subject, file in files.items() if not file.exists()]
    with progress.track("Simulating recordings", len(missing)) as advance:
        for subject in missing:
            write_fif(simulate(CAP, SUBJECTS.index(subject) + 1), files[subject])
            advance(1)
    return files, len(missing)
