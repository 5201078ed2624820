"""The answer in plain words: whether anything works, what to use, and how sure that is."""

from collections.abc import Mapping, Sequence

from eegadapt_cli.analysis.cells import Cell, best_on_validation
from eegadapt_cli.analysis.controls import ControlCheck
from eegadapt_cli.analysis.labels import p_text, percent
from eegadapt_cli.analysis.recommendations import Choice
from eegadapt_cli.analysis.results import Results
from eegadapt_cli.analysis.verdicts import TOO_STRICT, ChanceTests
from eegadapt_cli.errors import listed
from eegadapt_cli.grouping import grouped

_FROM_THE_CHOICES_SIDE = {
    "worse": "better",
    "better": "worse",
    "indistinguishable": "unclear",
    None: None,
}


def answer(
    results: Results,
    cells: Sequence[Cell],
    chance: ChanceTests,
    choices: Mapping[Cell, Choice],
    controls: Sequence[ControlCheck],
) -> list[str]:
    """Say in a sentence whether any of `cells` is above chance, then a paragraph per dataset."""
    if not cells:
        return ["No run has finished on all its folds, so nothing can be said yet."]
    if not results.subjects:
        return ["A table has no score per person, so it cannot tell what is above chance."]
    paragraphs = []
    for versions in grouped(cells, lambda cell: results.labels.dataset(cell.condition)).values():
        tasks = list(grouped(versions, lambda cell: cell.condition.task).values())
        tested = [task for task in tasks if chance.any_above(task) is not None]
        for task in tested or tasks:
            sentences = _dataset(results, task, chance, choices, controls, len(tasks) > 1)
            if task[0].simulated:
                sentences.append("These data are simulated, and say nothing about real EEG.")
            if not all(cell.complete for cell in task):
                sentences.append("Some runs failed or are missing, so this may change.")
            paragraphs.append(" ".join(sentences))
    real = [cell for cell in cells if not cell.simulated]
    headline = _headline([chance[cell].ahead for cell in real or cells])
    if 0 < len(real) < len(cells):
        headline = f"On real data: {headline[0].lower()}{headline[1:]}"
    return [headline, *paragraphs]


def _headline(verdicts: Sequence[bool | None]) -> str:
    above, tested = verdicts.count(True), len(verdicts) - verdicts.count(None)
    if not tested:
        return "There are too few test people to tell whether anything is above chance."
    if not above and None in verdicts:
        return "Nothing is above chance where there are enough test people to tell."
    if not above:
        return "Nothing is above chance on new people, so nothing is recommended."
    if tested == 1:
        return "The one combination tested is above chance on new people."
    if above == tested:
        every = "Both" if tested == 2 else f"All {tested}"
        return f"{every} combinations tested are above chance on new people."
    verb = "is" if above == 1 else "are"
    return f"{above} of the {tested} combinations tested {verb} above chance on new people."


def _dataset(
    results: Results,
    cells: Sequence[Cell],
    chance: ChanceTests,
    choices: Mapping[Cell, Choice],
    controls: Sequence[ControlCheck],
    name_split: bool,
) -> list[str]:
    where = f"On {results.labels.dataset(cells[0].condition)}"
    if name_split:
        where += f" in {cells[0].folds} folds" if cells[0].folds else " with one split"
    candidates = [cell for cell in cells if cell in choices]
    if working := [cell for cell in candidates if chance[cell].ahead]:
        best = best_on_validation(working)
        advice = f"use {_name(results, best)}"
        if choices[best]["better"]:
            advice = f"{_name(results, best)} works and is best on validation, but test disagrees"
        return [
            f"{where}, {advice}.",
            f"It scores {_score(results, best, chance)}.",
            *_against_rivals(choices[best]),
            *_against_controls(results, best, controls),
            *_caveats(results, best, working, len(cells)),
        ]
    best = best_on_validation(candidates or cells)
    favourite = f"The best on validation is {_name(results, best)}."
    score = f"It scores {_score(results, best, chance)}."
    if above := [_name(results, cell) for cell in cells if chance[cell].ahead]:
        return [
            f"{where}, validation and test disagree, so nothing is recommended.",
            favourite,
            score,
            f"That is not clearly above chance, unlike {listed(above, 3)}.",
        ]
    if chance.any_above(cells) is None:
        return [_too_few(results, best, chance, where), favourite, score, "That may be luck."]
    return [
        f"{where}, no score is clearly above chance.",
        favourite,
        score,
        "More test people could still show an effect"
        + ("." if best.folds else ", and `train --folds K` tests everyone."),
    ]


