import numpy as np
import pytest
from made_runs import made, scored, store

NOISE = np.array([0.004, -0.003, 0.002, -0.001, 0.0, -0.002])
SPREAD = np.array([0.03, -0.02, 0.0, 0.01, -0.03, 0.02, -0.01, 0.0])


def cell(val, test=0.6, noise=NOISE, **fields):
    people = scored(test + np.roll(SPREAD, round(1000 * val)))
    return [made(test=people, val=val + step, seed=s, **fields) for s, step in enumerate(noise)]


def test_without_runs_the_papers_rules(cli):
    rules = {(rule["model"], rule["regime"]): rule for rule in cli.json("recommend")}
    assert {key: rule["adapter"] for key, rule in rules.items()} == {
        ("bendr", "probe"): "conv1d",
        ("bendr", "sft"): "conv1d",
        ("neurogpt", "probe"): "riemannian",
        ("neurogpt", "sft"): "ssi",
        ("eegpt", "probe"): "conv1d",
        ("eegpt", "sft"): "native",
        ("luna", "probe"): "ssi",
        ("luna", "sft"): "ssi",
        ("cbramod", "probe"): "riemannian",
        ("cbramod", "sft"): "native",
    }
    for rule in rules.values():
        names_it = "riemannian" in (rule["adapter"], *rule["alternatives"])
        assert names_it == any("only be evidence for ssi" in note for note in rule["notes"])
    assert "only be evidence for ssi" in cli("recommend", "--model", "CBraMod").stdout
    assert not cli.workspace.exists()


@pytest.mark.parametrize(
    ("model", "regime", "cap", "adapter"),
    [
        ("cbramod", "probe", ["--channels", "Ch1,Ch2,Ch3"], "conv1d"),
        ("cbramod", "ridge", ["--channels", "Ch1,Ch2,Ch3"], "native"),
        ("bendr", "ridge", ["--channels", "Ch1,Ch2,Ch3"], None),
        ("bendr", "ridge", ["--channels", "EEG T3-REF,c3,Cz"], "ssi"),
        ("eegpt", "sft", ["--montage", "biosemi128"], "ssi"),
        ("eegpt", "sft", ["--montage", "biosemi64"], "native"),
        (
            "cbramod",
            "probe",
            ["--montage", "GSN-HydroCel-32", "--channels", "E1,E2,E3"],
            "riemannian",
        ),
    ],
)
def test_only_adapters_that_run_on_the_cap_are_named(cli, model, regime, cap, adapter):
    store(cli.workspace, [made(model=model, regime=regime, adapter="omneeg")])
    (rule,) = cli.json("recommend", "--model", model, "--regime", regime, *cap)
    assert (rule["source"], rule["adapter"]) == ("paper", adapter)


def test_a_datasets_cap(cli):
    args = ("recommend", "--model", "cbramod", "--regime", "probe", "--dataset", "simulated")
    (rule,) = cli.json(*args, "--channels", "C3,Cz,C4")
    assert any("Far outside" in note and "O1" in note for note in rule["notes"])
    assert "Did you mean" in cli.error("recommend", "--dataset", "simulatd", code=2)
    assert "--dataset or --montage" in cli.error(*args, "--montage", "biosemi64", code=2)


def rivals(*tests):
    return [
        *cell(0.7, tests[0], adapter="omneeg"),
        *cell(0.699, tests[1], noise=-NOISE),
        *cell(0.6, tests[2], adapter="conv1d"),
        *cell(0.65, tests[3], noise=NOISE[:3], adapter="omneeg", regime="lora"),
        *cell(0.75, adapter="omneeg", weights="random"),
    ]


def names(entries):
    return [f"{entry['adapter']} {entry['regime']}" for entry in entries]


def test_validation_chooses_and_the_test_people_judge_the_rivals(cli):
    store(cli.workspace, runs := rivals(0.8, 0.6, 0.8, 0.65))
    (choice,) = cli.json("recommend", "--dataset", "LAB")
    assert (names([choice]), choice["run"]) == (["omneeg probe"], runs[0].id)
    assert choice["above_chance"] is True
    assert names(choice["worse"]) == ["ssi probe", "omneeg lora"]
    assert names(choice["indistinguishable"]) == ["conv1d probe"]
    assert names(choice["negative_transfer"]) == ["omneeg lora"]
    assert "random weights with omneeg has 75.0%" in " ".join(choice["notes"])
    assert "Negative transfer: lora with omneeg" in cli("recommend", "--regime", "lora").stdout


def test_a_better_test_score_is_named_and_does_not_change_the_choice(cli):
    store(cli.workspace, rivals(0.7, 0.7, 0.9, 0.7))
    (choice,) = cli.json("recommend")
    assert (choice["adapter"], names(choice["better"])) == ("omneeg", ["conv1d probe"])
    assert choice["worse"] == choice["negative_transfer"] == []
    assert "clearly worse than the same model with conv1d" in cli("stats").stdout


@pytest.mark.parametrize("weights", ["hub", "random"])
def test_at_chance_nothing_is_recommended(cli, weights):
    store(cli.workspace, cell(0.8, 0.5, weights=weights))
    (choice,) = cli.json("recommend")
    assert choice["above_chance"] is False and choice["reason"].startswith("Not recommended")
    for command in ("recommend", "stats"):
        printed = cli(command).stdout
        assert printed.startswith("Nothing is above chance") and " use " not in printed


def test_a_favourite_at_chance_is_not_replaced_on_test_scores(cli):
    store(cli.workspace, cell(0.8, 0.5) + cell(0.6, 0.8, adapter="conv1d"))
    printed = cli("recommend").stdout
    assert printed.startswith("1 of the 2 combinations tested is above chance")
    assert "validation and test disagree" in printed and " use " not in printed


def test_with_one_test_person_the_choice_is_a_first_guess(cli):
    store(cli.workspace, [made(test=scored([0.9])), made(test=scored([0.2]), val=0.5, bridge=True)])
    (choice,) = cli.json("recommend")
    assert choice["above_chance"] is choice["indistinguishable"][0]["verdict"] is None
    printed = cli("recommend").stdout
    assert printed.startswith("There are too few test people")
    assert "use ssi with probe, as an untested first guess" in printed
    assert "at least 5 test people, and there is 1" in printed and "at least 6 test" in printed


def test_untrained_runs_do_not_replace_the_rules(cli):
    store(cli.workspace, cell(0.7, weights="random"))
    found = cli.json("recommend", "--regime", "probe")
    assert [(c["source"], c["adapter"]) for c in found] == [
        ("validation", "ssi"),
        ("paper", "riemannian"),
    ]
    assert "Untrained" in found[0]["notes"][0]
