import pytest
from made_runs import exact, made, seeds

from eegadapt_cli.analysis import run_rows
from eegadapt_cli.analysis.cells import cells
from eegadapt_cli.cli.results import print_cells


@pytest.mark.parametrize(
    "other",
    [
        {"weights": "random"},
        {"weights_id": "new"},
        {"data_id": "new"},
        {"epochs": 3},
        {"bridge": True},
        {"code": [("training", "0")]},
    ],
)
def test_runs_that_differ_are_never_pooled(other):
    found = cells([made(0.6, seed=0), made(0.8, seed=1, **other)])
    assert sorted(cell.mean for cell in found) == pytest.approx([0.6, 0.8])


def test_a_failed_run_is_no_score():
    failed = made(seed=1, status="failed")
    (cell,) = cells([made(0.6), failed, made(seed=2, status="missing")])
    assert (cell.scores, cell.planned, cell.complete) == ({0: 0.6}, [0, 1, 2], False)
    assert run_rows.run_row(failed)["balanced_accuracy"] is None


def test_folds_merge_over_their_windows_and_only_when_all_are_done():
    (cell,) = cells(
        [
            made(test=exact(0.9, "abc"), folds=2, fold=0),
            made(test=exact(0.5, "d"), folds=2, fold=1),
            made(test=exact(1.0, "abc"), folds=2, fold=0, seed=1),
        ]
    )
    assert cell.scores == {0: pytest.approx(0.8)}
    assert not cell.complete


def test_a_search_is_decided_on_validation_within_each_fold():
    search = {"search": [("lr", (0.1, 0.2))], "folds": 2}
    (cell,) = cells(
        [
            made(test=exact(0.5, "a"), val=0.7, lr=0.1, fold=0, **search),
            made(test=exact(0.9, "a"), val=0.6, lr=0.2, fold=0, **search),
            made(test=exact(0.9, "b"), val=0.5, lr=0.1, fold=1, **search),
            made(test=exact(0.6, "b"), val=0.9, lr=0.2, fold=1, **search),
        ]
    )
    assert [run.spec.lr for run in cell.runs] == [0.1, 0.2]
    assert cell.mean == pytest.approx(0.55)


def test_a_candidate_cannot_win_on_the_one_seed_that_survived():
    search = {"search": [("lr", (0.1, 0.2))]}
    lucky = [made(0.9, lr=0.2, **search), made(seed=1, lr=0.2, status="failed", **search)]
    (cell,) = cells(seeds([0.6, 0.6], lr=0.1, **search) + lucky)
    assert cell.mean == pytest.approx(0.6)
    assert not cell.complete


def test_the_table_marks_cells_and_fits_80_columns(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    shared = {"dataset": "[red]", "weights": "random", "simulated": True}
    print_cells(
        [
            *seeds([0.6, 0.7], adapter="kriging+riemannian", **shared),
            made(adapter="native", input_id="x", **shared),
            made(adapter="ssi", input_id="x", **shared),
            made(adapter="omneeg", test={"a": ((5, 0), (5, 0))}, **shared),
            made(adapter="conv1d", status="failed", **shared),
        ]
    )
    out = capsys.readouterr().out
    rows = {line.split()[3]: line.split()[4:] for line in out.splitlines() if "(random)" in line}
    assert rows == {
        "conv1d": ["failed", "0/1", "incomplete"],
        "kriging+riemannian": ["65.0", "±", "7.1", "2/2", "re-centred"],
        "native": ["60.0", "1/1"],
        "omneeg": ["50.0", "1/1", "one", "class"],
        "ssi": ["60.0", "1/1", "same", "input"],
    }
    assert "Every row: simulated, untrained." in out
    assert out.startswith("[red]")
    assert max(map(len, out.splitlines())) <= 80
