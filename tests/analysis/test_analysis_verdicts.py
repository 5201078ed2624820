import itertools
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from made_runs import made, paper_grid, scored, seeds, store
from scipy import stats

from eegadapt_cli.analysis.results import Results
from eegadapt_cli.analysis.run_scores import score_run
from eegadapt_cli.analysis.summary import summarise
from eegadapt_cli.analysis.verdicts import SubjectTest, holm
from eegadapt_cli.datasets.record import Dataset
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.store.datasets import save_dataset
from eegadapt_cli.store.workspace import Workspace

PEOPLE = np.array([0.62, 0.71, 0.58, 0.66, 0.74, 0.69, 0.55, 0.64, 0.6, 0.67])
MIXED = np.array([0.06, -0.05, 0.04, -0.03, 0.02, -0.04, 0.05, -0.02, 0.03, -0.01])


def analysed(*runs, fdr=0.05, over=None):
    return summarise(Results(map(score_run, runs)), fdr, over)


def in_folds(scores, folds=2, **fields):
    people = list(scored(scores).items())
    return [made(test=dict(people[f::folds]), folds=folds, fold=f, **fields) for f in range(folds)]


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    module = import_module("benchmarks.verdicts")
    monkeypatch.setattr(module, "SEEDS", 1)
    return module


def generated(benchmark, n_classes):
    """Windows that differ by person and by recording, as EEG does, and not by class."""
    generator = np.random.default_rng(0)
    recording = np.repeat(np.arange(60 * n_classes), 10)
    subject = recording // n_classes
    features = sum(
        generator.normal(size=(rows.max() + 1, 20))[rows]
        for rows in (subject, recording, np.arange(len(subject)))
    )
    return benchmark.Windows(features, subject, recording % n_classes)


@pytest.mark.parametrize(
    ("n_classes", "people", "folds"), [(2, 40, None), (2, 12, 4), (1, 12, 4), (2, 6, 6)]
)
def test_no_verdict_outruns_its_rate_on_labels_that_mean_nothing(
    benchmark, n_classes, people, folds
):
    scenario = benchmark.Scenario("null", people, folds, benchmark.GRID)
    rates = benchmark.rates(generated(benchmark, n_classes), scenario, 80)
    naive = rates.pop("`above_chance`, were folds ignored")
    assert max(rates.values()) <= 0.075, rates
    if people == 12:  # these draws would show it if the correction for folds were lost
        assert naive > 0.075


def test_a_planted_difference_is_found_in_most_draws(benchmark):
    rates = benchmark.rates(generated(benchmark, 2), benchmark.PLANTED["two"], 30)
    assert rates["its lead"] == pytest.approx(0.1, abs=0.025)
    assert min(rates["`significant`"], rates["`above_chance`"]) > 0.5


@pytest.mark.parametrize(("gain", "significant"), [(MIXED, False), (MIXED + 0.1, True)])
def test_significant_is_over_people_however_steady_the_seeds(gain, significant):
    runs = [
        made(test=scored(scores), adapter=adapter, seed=seed)
        for adapter, scores in (("ssi", PEOPLE + gain), ("conv1d", PEOPLE))
        for seed in range(6)
    ]
    (entry,) = analysed(*runs)["comparisons"]
    expected = stats.permutation_test((gain,), np.mean, permutation_type="samples").pvalue
    assert entry["p_subjects"] == entry["p_subjects_adjusted"] == pytest.approx(expected)
    assert (entry["significant"], entry["significant_over_seeds"]) == (significant, True)
    assert analysed(*runs, over="seeds")["comparisons"][0]["significant"] is True


