"""The sentences that the terminal and the reports both make of a summary's entries."""

from collections.abc import Iterable, Mapping

from eegadapt_cli.analysis.comparisons import Comparison
from eegadapt_cli.analysis.gaps import Gap
from eegadapt_cli.analysis.labels import ConditionFields, counted, p_text, points, span
from eegadapt_cli.analysis.negative_transfer import ProbeSftPair, ProbeVsSft
from eegadapt_cli.analysis.ranks import BlockName, FriedmanTest, NearBest
from eegadapt_cli.analysis.subjects import SubjectDifference
from eegadapt_cli.analysis.summary import Summary
from eegadapt_cli.grouping import grouped

INTERVALS = (
    "Seeds measure training noise only. The 95% intervals come from resampling the test subjects."
)


def place(entry: ConditionFields) -> str:
    """Name an entry's condition."""
    return f"{entry['dataset_label']} / {entry['model_label']} / {entry['regime_label']}"


def decimals(value: float | None) -> str:
    """Write an effect size or kappa."""
    return "-" if value is None else f"{value:z.2f}".replace("-", "−")


def difference_text(entry: SubjectDifference | ProbeSftPair | None) -> str:
    """Write a paired difference over subjects with its interval, in points."""
    if not entry:
        return "-"
    interval = f" ({span(entry['interval'], points)})" if entry["interval"] else ""
    return points(entry["difference"]) + interval


def numbered_notes(comparisons: Iterable[Comparison]) -> dict[str, int]:
    """Number the distinct notes of some comparisons, for use as footnotes."""
    notes = dict.fromkeys(note for comparison in comparisons for note in comparison["notes"])
    return {note: number for number, note in enumerate(notes, 1)}


def note_numbers(comparison: Comparison, numbers: Mapping[str, int]) -> str:
    return ",".join(map(str, sorted(numbers[note] for note in comparison["notes"])))


def significance_text(summary: Summary) -> str:
    tested = [entry for entry in summary["comparisons"] if entry["p"] is not None]
    if not tested:
        return "No condition has two adapters that share two or more seeds, so nothing is tested."
    significant = sum(entry["significant"] for entry in tested)
    return (
        f"Best adapter against runner-up: {significant} of {counted(len(tested), 'test')} "
        f"significant at a false discovery rate of {summary['fdr']:g} (two-sided Wilcoxon "
        "signed-rank test paired by seed, Benjamini-Hochberg correction)."
    )


def ranks_text(test: FriedmanTest) -> str:
    ranks = sorted(test["mean_ranks"].items(), key=lambda item: item[1])
    return ", ".join(f"{adapter} {rank:.2f}" for adapter, rank in ranks)


def friedman_text(test: FriedmanTest) -> str:
    p = f"= {p_text(test['p'])}".replace("= <", "< ")
    return (
        f"{_within(test['regime'], test)}: χ² = {test['statistic']:.2f}, "
        f"p {p}, {counted(test['n_blocks'], 'block')}. "
        f"Mean ranks: {ranks_text(test)}. {blocks_text(test)}"
    )


def blocks_text(test: FriedmanTest) -> str:
    """Say which blocks a Friedman test used, by model."""
    left_out = f" Left out: {_by_model(test['left_out'])}." if test["left_out"] else ""
    return f"Blocks: {_by_model(test['blocks'])}.{left_out}"


def _by_model(blocks: Iterable[BlockName]) -> str:
    datasets = {
        model: ", ".join(block["dataset"] for block in own)
        for model, own in grouped(blocks, lambda block: block["model"]).items()
    }
    models = grouped(datasets, lambda model: datasets[model])
    return "; ".join(f"{', '.join(names)} on {where}" for where, names in models.items())


def share_text(share: NearBest) -> str:
    return (
        f"{_within('Within 1 point of the best', share)}: {share['adapters_within']} of "
        f"{share['adapters']} adapters ({share['share_of_adapters']:.0%}), the best included. "
        f"Several adapters are that close in {share['conditions_with_several']} of "
        f"{counted(share['conditions'], 'condition')} ({share['share_of_conditions']:.0%})."
    )


def transfer_text(entry: ProbeVsSft) -> str:
    return (
        f"{_within('SFT more than 1 point below the probe', entry)}: {entry['n_sft_lower']} "
        f"of {counted(entry['n_pairs'], 'pair')} ({entry['share']:.0%})."
    )


def gap_text(gap: Gap) -> str:
    return f"{place(gap)} / {gap['adapter']}: {gap['detail']}"


def _within(text: str, entry: FriedmanTest | NearBest | ProbeVsSft) -> str:
    return f"{text} ({entry['group']})" if entry["group"] else text
