"""Negative transfer: where fine-tuning scores below the frozen probe."""

from collections.abc import Collection, Sequence
from typing import Any

from eegadapt_cli.analysis.cells import POINT, Cell
from eegadapt_cli.analysis.study import Study
from eegadapt_cli.grouping import grouped

FINE_TUNING = ("sft", "lp-ft", "lora", "dora")


def probe_pairs(cells: Sequence[Cell], regimes: Collection[str]) -> list[tuple[Cell, Cell]]:
    """Pair each cell of `regimes` with the probe that differs in nothing else, each input once."""
    probes = {(cell.condition, cell.adapter): cell for cell in cells if cell.seeds}
    pairs: dict[object, tuple[Cell, Cell]] = {}
    for tuned in cells:
        probe = probes.get((tuned.condition._replace(regime="probe"), tuned.adapter))
        if probe and tuned.seeds and tuned.condition.regime in regimes:
            pairs.setdefault((tuned.condition, tuned.inputs or tuned.adapter), (probe, tuned))
    return list(pairs.values())


def probe_vs_sft(study: Study) -> list[dict[str, Any]]:
    """Count the pairs in which SFT is more than 1 point below the probe."""
    pairs = probe_pairs(study.cells, ["sft"])
    summaries = []
    for group, members in grouped(pairs, lambda pair: study.groups[pair[0].condition]).items():
        rows = [
            {
                "dataset": study.labels.dataset(probe.condition),
                "model": probe.condition.model,
                "adapter": probe.adapter,
                "probe": probe.mean,
                "sft": sft.mean,
                "difference": sft.mean - probe.mean,
                "sft_lower": probe.mean - sft.mean > POINT,
                "interval": (study.over_subjects(sft, probe) or {}).get("interval"),
            }
            for probe, sft in members
        ]
        lower = sum(bool(row["sft_lower"]) for row in rows)
        summaries.append(
            {
                "group": group,
                "n_pairs": len(rows),
                "n_sft_lower": lower,
                "share": lower / len(rows),
                "pairs": rows,
            }
        )
    return summaries
