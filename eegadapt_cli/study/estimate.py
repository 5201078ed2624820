"""What a study would do, and roughly what it would cost."""

from collections.abc import Mapping, Sequence
from typing import Any

from eegadapt_cli.analysis.cells import grouped
from eegadapt_cli.study.costs import RUN_BYTES, Size, cost
from eegadapt_cli.study.resources import cores
from eegadapt_cli.store.records import Run
from eegadapt_cli.store.runs import Runs
from eegadapt_cli.training.problem import rate_of
from eegadapt_cli.study.sharing import cell_key


def estimate(
    stored: Runs, planned: Sequence[Run], sizes: Mapping[str, Size], keep_all: bool
) -> list[dict[str, Any]]:
    """Return a row per cell. Time is for this machine's CPU, if no run stops early."""
    rows: dict[object, dict[str, Any]] = {}
    counted: set[object] = set()

    def once(key: object, amount: float) -> float:
        fresh = key not in counted
        counted.add(key)
        return amount * fresh

    for runs in grouped(planned, cell_key).values():
        spec = runs[0].spec
        names = {"dataset", "model", "regime", "weights"}
        cell = spec.model_dump(include=names) | {"adapter": spec.adapter_label}
        row = rows.setdefault(
            tuple(cell.values()),
            cell
            | {"runs": 0, "done": 0, "seconds": 0, "bytes": 0, "prepared": bool(runs[0].data_id)},
        )
        left = sum(stored.done(run.id) is None for run in runs)
        row["runs"] += len(runs)
        row["done"] += len(runs) - left
        if left:
            each = cost(spec, sizes[spec.dataset])
            features = (spec.dataset, spec.model, spec.adapter, spec.weights)
            first = once(features, 1) if each.feature_bytes else 0
            row["seconds"] += round(
                (first * each.shared_seconds + left * each.seed_seconds) / cores(), 1
            )
            row["bytes"] += round(
                once((spec.dataset, rate_of(spec)), each.window_bytes)
                + first * each.feature_bytes
                + each.kept_bytes * (left if keep_all else 1)
                + RUN_BYTES * left
            )
    return list(rows.values())
