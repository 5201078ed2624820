import numpy as np
import pytest
from made_runs import made, store

NOISE = np.array([0.004, -0.003, 0.002, -0.001, 0.0, -0.002])


def cell(val, test=0.6, noise=NOISE, **fields):
    return [made(test, val=val + step, seed=seed, **fields) for seed, step in enumerate(noise)]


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


@pytest.mark.parametrize("tests", [(0.5, 0.6, 0.9, 0.95), (0.9, 0.6, 0.5, 0.4)])
def test_with_runs_validation_alone_decides(cli, tests):
    chosen = cell(0.7, tests[0], adapter="omneeg")
    store(
        cli.workspace,
        [
            *chosen,
            *cell(0.699, tests[1], noise=-NOISE),
            *cell(0.6, tests[2], adapter="conv1d"),
            *cell(0.65, tests[3], noise=NOISE[:3], adapter="omneeg", regime="lora"),
            *cell(0.75, adapter="omneeg", weights="random"),
        ],
    )
    (choice,) = cli.json("recommend", "--dataset", "LAB")
    assert (choice["adapter"], choice["regime"], choice["run"]) == ("omneeg", "probe", chosen[0].id)
    assert [(other["adapter"], other["verdict"]) for other in choice["indistinguishable"]] == [
        ("ssi", "indistinguishable"),
        ("omneeg", "too few seeds"),
    ]
    assert [other["adapter"] for other in choice["worse"]] == ["conv1d"]
    assert [entry["regime"] for entry in choice["negative_transfer"]] == ["lora"]
    assert "random weights with omneeg has 75.0%" in " ".join(choice["notes"])
    assert "Negative transfer: lora with omneeg" in cli("recommend", "--regime", "lora").stdout


def test_untrained_runs_do_not_replace_the_rules(cli):
    store(cli.workspace, cell(0.7, weights="random"))
    found = cli.json("recommend", "--regime", "probe")
    assert [(c["source"], c["adapter"]) for c in found] == [
        ("validation", "ssi"),
        ("paper", "riemannian"),
    ]
    assert "Untrained" in found[0]["notes"][0]
