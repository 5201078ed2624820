"""python -m benchmarks.speed [PART...] [--models A,B] [--device cuda] [--longer N]"""

import argparse
import platform
import tempfile
from pathlib import Path

import torch

from benchmarks.speed import footprint, inference, preparing, tangent, training
from benchmarks.speed.bench import Bench
from eegadapt_cli.allowance import cores
from eegadapt_cli.backbones.registry import PAPER_MODELS

PARTS = {
    "probe": training.probe,
    "sft": training.sft,
    "top": training.top,
    "learned": training.learned,
    "prepare": preparing.prepare,
    "tangent": tangent.tangent,
    "predict": inference.predict,
    "embed": inference.embed,
    "window": inference.window,
    "startup": footprint.startup,
    "memory": footprint.memory,
    "faced": footprint.faced,
    "disk": footprint.disk,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--models", default=",".join(PAPER_MODELS))
    parser.add_argument("--device", default="cpu", help="where both sides train")
    parser.add_argument("--longer", type=int, default=1, help="train for so many times the epochs")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"unknown part {min(unknown)}")
    print(
        f"{platform.machine()}, {cores()} cores, {torch.backends.cpu.get_cpu_capability()}, "
        f"torch {torch.__version__}, training on {given.device}\n"
    )
    print("| work | eegadapt | baseline | result | of peak |\n|---|--:|--:|--:|--:|", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), given.models.split(","), given.device, given.longer)
        for part in given.parts or PARTS:
            for row in PARTS[part](bench):
                print(f"| {' | '.join(row)} |", flush=True)


main()