def test_having_tried_more_cells_raises_the_bar():
    generator = np.random.default_rng(1)
    lucky = made(test=scored(0.525 + MIXED))
    others = [made(test=scored(generator.normal(0.5, 0.04, 10)), epochs=n) for n in range(1, 12)]
    (alone,), among = analysed(lucky)["cells"], analysed(lucky, *others)
    (same,) = (cell for cell in among["cells"] if not cell["settings"])
    assert same["p_chance"] == alone["p_chance"] <= 0.05 < same["p_chance_adjusted"]
    assert (alone["above_chance"], same["above_chance"]) == (True, False)


def test_the_best_two_are_tested_as_picked_from_all():
    two = [made(test=scored(PEOPLE + MIXED + 0.027)), made(test=scored(PEOPLE), adapter="conv1d")]
    third = made(test=scored(PEOPLE + 3 * np.roll(MIXED, 1) - 0.02), adapter="omneeg")
    (alone,), (among,) = analysed(*two)["comparisons"], analysed(*two, third)["comparisons"]
    assert among["runner_up"] == "conv1d"
    assert alone["p_subjects"] <= 0.05 < among["p_subjects"]


def test_datasets_share_the_level_as_in_holms_method():
    ps = {"a": 0.01, "b": 0.04, "c": 0.03, "d": 0.005}
    families = [{name: SubjectTest(p, 0.001)} for name, p in ps.items()]
    found = holm([*families, {"few": SubjectTest(0.125, 0.125)}], 0.05)
    assert [found[name].p_adjusted for name in ps] == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert [test.significant for test in found.values()] == [True, False, False, True, None]


def test_a_lead_in_everyone_that_the_correction_bars_is_no_verdict():
    runs = [
        made(test=scored(PEOPLE[:6] + gain), adapter=adapter, model=model)
        for model, lead in (("bendr", 0.1), ("luna", MIXED[:6]))
        for adapter, gain in (("ssi", lead), ("conv1d", 0))
    ]
    clear, mixed = analysed(*runs)["comparisons"]
    assert (clear["significant"], mixed["significant"]) == (None, False)
    assert "at least 7 test people" in clear["notes"][0]


def test_folds_widen_the_interval_and_raise_p():
    scores = 0.525 + MIXED
    (split,), (folds,) = (
        analysed(*r)["cells"] for r in ([made(test=scored(scores))], in_folds(scores))
    )
    widths = [cell["interval_high"] - cell["interval_low"] for cell in (split, folds)]
    assert widths[1] == pytest.approx(widths[0] * 2**0.5)
    assert (split["above_chance"], folds["above_chance"]) == (True, False)


@pytest.mark.parametrize(("shift", "significant"), [(0, False), (0.1, True)])
def test_models_that_share_people_are_no_new_evidence_for_a_ranking(shift, significant):
    gains = {"ssi": MIXED + shift, "conv1d": 0 * MIXED, "omneeg": -np.roll(MIXED, 2)}
    runs = [
        made(test=scored(PEOPLE + gain), adapter=adapter, model=model)
        for (adapter, gain), model in itertools.product(
            gains.items(), ("bendr", "cbramod", "eegpt", "luna")
        )
    ]
    (test,) = analysed(*runs)["friedman"]
    assert test["p"] < 0.05 and test["significant"] is significant
    assert analysed(*runs, over="seeds")["friedman"][0]["significant"] is True


@pytest.mark.parametrize(("shift", "words"), [(0.01, "confirms none"), (0.1, "confirms 1")])
def test_a_loss_by_fine_tuning_is_tested(cli, shift, words):
    tuned = made(test=scored(PEOPLE - MIXED - shift), regime="sft")
    store(cli.workspace, [made(test=scored(PEOPLE)), tuned])
    assert words in cli("stats").stdout


