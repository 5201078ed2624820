"""Significance tests and summaries of finished runs."""

import os
from pathlib import Path
from typing import Any

from eegadapt_cli.analysis.score_table import read_trials
from eegadapt_cli.analysis.selection import Names, selected, stored_trials
from eegadapt_cli.analysis.study import Study
from eegadapt_cli.analysis.summary import summarise
from eegadapt_cli.store.workspace import Location, Workspace


def stats(
    *,
    fdr: float = 0.05,
    results: str | os.PathLike[str] | None = None,
    dataset: Names = None,
    model: Names = None,
    adapter: Names = None,
    regime: Names = None,
    workspace: Location = None,
) -> dict[str, Any]:
    """Analyse the workspace's runs, or the CSV file `results`, as `stats --format json` does."""
    if results is None:
        trials = stored_trials(Workspace.at(workspace))
    else:
        trials = read_trials(Path(results).expanduser())
    trials = selected(trials, dataset=dataset, model=model, adapter=adapter, regime=regime)
    return summarise(Study(trials), fdr)
