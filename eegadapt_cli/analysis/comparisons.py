"""Within each condition: the best adapter against the runner-up."""

from typing import Any

from eegadapt_cli.analysis.cells import TIE, Cell, best_on_test, by_condition
from eegadapt_cli.analysis.labels import counted
from eegadapt_cli.analysis.significance import FEWEST_SEEDS, Paired, benjamini_hochberg, paired
from eegadapt_cli.analysis.study import Study


def comparisons(study: Study, fdr: float) -> list[dict[str, Any]]:
    """Test the two highest means of every condition, and correct over all those tests."""
    pairs = []
    for rivals in by_condition(study.ranked).values():
        if len(rivals) > 1:
            best = best_on_test(rivals)
            pairs.append((best, best_on_test([cell for cell in rivals if cell is not best])))
    tests = [paired(best.scores, second.scores) for best, second in pairs]
    adjusted = benjamini_hochberg([test.p for test in tests])
    return [
        {
            **study.labels.fields(best.condition),
            "best": best.adapter,
            "runner_up": second.adapter,
            "best_mean": best.mean,
            "runner_up_mean": second.mean,
            "n_seeds": test.n_seeds,
            "difference": test.difference,
            "p": test.p,
            "p_adjusted": p_adjusted,
            "cohens_d": test.cohens_d,
            "significant": p_adjusted is not None and p_adjusted <= fdr,
            "best_marks": study.labels.marks(best),
            "runner_up_marks": study.labels.marks(second),
            "subjects": study.over_shared_seeds(best, second),
            "notes": _notes(best, second, test),
        }
        for (best, second), test, p_adjusted in zip(pairs, tests, adjusted, strict=True)
    ]


def _notes(best: Cell, second: Cell, test: Paired) -> list[str]:
    if test.difference is None:
        return ["No test: the two adapters share no seed."]
    notes = []
    if best.scores.keys() != second.scores.keys():
        notes.append(
            f"Unequal seeds: {best.adapter} has {len(best.seeds)} and {second.adapter} has "
            f"{len(second.seeds)}; they are compared on the {test.n_seeds} they share."
        )
    if test.difference < -TIE:
        notes.append("On the shared seeds the runner-up is ahead.")
    if test.p is None:
        notes.append("No test: there is one seed, so only subjects can tell adapters apart.")
    elif test.n_differing == 0:
        notes.append("A tie: the scores are the same on every seed.")
    elif test.n_seeds < FEWEST_SEEDS:
        notes.append(
            f"With fewer than {FEWEST_SEEDS} seeds no two-sided Wilcoxon test can reach 0.05."
        )
    elif test.n_differing < FEWEST_SEEDS:
        notes.append(
            f"The scores differ on {counted(test.n_differing, 'seed')}; "
            f"a two-sided Wilcoxon test needs {FEWEST_SEEDS} to reach 0.05."
        )
    if test.n_differing and abs(best.mean - second.mean) <= TIE:
        notes.append("A tie: the means are equal.")
    if test.p is not None and test.cohens_d is None:
        notes.append("Zero variance: no score varies with the seed, so Cohen's d is undefined.")
    return notes
