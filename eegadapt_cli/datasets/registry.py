"""The built-in datasets, told without importing NumPy or MNE."""

import os
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from eegadapt_cli.errors import UsageError
from eegadapt_cli.names import Registry

if TYPE_CHECKING:
    from eegadapt_cli.datasets.builtin.files import Download
    from eegadapt_cli.io.source import Listing


@dataclass(frozen=True)
class BuiltIn:
    """A built-in dataset.

    Its `module` has `listing(generated, path, subjects)` and `fetch(generated, subjects)`, which
    the functions below call. `generated` is a folder for recordings that it converts or simulates.
    """

    title: str
    module: str
    size: tuple[int, int, float]  # windows, channels and a window's seconds, for a dry run
    licence: str
    citation: str | None = None

    @property
    def window(self) -> float:
        """The paper's window, in seconds."""
        return float(self.size[2])


_HOME = "eegadapt_cli.datasets.builtin"

DATASETS = Registry(
    "dataset",
    {
        "bcic2a": BuiltIn(
            "BCI Competition IV 2a",
            f"{_HOME}.bcic2a",
            (5184, 22, 4),
            "CC BY-ND 4.0",
            "Tangermann et al. 2012, doi:10.3389/fnins.2012.00055",
        ),
        "physionet": BuiltIn(
            "PhysioNet EEG Motor Movement/Imagery",
            f"{_HOME}.physionet",
            (9838, 64, 3),
            "ODC-By 1.0",
            "Schalk et al. 2004, doi:10.1109/TBME.2004.827072",
        ),
        "tuev": BuiltIn(
            "TUH EEG Events 2.0.1",
            f"{_HOME}.tuev",
            (1047, 21, 5),
            "TUH data use agreement",
            "Obeid and Picone 2016, doi:10.3389/fnins.2016.00196",
        ),
        "faced": BuiltIn(
            "FACED",
            f"{_HOME}.faced",
            (20939, 26, 10),
            "CC BY 4.0",
            "FACED 2023, doi:10.1038/s41597-023-02650-w",
        ),
        "mdd": BuiltIn(
            "MDD Patients and Healthy Controls",
            f"{_HOME}.mdd",
            (3341, 19, 5),
            "CC BY 4.0",
            "Mumtaz 2016, doi:10.6084/m9.figshare.4244171.v2",
        ),
        "simulated": BuiltIn(
            "Simulated motor imagery", f"{_HOME}.simulated", (640, 16, 2), "BSD-3-Clause"
        ),
    },
    aliases={
        "bci-iv-2a": "bcic2a",
        "bcic-iv-2a": "bcic2a",
        "bnci2014_001": "bcic2a",
        "eegbci": "physionet",
        "eegmmidb": "physionet",
        "physionet-mi": "physionet",
        "mumtaz": "mdd",
    },
)
PAPER_DATASETS = ("bcic2a", "physionet", "tuev", "faced", "mdd")


def default_reject(name: str) -> str:
    """Return a built-in dataset's `--reject`. The paper's keep the paper's windows."""
    return "none" if name in PAPER_DATASETS else "auto"


def listing(
    name: str,
    generated: Path,
    *,
    path: str | os.PathLike[str] | None = None,
    subjects: str | None = None,
) -> "Listing":
    """List a dataset's recordings under `path`, else where `fetch` puts them. Downloads nothing."""
    module = import_module(DATASETS[DATASETS.resolve(name)].module)
    folder = None if path is None else Path(path).expanduser().absolute()
    if folder is not None and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder. Give --path the folder of the dataset.")
    return module.listing(generated, folder, subjects)


def download(name: str, generated: Path, *, subjects: str | None = None) -> "Download":
    """Get the files of a dataset that are missing or damaged."""
    return import_module(DATASETS[DATASETS.resolve(name)].module).fetch(generated, subjects)
