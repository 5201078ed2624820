"""How to make a report's runs again."""

import shlex
from collections.abc import Sequence

from eegadapt_cli.analysis.cells import Cell
from eegadapt_cli.analysis.study import Study
from eegadapt_cli.grouping import grouped
from eegadapt_cli.report.document import Block, Commands, Part, Table


def reproduction(study: Study, fdr: float) -> list[Block]:
    """List the commands, software, weights and data behind the runs."""
    runs = [run for cell in study.scored for run in cell.runs]
    results = [(run, run.result) for run in runs if run.result]
    commands = train_commands(study.cells)
    software = grouped(
        (pair for _, result in results for pair in result.versions.items()), lambda pair: pair[0]
    )
    facts = {name: {version for _, version in pairs} for name, pairs in software.items()}
    facts["device"] = {result.device for _, result in results}
    facts["precision"] = {result.precision for _, result in results}
    for run, result in results:
        facts.setdefault(f"data: {run.spec.dataset}", set()).add(run.data_id)
        if result.encoder_sha256:
            name = f"SHA-256: {run.spec.model} ({run.spec.weights})"
            facts.setdefault(name, set()).add(result.encoder_sha256)
    table = Table([{"Item": name, "Value": ", ".join(sorted(facts[name]))} for name in facts])
    lines = [*commands, f"eegadapt report --fdr {fdr:g} --out report.html"]
    return [
        "Prepare each dataset as before; the workspace's datasets folder records its files, "
        "labels, split and preprocessing. Then run these commands.",
        Part("Commands", [Commands(lines)], folded=len(lines) > 12),
        Part("Software, data and weights", [table], folded=True),
    ]


def train_commands(cells: Sequence[Cell]) -> list[str]:
    """Return `train` commands for these cells, joining adapters and regimes into lists."""
    grids: dict[tuple[tuple[str, ...], str], list[str]] = {}
    for options, members in grouped(cells, _options).items():
        regimes = grouped(members, lambda cell: cell.condition.regime)
        for regime, rivals in regimes.items():
            adapters = ",".join(cell.adapter.removesuffix("+bridge") for cell in rivals)
            grids.setdefault((options, adapters), []).append(regime)
    return [
        f"eegadapt train {shlex.join(options[:4])} --adapter {shlex.quote(adapters)} "
        f"--regime {','.join(regimes)} {shlex.join(options[4:])}"
        for (options, adapters), regimes in grids.items()
    ]


def _options(cell: Cell) -> tuple[str, ...]:
    condition = cell.condition
    values = {"dataset": condition.dataset, "model": condition.model, "seeds": cell.planned[-1] + 1}
    if cell.weights not in ("hub", "none"):
        values["weights"] = cell.weights
    values |= condition.settings
    for part in str(values.pop("search", "")).split():
        name, _, candidates = part.partition("=")
        values[name] = candidates.replace("|", ",")
    words = [
        w for name, value in values.items() for w in (f"--{name.replace('_', '-')}", str(value))
    ]
    return (*words, *["--bridge"] * cell.adapter.endswith("+bridge"))
