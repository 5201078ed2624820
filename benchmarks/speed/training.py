"""`eegadapt train` against braindecode's EEGClassifier."""

import shutil
from collections.abc import Iterator, Mapping
from statistics import geometric_mean
from typing import NamedTuple

import torch

from benchmarks.speed.bench import Bench, Row, baseline, command, duration, timed
from benchmarks.speed.peak import share, training_flop
from eegadapt_cli.hardware import resolve_precision


class Work(NamedTuple):
    windows: int
    epochs: int
    seeds: int


# Each takes a minute or two on two cores.
THROUGH_ENCODER = {
    "bendr": Work(640, 4, 4),
    "neurogpt": Work(640, 2, 4),
    "eegpt": Work(160, 1, 2),
    "luna": Work(640, 3, 4),
    "cbramod": Work(640, 2, 4),
}
ON_A_GPU = Work(1600, 6, 3)
# The frozen part is paid once, so the work is nearer to a study's.
LAST_BLOCKS = {model: Work(each.windows // 2, 10, 4) for model, each in THROUGH_ENCODER.items()}
LAST_BLOCKS["eegpt"] = Work(160, 10, 2)  # the baseline needs 128 windows


def probe(bench: Bench) -> Iterator[Row]:
    work = dict.fromkeys(bench.models, Work(2000, 20, 15))
    return _compared(bench, "ssi", "probe", work, ["fp32"])


def sft(bench: Bench) -> Iterator[Row]:
    return _compared(bench, "ssi", "sft", _work(bench), _precisions(bench))


def top(bench: Bench) -> Iterator[Row]:
    work = LAST_BLOCKS if bench.device == "cpu" else _work(bench)
    return _compared(bench, "ssi", "top", work, [_best(bench)])


def learned(bench: Bench) -> Iterator[Row]:
    return _compared(bench, "conv1d", "probe", _work(bench), _precisions(bench))


def _work(bench: Bench) -> Mapping[str, Work]:
    return THROUGH_ENCODER if bench.device == "cpu" else dict.fromkeys(bench.models, ON_A_GPU)


def _best(bench: Bench) -> str:
    """Return what `--precision auto` is on this hardware."""
    return resolve_precision("auto", torch.device(bench.device), backward=True)


def _precisions(bench: Bench) -> list[str]:
    return sorted({"fp32", _best(bench)}, reverse=True)


def _compared(
    bench: Bench, adapter: str, regime: str, work: Mapping[str, Work], precisions: list[str]
) -> Iterator[Row]:
    ratios: dict[str, list[float]] = {precision: [] for precision in precisions}
    for model in bench.models:
        (windows, epochs, seeds), weights = work[model], bench.weights(model)
        epochs *= bench.longer
        workspace = bench.prepared(windows, model)
        theirs = baseline("classifier", workspace, model, weights, adapter, regime, bench.device)
        scaled = float(theirs.out.split()[-1]) * windows * epochs * seeds
        flop = windows * training_flop(model, adapter, regime, epochs * seeds)
        for precision in precisions:
            options = (
                f"train --model {model} --adapter {adapter} --regime {regime} --seeds {seeds} "
                f"--epochs {epochs} --patience {epochs} --precision {precision} "
                f"--device {bench.device} --weights"
            )
            ours = timed(*command(options, workspace, weights)).seconds
            ratios[precision].append(scaled / ours)
            yield Row(
                f"{regime}, {adapter}, {precision}: {model}, {windows} × {epochs} × {seeds}",
                duration(ours),
                duration(scaled),
                f"{scaled / ours:.3g}x",
                share(flop, ours, precision, bench.device),
            )
        shutil.rmtree(workspace)
    for precision in precisions:
        mean = f"**{geometric_mean(ratios[precision]):.3g}x**"
        yield Row(f"{regime}, {adapter}, {precision}: geometric mean", "", "", mean)
