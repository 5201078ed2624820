"""scikit-learn's own checks, and a MOABB evaluation.

The checks make only tables, so `OnTables` turns each row into a window that carries its values.
"""

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.utils import check_array, estimator_checks

from eegadapt_cli import ChannelAdapter, Classifier, Embedder, Regressor

ARRAY = {"channels": ("Fp1", "Fp2", "C3", "C4", "O1", "O2"), "sfreq": 200}
NOISE = np.random.default_rng(0).normal(0, 1e-5, (6, 100))


class OnTables:
    def fit(self, X, y=None):
        self.columns_ = check_array(X).shape[1]
        return super().fit(self.windows(X), y)

    def windows(self, X):
        """Give each channel of a fixed window a gain by a column. Fewer make fewer channels."""
        table = check_array(X)
        size = 6 if table.shape[1] == getattr(self, "columns_", table.shape[1]) else 5
        gains = np.exp(np.arcsinh(table[:, np.arange(size) % table.shape[1]]) / 3)
        dtype = table.dtype if table.dtype.kind == "f" else float
        return (gains[:, :, None] * NOISE[:size]).astype(dtype)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = True, False
        return tags


class TableTransformer(OnTables):
    def transform(self, X):
        return super().transform(self.windows(X)).reshape(len(self.windows(X)), -1)

    def fit_transform(self, X, y=None):
        return self.fit(X, y).transform(X)


class TableAdapter(TableTransformer, ChannelAdapter):
    pass


class TableEmbedder(TableTransformer, Embedder):
    pass


class TableClassifier(OnTables, Classifier):
    def predict(self, X):
        return super().predict(self.windows(X))

    def predict_proba(self, X):
        return super().predict_proba(self.windows(X))


class TableRegressor(OnTables, Regressor):
    def predict(self, X):
        return super().predict(self.windows(X))


PLAIN = {"model": "tangent", "adapter": "native", "reference": "recorded", "band": None, **ARRAY}
ON_TABLES = [
    TableAdapter(**ARRAY),
    TableEmbedder(**PLAIN),
    TableClassifier(**PLAIN),
    TableRegressor(**PLAIN),
]
NOT_APPLICABLE = {
    "check_n_features_in": "it counts a table's columns, and n_features_in_ counts channels",
    "check_n_features_in_after_fitting": "the same",
    "check_class_weight_classifiers": "class_weight is none or balanced, as for train",
}


@pytest.mark.parametrize(
    ("estimator", "check"),
    [
        pytest.param(estimator, check, id=f"{type(estimator).__name__}-{name}")
        for each in ON_TABLES
        for estimator, check in estimator_checks.estimator_checks_generator(each)
        if (name := check.func.__name__) not in NOT_APPLICABLE
    ],
)
def test_scikit_learns_checks_on_windows(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [ChannelAdapter, Embedder, Classifier, Regressor])
@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_mixin_order",
        "check_valid_tag_types",
        "check_estimators_unfitted",
    ],
)
def test_scikit_learns_checks_without_data(kind, check):
    getattr(estimator_checks, check)(kind.__name__, kind())


@pytest.mark.parametrize("as_epochs", [True, False])
def test_moabb_evaluates_them(tmp_path, monkeypatch, as_epochs):
    for name in ("MNE_DATA", "MOABB_RESULTS", "_MNE_FAKE_HOME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    from moabb.datasets.fake import FakeDataset
    from moabb.evaluations import CrossSessionEvaluation
    from moabb.paradigms import LeftRightImagery
    from sklearn.linear_model import LogisticRegression

    channels = ("C3", "Cz", "C4", "Fz")
    dataset = FakeDataset(
        ["left_hand", "right_hand"], n_subjects=1, n_runs=1, channels=channels, seed=0
    )
    described = {} if as_epochs else {"channels": channels, "sfreq": 128, "unit": "uV"}
    embedder = Embedder("neurogpt-encoder", weights="random", pool="mean", **described)
    pipelines = {
        "classifier": make_pipeline(Classifier("tangent", "kriging", **described)),
        "embedder": make_pipeline(embedder, LogisticRegression()),
    }
    evaluation = CrossSessionEvaluation(
        paradigm=LeftRightImagery(),
        datasets=[dataset],
        return_epochs=as_epochs,
        hdf5_path=str(tmp_path),
    )
    results = evaluation.process(pipelines)
    assert sorted(results["pipeline"]) == ["classifier"] * 2 + ["embedder"] * 2
    assert results["score"].between(0.2, 0.8).all()  # its signals are noise