def _too_few(results: Results, cell: Cell, chance: ChanceTests, where: str) -> str:
    counts, needed = results.subjects[cell], chance.needed.get(cell)
    if needed is None:
        return f"{where}, the test people have one class only, so no score can be tested."
    if chance[cell].out_of_permutations:
        return f"{where}, {TOO_STRICT}."
    n_classes = counts.totals.shape[1]
    kind = ""
    if not (counts.totals > 0).all(1).any():
        kind = f", {needed // n_classes} of each class"
    elif not counts.totals.all():
        kind = " who each have every class"
    fix = "Add people." if cell.folds else "`train --folds K` tests everyone in the dataset."
    return (
        f"{where}, a verdict takes at least {needed} test people{kind}, and there "
        f"{'is' if counts.n_units == 1 else 'are'} {counts.n_units}. {fix}"
    )


def _name(results: Results, cell: Cell) -> str:
    model = results.labels.model(cell.condition)
    settings = tuple(setting for setting in cell.condition.settings if setting[0] != "folds")
    regime = results.labels.regime(cell.condition._replace(settings=settings))
    return f"{model} with {cell.adapter.label} and {regime}"


def _score(results: Results, cell: Cell, chance: ChanceTests) -> str:
    n = results.subjects[cell].n_units
    details = []
    if interval := results.interval(cell):
        details.append(f"95% interval {percent(interval[0])} to {percent(interval[1])}%")
    if (p := chance[cell].p_adjusted) is not None:
        details.append(f"corrected p = {p_text(p)}")
    return (
        f"{percent(cell.mean)}% on {n} test {'person' if n == 1 else 'people'}, where chance is "
        f"{percent(cell.chance)}%" + (f" ({'; '.join(details)})" if details else "")
    )


def _against_rivals(choice: Choice) -> list[str]:
    rivals = [*choice["worse"], *choice["indistinguishable"], *choice["better"]]
    one_regime = all(rival["regime"] == choice["regime_label"] for rival in rivals)
    verdicts = []
    for rival in rivals:
        name = rival["adapter"] if one_regime else f"{rival['adapter']} ({rival['regime']})"
        verdicts.append((name, _FROM_THE_CHOICES_SIDE[rival["verdict"]]))
    return _verdict_sentences(verdicts, "the same model with ")


def _against_controls(results: Results, cell: Cell, controls: Sequence[ControlCheck]) -> list[str]:
    fields = {**results.labels.fields(cell.condition), "adapter": cell.adapter.label}
    leads = (lead for row in controls if fields.items() <= row.items() for lead in row["against"])
    return _verdict_sentences(
        [(lead["control"], lead["verdict"]) for lead in leads if lead["control"] != "chance"], ""
    )


def _verdict_sentences(verdicts: Sequence[tuple[str, str | None]], kind: str) -> list[str]:
    openings = {
        "better": "It is clearly better than",
        "worse": "On the test people it is clearly worse than",
        "unclear": "It is not clearly better than",
        None: "There are too few test people to compare it with",
    }
    found = grouped(verdicts, lambda verdict: verdict[1])
    return [
        f"{opening} {kind}{listed((name for name, _ in found[verdict]), 3)}."
        for verdict, opening in openings.items()
        if verdict in found
    ]


def _caveats(results: Results, best: Cell, working: Sequence[Cell], tried: int) -> list[str]:
    sentences = []
    if others := [results.labels.model(cell.condition) for cell in working if cell is not best]:
        sentences.append(f"Also above chance, and no higher on validation: {listed(others, 3)}.")
    if (interval := results.interval(best)) and interval[0] <= (best.chance or 0):
        sentences.append("Its interval still includes chance, so the gain may be very small.")
    if best.untrained:
        sentences.append("Its encoder has random weights, so this says nothing about pretraining.")
    if best.folds and tried > 1:
        sentences.append("It was picked on these same people, so its score may be a little high.")
    return sentences
