"""Within each condition: the best adapter against the runner-up."""

from eegadapt_cli.analysis.cells import TIE, Cell, best_on_test, by_condition
from eegadapt_cli.analysis.labels import ConditionFields, counted
from eegadapt_cli.analysis.results import Results
from eegadapt_cli.analysis.significance import FEWEST_SEEDS, PairedTest, benjamini_hochberg, paired
from eegadapt_cli.analysis.subjects import SubjectDifference


class Comparison(ConditionFields):
    """The test of a condition's best adapter against its runner-up, paired by seed."""

    best: str
    runner_up: str
    best_mean: float
    runner_up_mean: float
    n_seeds: int
    difference: float | None
    p: float | None
    p_adjusted: float | None
    cohens_d: float | None
    significant: bool | None  # over `Summary["over"]`; None where that could not be tested
    significant_over_seeds: bool
    p_subjects: float | None
    p_subjects_adjusted: float | None
    best_marks: str
    runner_up_marks: str
    subjects: SubjectDifference | None
    notes: list[str]


def comparisons(results: Results, fdr: float) -> list[Comparison]:
    """Test the two highest means of every condition, and correct over all those tests."""
    pairs = []
    for rivals in by_condition(results.ranked).values():
        if len(rivals) > 1:
            best = best_on_test(rivals)
            pairs.append((best, best_on_test([cell for cell in rivals if cell is not best])))
    tests = [paired(best.scores, second.scores) for best, second in pairs]
    adjusted = benjamini_hochberg([test.p for test in tests])
    return [
        {
            **results.labels.fields(best.condition),
            "best": best.adapter.label,
            "runner_up": second.adapter.label,
            "best_mean": best.mean,
            "runner_up_mean": second.mean,
            "n_seeds": test.n_seeds,
            "difference": test.difference,
            "p": test.p,
            "p_adjusted": p_adjusted,
            "cohens_d": test.cohens_d,
            "significant": p_adjusted is not None and p_adjusted <= fdr,
            "significant_over_seeds": p_adjusted is not None and p_adjusted <= fdr,
            "p_subjects": None,
            "p_subjects_adjusted": None,
            "best_marks": results.labels.marks(best),
            "runner_up_marks": results.labels.marks(second),
            "subjects": results.over_shared_seeds(best, second),
            "notes": _notes(best, second, test),
        }
        for (best, second), test, p_adjusted in zip(pairs, tests, adjusted, strict=True)
    ]


def _notes(best: Cell, second: Cell, test: PairedTest) -> list[str]:
    if test.difference is None:
        return ["No test: the two adapters share no seed."]
    notes = []
    if best.scores.keys() != second.scores.keys():
        notes.append(
            f"Unequal seeds: {best.adapter.label} has {len(best.seeds)} and "
            f"{second.adapter.label} has {len(second.seeds)}; they are compared on the "
            f"{test.n_seeds} they share."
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
