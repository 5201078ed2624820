"""Does fine-tuning in bfloat16 change scores more than another seed does?

    python -m benchmarks.precision [MODEL...]

Prints the table of docs/performance.md. On a CPU without bfloat16, its products are emulated.
"""

import sys
import tempfile
from contextlib import nullcontext
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

import eegadapt_cli
from benchmarks.speed.bench import Bench
from eegadapt_cli.backbones.registry import PAPER_MODELS
from eegadapt_cli.evaluation.predictions import probabilities
from eegadapt_cli.hardware import device_named, resolve_precision
from eegadapt_cli.store.runs import Runs
from eegadapt_cli.store.workspace import Workspace

TRAINING = {"regime": "sft", "seeds": 4, "lr": 5e-5, "batch_size": 8, "workers": 1}
EPOCHS = {"neurogpt": 6}  # the others take 3
PRODUCTS = {"mm", "addmm", "bmm", "baddbmm", "convolution", "convolution_backward"}


class Emulated(TorchDispatchMode):
    """Products as bfloat16 hardware computes them: summed in float32, then rounded."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func.overloadpacket.__name__ not in PRODUCTS or args[0].dtype != torch.bfloat16:
            return func(*args, **kwargs or {})
        exact = func(*tree_map_only(torch.Tensor, torch.Tensor.float, args), **kwargs or {})
        return tree_map_only(torch.Tensor, torch.Tensor.bfloat16, exact)


def row(bench: Bench, model: str) -> str:
    workspace, window = bench.workspace(), 0.25 if model == "eegpt" else 2
    manifest = bench.lab(round(16 * window))
    eegadapt_cli.prepare("lab", manifest=manifest, window=window, workspace=workspace)
    native = resolve_precision("auto", device_named("auto"), backward=True) == "bf16"
    training = TRAINING | {"epochs": EPOCHS.get(model, 3), "weights": bench.weights(model)}
    stored, scores, chances = Runs(Workspace(workspace)), [], []
    for precision in ("fp32", "bf16"):
        with Emulated() if precision == "bf16" and not native else nullcontext():
            rows = eegadapt_cli.train(
                model=model, precision=precision, workspace=workspace, **training
            )
        found = 100 * np.array([each["balanced_accuracy"] for each in rows])
        scores.append(f"{found.mean():.1f} ± {found.std(ddof=1):.1f}")
        runs = [stored.done(each["run"]) for each in rows]
        chances.append(np.array([probabilities(stored.predictions(run)) for run in runs]))
    by_precision = np.abs(chances[0] - chances[1]).mean()
    by_seed = np.mean([np.abs(one - other) for one, other in combinations(chances[0], 2)])
    return f"| {model} | {' | '.join(scores)} | {by_precision:.4f} | {by_seed:.4f} |"


if __name__ == "__main__":
    print("| model | float32 | bfloat16 | Δp by precision | Δp by seed |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or PAPER_MODELS:
            print(row(Bench(Path(folder), [], "auto"), name), flush=True)
