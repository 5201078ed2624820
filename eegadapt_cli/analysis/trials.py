"""The names under which api/evaluate.py and study/lookup.py import from `run_scores`."""

from eegadapt_cli.analysis.run_scores import score_run as trial_of
from eegadapt_cli.analysis.run_scores import settings_text

__all__ = ["settings_text", "trial_of"]
