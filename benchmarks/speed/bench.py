"""Generated inputs, and commands measured from outside."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from runpy import run_path
from tempfile import TemporaryFile, mkdtemp
from typing import NamedTuple

import edfio
import numpy as np

from eegadapt_cli.backbones.description import TEN_TWENTY

CAP_32 = (*TEN_TWENTY, *"AF3 AF4 FC5 FC1 FC2 FC6 CP5 CP1 CP2 CP6 PO3 PO4 Oz".split())  # noqa: SIM905
SPLITS = ("train",) * 6 + ("val",) * 2 + ("test",) * 2
WINDOW = 3
EEGADAPT = str(Path(sys.executable).with_name("eegadapt"))


class Row(NamedTuple):
    work: str
    ours: str
    baseline: str
    result: str
    of_peak: str = ""


class Measured(NamedTuple):
    seconds: float
    out: str


def timed(*command: object, env: Mapping[str, str] | None = None) -> Measured:
    """Run a command to its end."""
    with TemporaryFile("w+") as out:
        began = time.perf_counter()
        done = subprocess.run(
            list(map(str, command)),
            stdout=out,
            stderr=subprocess.PIPE,
            env={**os.environ, **(env or {})},
        )
        seconds = time.perf_counter() - began
        if done.returncode:
            raise SystemExit(f"{command} failed:\n{done.stderr.decode()}")
        out.seek(0)
        return Measured(seconds, out.read())


def baseline(script: str, *arguments: object) -> Measured:
    return timed(sys.executable, "-m", f"benchmarks.speed.{script}", *arguments)


def duration(seconds: float) -> str:
    for unit, length in (("h", 3600), ("min", 60)):
        if seconds >= 5 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.3g} s"


def write_recording(
    path: Path, seconds: int, seed: int, channels: Sequence[str], rate: int
) -> None:
    """Write noise as EDF. Odd seeds have an alpha rhythm on their first channels."""
    rng = np.random.default_rng(seed)
    signals = []
    for row, name in enumerate(channels):
        microvolts = 15 * rng.standard_normal(seconds * rate, np.float32)
        if seed % 2 and row < 7:
            microvolts += 50 * np.sin(2 * np.pi * 10.37 * np.arange(len(microvolts)) / rate)
        signals.append(edfio.EdfSignal(microvolts, rate, label=name, physical_dimension="uV"))
    edfio.Edf(signals).write(path)


@dataclass(frozen=True)
class Bench:
    """A scratch folder, and what the user chose."""

    folder: Path
    models: list[str]
    device: str
    longer: int = 1  # times the epochs

    def lab(self, seconds: int, channels: Sequence[str] = CAP_32, rate: int = 256) -> Path:
        """Return the manifest of ten people with one recording each."""
        manifest = self.folder / f"lab-{seconds}-{len(channels)}-{rate}" / "manifest.csv"
        if not manifest.exists():
            manifest.parent.mkdir()
            lines = ["path,subject,label,split"]
            for person, split in enumerate(SPLITS):
                write_recording(
                    manifest.with_name(f"{person}.edf"), seconds, person, channels, rate
                )
                lines.append(f"{person}.edf,{person},class{person % 2},{split}")
            manifest.write_text("\n".join(lines))
        return manifest

    def recording(self, seconds: int) -> Path:
        path = self.folder / f"new-{seconds}.edf"
        if not path.exists():
            write_recording(path, seconds, 99, CAP_32, 256)
        return path

    def weights(self, model: str) -> Path:
        """Return a stand-in for a model's released checkpoint."""
        folder = self.folder / "weights" / model
        script = Path(__file__).parents[2] / "tests/checkpoints/standin.py"
        if not folder.exists():
            run_path(str(script))["write"](model, folder, encoder_only=True)
        return next(path for path in folder.rglob("*") if path.is_file())

    def workspace(self) -> Path:
        return Path(mkdtemp(dir=self.folder))

    def prepared(self, windows: int, model: str) -> Path:
        """Return a new workspace with the dataset `lab`, at a model's rate."""
        workspace = self.workspace()
        timed(*prepare_command(self.lab(WINDOW * windows // 10), workspace), "--model", model)
        return workspace


def command(text: str, workspace: Path, *more: object) -> list[object]:
    return [EEGADAPT, *text.split(), *more, "--workspace", workspace]


def prepare_command(manifest: Path, workspace: Path, window: int = WINDOW) -> list[object]:
    return command(f"prepare lab --window {window} --manifest", workspace, manifest)
