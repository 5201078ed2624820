"""Where a workspace keeps what."""

import os
from dataclasses import dataclass
from pathlib import Path

DEFAULT = "eegadapt-workspace"

Location = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Workspace:
    """A folder of datasets, cache and runs. Nothing is created until something is written."""

    root: Path

    @classmethod
    def at(cls, location: Location = None) -> "Workspace":
        """Open the workspace at `location`, else at `EEGADAPT_WORKSPACE`, else the default."""
        root = location or os.environ.get("EEGADAPT_WORKSPACE") or DEFAULT
        return cls(Path(root).expanduser().absolute())

    @property
    def datasets(self) -> Path:
        """What `prepare` was told and found."""
        return self.root / "datasets"

    @property
    def cache(self) -> Path:
        """Windows, matrices and features. Safe to delete."""
        return self.root / "cache"

    @property
    def runs(self) -> Path:
        """One folder per finished run."""
        return self.root / "runs"

    @property
    def unfinished(self) -> Path:
        """Records of planned and failed runs, and the state to resume them from."""
        return self.root / "unfinished"

    @property
    def encoders(self) -> Path:
        """The encoder weights that runs started from, once each."""
        return self.root / "encoders"
