"""What a stored run says of itself depends on nothing but the run."""

import json
import shutil
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from made_lab import stored

from eegadapt_cli.cache import spool
from eegadapt_cli.evaluation.task import Classification
from eegadapt_cli.identity import digest
from eegadapt_cli.store.trained import load_run
from eegadapt_cli.training import carrying
from eegadapt_cli.training.carried_fit import fit_head


def test_a_card_counts_the_finished_folds_under_whatever_id_they_are_stored(ready):
    ready.train("--model tangent --folds 4")
    runs = stored(ready.workspace)
    for run in runs.all():  # as 0.1.0 did, which hashed other fields
        folder = Path(shutil.move(runs.folder(run.id), runs.folder(run.id[::-1])))
        fields = run.model_dump(mode="json") | {"id": folder.name}
        (folder / "run.json").write_text(json.dumps(fields | {"seal": digest(fields)}))
    first, *others = runs.all()
    card = load_run(runs, first).card
    assert (card.test_subjects, card.test_windows, card.cross_validated) == (4, 48, True)
    for run in others:
        shutil.rmtree(runs.folder(run.id))
    card = load_run(runs, first).card
    assert (card.test_subjects, card.cross_validated) == (1, False)


def test_a_carried_head_learns_from_the_same_windows_under_any_memory_limit(monkeypatch):
    part, data = np.arange(9000) % 3, SimpleNamespace(task=None)
    for limit in ("0.01", "64"):
        monkeypatch.setenv("EEGADAPT_MEMORY_GB", limit)
        sizes = [len(carrying._sample(data, part, part >= 0, n)) for n in (15_200, 50_000)]
        assert sizes == [5001, 2502]


@pytest.mark.parametrize(
    ("model", "regime", "shape"),
    [("cbramod", "probe", (30, 200)), ("tangent", "logistic", (6000,))],
)
def test_a_carried_head_keeps_to_the_budget_and_is_the_same(monkeypatch, model, regime, shape):
    monkeypatch.setattr(spool, "BLOCK_BYTES", 400_000)
    rows = np.arange(480)
    x = np.random.default_rng(0).standard_normal((len(rows), *shape), np.float32)
    x[rows % 2 == 1] += 0.1
    data = SimpleNamespace(
        task=Classification(classes=("a", "b")),
        config=SimpleNamespace(model=model, regime=regime),
        targets=rows % 2,
        weights=np.ones(len(rows)),
    )

    def fitted(limit):
        monkeypatch.setenv("EEGADAPT_MEMORY_GB", limit)
        features = spool.mapped(np.asarray, x)
        return fit_head(data, rows, features, rows[:400], np.split(rows[:400], 2), rows[400:], 1.0)

    roomy = fitted("1")
    tracemalloc.start()
    tight = fitted("0")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 0.8 * x.nbytes
    np.testing.assert_equal(tight.arrays, roomy.arrays)
    assert (tight.tested["full"].argmax(1) == data.targets[400:]).all()
