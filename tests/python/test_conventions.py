"""scikit-learn's own checks, and its tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from estimators import ALL, GENERATIVE, each
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import batchbayes as bb

TOO_FEW_ROWS = "it has more features than distinct rows, which is refused without shrinkage"
GIVEN_AWAY = "a feature is constant within each class, which is refused without shrinkage"
FRACTIONS = "its categories are fractions, which are refused instead of being cut to integers"
EQUIVALENCE = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
UNREGULARISED = {
    **dict.fromkeys(EQUIVALENCE, TOO_FEW_ROWS),
    "check_sample_weights_shape": GIVEN_AWAY,
    "check_sample_weights_not_overwritten": GIVEN_AWAY,
}
EXPECTED_FAILURES = {
    "QuadraticDiscriminantAnalysis()": UNREGULARISED,
    "CategoricalNB()": dict.fromkeys(
        [
            *EQUIVALENCE,
            "check_classifiers_one_label_sample_weights",
            "check_positive_only_tag_during_fit",
        ],
        FRACTIONS,
    ),
}
WORDS = {
    TOO_FEW_ROWS: "is singular",
    GIVEN_AWAY: "constant within",
    FRACTIONS: "not a whole number",
}


@pytest.mark.filterwarnings("ignore")
@each(
    [
        bb.LinearDiscriminantAnalysis(),
        bb.LinearDiscriminantAnalysis(shrinkage=0.1),
        bb.QuadraticDiscriminantAnalysis(),
        bb.QuadraticDiscriminantAnalysis(reg_param=0.1),
        bb.RegularizedDiscriminantAnalysis(),
        *ALL[4:],
    ]
)
def test_check_estimator(estimator):
    results = check_estimator(estimator, on_fail=None)
    failed = {one["check_name"]: one["exception"] for one in results if one["status"] == "failed"}
    assert len(results) > 50
    expected = EXPECTED_FAILURES.get(repr(estimator), {})
    assert failed.keys() == expected.keys(), failed
    for name, error in failed.items():
        assert WORDS[expected[name]] in str(error.__cause__ or error)
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_in_a_pipeline_and_a_search_over_processes(blobs):
    x, y = blobs()
    table, names = pd.DataFrame(x, columns=list("abcdef")), np.array(["u", "v", "w"])[y]
    steps = make_pipeline(
        StandardScaler(), bb.LinearDiscriminantAnalysis(), bb.RegularizedDiscriminantAnalysis()
    )
    grid = {"regularizeddiscriminantanalysis__pooling": [0, 1]}
    search = GridSearchCV(
        steps.set_output(transform="pandas"), grid, n_jobs=2, error_score="raise"
    ).fit(table, names)
    assert search.best_score_ > 0.6
    assert list(search.best_estimator_[-1].feature_names_in_) == [
        f"lineardiscriminantanalysis{i}" for i in (0, 1)
    ]


@each(GENERATIVE)
def test_partial_fit_equals_fit_though_classes_come_late(estimator, data_for):
    x, y = data_for(estimator)
    order = np.argsort(-y, kind="stable")
    x, y, weights = x[order], np.array(["a", "b", "c"])[y[order]], np.arange(300) % 3 + 0.5
    grown = clone(estimator)
    for part in np.split(np.arange(300), [1, 50, 210]):
        buffer = x[part].copy()
        grown = pickle.loads(pickle.dumps(grown)).partial_fit(
            buffer, y[part], sample_weight=weights[part]
        )
        buffer[:] = 0
    whole = clone(estimator).fit(x, y, weights)
    assert list(grown.classes_) == ["a", "b", "c"]
    np.testing.assert_allclose(
        grown.predict_log_proba(x), whole.predict_log_proba(x), rtol=1e-9, atol=1e-12
    )


def test_partial_fit_goes_on_from_fit_or_says_why_not(blobs):
    x, y = blobs()
    grown = (
        bb.QuadraticDiscriminantAnalysis()
        .fit(x[:99], y[:99])
        .partial_fit(x[99:], y[99:], classes=[0, 1, 2, 7])
    )
    with pytest.warns(bb.DataWarning, match="class '7'"):
        np.testing.assert_allclose(grown.means_[:3], [x[y == k].mean(0) for k in range(3)])
    with pytest.raises(ValueError, match="one type"):
        grown.partial_fit(x, y.astype(str))
    with pytest.raises(ValueError, match="all batches to partial_fit"):
        bb.LinearDiscriminantAnalysis(shrinkage="auto").fit(x, y).partial_fit(x, y)


@pytest.mark.parametrize(
    ("kind", "parameter", "value"),
    [
        (bb.LinearDiscriminantAnalysis, "tol", -1),
        (bb.LinearDiscriminantAnalysis, "shrinkage", 2),
        (bb.LinearDiscriminantAnalysis, "n_components", 3),
        (bb.QuadraticDiscriminantAnalysis, "covariance_estimator", StandardScaler()),
        (bb.QuadraticDiscriminantAnalysis, "priors", [0.5, 0.5]),
        (bb.RegularizedDiscriminantAnalysis, "pooling", "much"),
        (bb.BernoulliNB, "alpha", np.ones(5)),
        (bb.BernoulliNB, "binarize", None),
        (bb.GaussianNB, "backend", "tpu"),
        (bb.GaussianNB, "backend", "cuda-fast"),
        (bb.GaussianNB, "n_jobs", 0),
        (bb.MixedNB, "families", {"height": "gaussian"}),
        (bb.LogisticRegression, "l1_ratio", 2),
        (bb.LogisticRegression, "penalty", "l0"),
        (bb.LogisticRegression, "solver", "liblinear"),
        (bb.LogisticRegression, "class_weight", {"one": 2}),
    ],
)
def test_a_parameter_that_cannot_hold_is_an_error(blobs, kind, parameter, value):
    with pytest.raises(ValueError, match=parameter):
        kind(**{parameter: value}).fit(*blobs())


def test_messages_use_pythons_names(blobs):
    with pytest.raises(bb.FitError, match=r"shrinkage=0\.1, or use LinearDiscriminantAnalysis"):
        bb.QuadraticDiscriminantAnalysis().fit(*blobs(15))


def test_showing_a_model_in_a_notebook_derives_nothing(blobs):
    x, y = blobs()
    model = bb.QuadraticDiscriminantAnalysis().partial_fit(x[:2], y[:2])
    assert "QuadraticDiscriminantAnalysis" in model._repr_html_()
    assert "covariance_" in dir(model)


def test_a_warning_points_at_the_caller(blobs):
    x, y = blobs()
    with pytest.warns(bb.DataWarning, match="'x7' is constant") as caught:
        bb.LinearDiscriminantAnalysis().fit(np.c_[x, 0 * y], y)
    assert caught[0].filename == __file__


def test_components_may_wait_for_their_classes(blobs):
    x, y = blobs()
    model = bb.LinearDiscriminantAnalysis(n_components=2).partial_fit(x[y == 0], y[y == 0])
    assert model.partial_fit(x[y > 0], y[y > 0]).transform(x).shape == (300, 2)