def test_subjects_who_are_one_person_count_once(cli):
    run = made(test=scored(PEOPLE[:6]))
    store(cli.workspace, [run])
    assert cli.json("stats")["cells"][0]["p_chance"] == 1 / 64
    dataset = Dataset(
        name="lab",
        id=run.data_id,
        preprocessing=Preprocessing(window=4),
        classes=run.result.classes,
        recordings=(),
        same_person=(("S00", "S03"), ("S04", "S03")),
    )
    save_dataset(Workspace.at(cli.workspace), dataset)
    (cell,) = cli.json("stats")["cells"]
    assert (cell["p_chance"], cell["above_chance"], len(cell["subjects"])) == (1 / 16, None, 6)
    assert cli.json("recommend")[0]["above_chance"] is None


@pytest.mark.parametrize(
    ("runs", "words"),
    [
        (
            [made(test=scored(PEOPLE[:4]))],
            "at least 5 test people, and there are 4. `train --folds",
        ),
        (in_folds(PEOPLE[:5]), "at least 6 test people, and there are 5. Add people."),
        ([made(test={"a": ((9, 0), (0, 0)), "b": ((0, 0), (0, 9))})], "people, 3 of each class"),
        ([made(test={"a": np.eye(9, dtype=int).tolist()})], "at least 3 test people"),
        ([made(test=dict.fromkeys("abcdef", ((9, 1), (0, 0))))], "one class only"),
    ],
)
def test_too_few_people_is_not_the_same_as_at_chance(runs, words):
    found = analysed(*runs)
    assert found["above_chance"] is found["cells"][0]["above_chance"] is None
    assert "too few test people" in found["answer"][0] and words in found["answer"][1]


def test_a_level_that_no_permutation_reaches_is_not_blamed_on_the_people():
    many = np.tile(PEOPLE, 3)
    found = analysed(made(test=scored(many)), made(test=scored(many - 0.1), bridge=True), fdr=1e-5)
    assert "Raise --fdr" in found["answer"][1]
    assert "Raise --fdr" in found["comparisons"][0]["notes"][0]


def test_tables_and_the_papers_study_are_tested_over_seeds(cli, tmp_path):
    paper = {"dataset": "mdd", "reference": "recorded"}
    store(cli.workspace, [*seeds(PEOPLE, **paper), *seeds(PEOPLE - 0.1, adapter="conv1d", **paper)])
    found = cli.json("stats")
    assert (found["over"], found["comparisons"][0]["significant"]) == ("seeds", True)
    assert "need not hold for new people" in found["answer"][-1]
    assert cli.json("stats", "--over", "subjects")["comparisons"][0]["significant"] is None
    table = tmp_path / "t.csv"
    table.write_text(cli("eval", "--format", "csv").stdout)
    assert cli.json("stats", "--results", table)["over"] == "seeds"
    assert "no scores per subject" in cli.error(
        "stats", "--results", table, "--over", "subjects", code=2
    )
    store(cli.workspace, [made(dataset="mdd")])
    assert cli.json("stats")["over"] == "subjects"


@pytest.mark.parametrize("command", ["stats", "recommend"])
def test_tables_break_no_name_at_80_columns(cli, monkeypatch, command):
    monkeypatch.setenv("COLUMNS", "80")
    store(cli.workspace, paper_grid(2, ["mdd"], ["bendr", "neurogpt"]))
    lines = cli(command).stdout.splitlines()
    assert any("riemannian+bridge  " in line for line in lines)
    assert not any(line.split()[:1] in (["ge"], ["dge"], ["idge"]) for line in lines)


def test_simulated_data_make_no_headline_beside_real_data():
    real = made(test=scored(0.5 + MIXED))
    toy = made(test=scored(PEOPLE), dataset="toy", simulated=True)
    assert analysed(real, toy)["answer"][0].startswith("On real data: nothing is above chance")


def test_a_choice_that_the_test_people_contradict_is_not_advised():
    chosen = made(test=scored(PEOPLE), val=0.71, adapter="ssi")
    better = made(test=scored(PEOPLE + 0.2 + MIXED), val=0.7, adapter="omneeg")
    paragraph = analysed(chosen, better)["answer"][1]
    assert "test disagrees" in paragraph and ", use " not in paragraph
