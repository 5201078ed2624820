import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

from eegadapt_cli.evaluation import metrics
from eegadapt_cli.evaluation.predictions import confusions, prediction_table
from eegadapt_cli.evaluation.task import Classification


@pytest.fixture(params=range(8))
def windows(request):
    """Labels and predictions of five classes, of which some never occur or are never predicted."""
    generator = np.random.default_rng(request.param)
    labels = generator.choice([0, 1, 3], 60, p=[0.6, 0.3, 0.1])
    guesses = generator.integers(0, 3 + request.param % 2, 60)
    return labels, np.where(generator.random(60) < 0.5, labels, guesses)


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_metrics_equal_scikit_learn(windows):
    counts = sk.confusion_matrix(*windows, labels=range(5))
    assert metrics.balanced_accuracy(counts) == pytest.approx(sk.balanced_accuracy_score(*windows))
    assert metrics.macro_f1(counts) == pytest.approx(sk.f1_score(*windows, average="macro"))
    assert metrics.kappa(counts) == pytest.approx(sk.cohen_kappa_score(*windows))


def test_stored_confusions_equal_scikit_learn(windows):
    labels, predicted = windows
    task = Classification(classes=tuple("edcba"))
    rows = pd.DataFrame({"subject": "one", "target": np.array(task.classes)[labels]})
    counts = confusions(prediction_table(rows, task, np.eye(5)[predicted]))["one"]
    assert (counts == sk.confusion_matrix(labels, predicted, labels=range(5))).all()


def test_kappa_of_a_single_class_is_undefined():
    assert metrics.kappa([[7, 0], [0, 0]]) is None
