"""An estimator is one consistent thing."""

import datetime
import os
import pickle
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import naive_bayes

import batchbayes as bb

Y = np.arange(120) % 3
X = np.random.default_rng(0).poisson(2 + Y[:, None], (120, 4)).astype(float)

ESTIMATORS = [
    bb.LinearDiscriminantAnalysis(solver="eigen", shrinkage="auto", n_components=1, n_jobs=1),
    bb.QuadraticDiscriminantAnalysis(reg_param=0.1, priors=(0.5, 0.25, 0.25), precision="f64"),
    bb.RegularizedDiscriminantAnalysis(pooling=0, shrinkage=None, marginalise=True),
    bb.GaussianNB(var_smoothing=1e-3, backend="reference"),
    bb.BernoulliNB(binarize=2.0, fit_prior=False, force_alpha=False),
    bb.MultinomialNB(alpha=0.5, class_prior=[1, 1, 2]),
    bb.CategoricalNB(min_categories=20),
    bb.MixedNB(families={0: "categorical"}),
    bb.LogisticRegression(C=0.7, class_weight={1: 2}, tol=1e-5, solver="newton-cg", random_state=3),
]


def arrays_in(value):
    return (
        [value]
        if isinstance(value, np.ndarray)
        else [one for one in value if isinstance(one, np.ndarray)]
        if isinstance(value, list)
        else []
    )


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda one: type(one).__name__)
def test_a_file_or_a_pickle_gives_it_back_and_its_attributes_cannot_drift(
    estimator, tmp_path, monkeypatch
):
    estimator.fit(X, Y).save(tmp_path / "m")
    monkeypatch.setattr(tempfile, "tempdir", "/no/such/folder")
    for model in (estimator, bb.load(tmp_path / "m"), pickle.loads(pickle.dumps(estimator))):
        assert (type(model), model.get_params()) == (type(estimator), estimator.get_params())
        np.testing.assert_array_equal(model.predict_proba(X), estimator.predict_proba(X))
        names = [name for name in dir(model) if name.endswith("_") and not name.startswith("_")]
        if isinstance(model, bb.LogisticRegression):  # Its scores follow a change to these.
            names = set(names) - {"coef_", "intercept_"}
        arrays = [one for name in names for one in arrays_in(getattr(model, name, None))]
        assert len(arrays) > 2
        assert not any(one.flags.writeable for one in arrays)


def test_an_imported_model_shares_nothing_with_its_source():
    peer = naive_bayes.MultinomialNB().fit(X, Y)
    model = bb.from_sklearn(peer)
    peer.partial_fit(X, Y)
    assert list(model.class_count_) == [40, 40, 40]


@pytest.mark.parametrize(
    "classes",
    [
        np.array(["1", "2", "10"]),
        np.array(["True", "False", "true"], object),
        np.array(["1", "1.0", "01"], object),
        np.array([1.0, 2.0, 1e17]),
        np.array([1, 2, 3], np.float32),
        np.array([3, 2, 1], np.uint8),
        np.array([2**63, 2**63 + 1, 0], np.uint64),
        np.array([True, False, True]),
        np.array(["2024-01-01", "2024-01-02", "1999-12-31"], "datetime64[ns]"),
        np.array([datetime.date(2024, 1, day) for day in (3, 1, 2)]),
    ],
    ids=str,
)
def test_classes_keep_their_type_through_a_file(classes, tmp_path):
    model = bb.GaussianNB().fit(X, classes[Y])
    model.save(tmp_path / "m")
    loaded = bb.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.classes_, np.unique(classes), strict=True)
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X), strict=True)
    np.testing.assert_array_equal(loaded.theta_, model.theta_)
    if isinstance(classes[0], str):
        table = pd.DataFrame(X, columns=["x1", "x2", "x3", "x4"])
        assert pa.table(bb.predict(tmp_path / "m", table))[0].to_pylist() == list(model.predict(X))


def test_a_refit_says_which_options_it_lacks():
    table = pd.DataFrame(X, columns=list("abcd"))
    model = bb.fit(table.assign(y=Y), model="lda", label="y", ridge=0.1, missing="-99")
    with pytest.warns(bb.DataWarning, match="fitted with missing, which"):
        model.fit(table, Y)


def test_text_lists_and_categories_of_polars_and_arrow():
    table = pl.DataFrame({"postcode": ["01234", "99501"] * 4, "region": ["north", "south"] * 4})
    coded = table.cast({"postcode": pl.Categorical, "region": pl.Enum(["north", "south"])})
    for labels in (pa.array(["a", "b"] * 4), pl.Series(["a", "b"] * 4, dtype=pl.Categorical)):
        model = bb.MixedNB().fit(coded, labels)
        assert model.predict_proba(table.to_arrow())[0, 0] == pytest.approx(25 / 26)
    for embeddings in (pl.DataFrame({"v": X.tolist()}), pd.DataFrame({"v": list(X)})):
        found = bb.GaussianNB().fit(embeddings, Y).theta_
        np.testing.assert_allclose(found, [X[k::3].mean(axis=0) for k in range(3)])


@pytest.mark.parametrize(
    "model", [bb.GaussianNB(), bb.LinearDiscriminantAnalysis(shrinkage="auto")]
)
def test_partial_fit_from_threads_loses_no_rows(model):
    x, y = np.tile(X, (200, 1)) + np.linspace(0, 1, 24_000)[:, None], np.tile(Y, 200)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(model.partial_fit, np.split(x, 200), np.split(y, 200)))
    found = model.predict_log_proba(X)
    np.testing.assert_allclose(found, model.fit(x, y).predict_log_proba(X), 1e-9, 1e-12)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="one core needs no limit")
@pytest.mark.parametrize("limit", ["environment", "threadpoolctl", "joblib", "none"])
def test_limits_on_threads_are_kept(limit):
    script = f"""
import contextlib, os, joblib, numpy as np, threadpoolctl

def new_threads():
    import batchbayes as bb
    x, y = np.random.default_rng(0).normal(size=(20_000, 64)), np.arange(20_000) % 10
    kinds = "QuadraticDiscriminantAnalysis", "LinearDiscriminantAnalysis", "LogisticRegression"
    before = len(os.listdir("/proc/self/task"))
    with threadpoolctl.threadpool_limits(1 if {limit == "threadpoolctl"} else None):
        for kind in kinds:
            model = getattr(bb, kind)(backend="cpu").fit(x, y)
            model.predict_proba(x.astype("float32")), model.decision_function(x)
    return len(os.listdir("/proc/self/task")) - before

workers = os.cpu_count() if {limit == "joblib"} else 1
print(joblib.Parallel(workers)([joblib.delayed(new_threads)()])[0])
"""
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    environment |= {"OMP_NUM_THREADS": "1"} if limit == "environment" else {}
    threads = int(subprocess.check_output([sys.executable, "-c", script], env=environment))
    assert (threads > 0) == (limit == "none")
