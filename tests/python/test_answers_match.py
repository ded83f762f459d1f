"""Changing the import gives the same answers."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

import batchbayes as bb

PEERS = [
    LinearDiscriminantAnalysis(store_covariance=True),
    LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.2),
    LinearDiscriminantAnalysis(solver="eigen", shrinkage="auto"),
    QuadraticDiscriminantAnalysis(store_covariance=True),
    QuadraticDiscriminantAnalysis(reg_param=0.3, priors=[0.2, 0.3, 0.5]),
    QuadraticDiscriminantAnalysis(solver="eigen", shrinkage="auto"),
    GaussianNB(var_smoothing=1e-3, priors=[0.2, 0.3, 0.5]),
    GaussianNB(),
    BernoulliNB(alpha=0.5, binarize=0.3),
    CategoricalNB(min_categories=[9, 1, 1, 1, 1, 1], fit_prior=False),
    MultinomialNB(class_prior=[0.2, 0.3, 0.5]),
    LogisticRegression(C=0.3, class_weight="balanced", solver="newton-cholesky", tol=1e-10),
    LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10),
]
# The second sort differently as text and as numbers.
LABELS = {"integers": [3, 5, 40], "text": ["10", "2", "9"]}


def counterpart(peer):
    return getattr(bb, type(peer).__name__)(**peer.get_params())


def expect_same(ours, peer, x, attributes=True):
    close = (
        {"rtol": 1e-7, "atol": 1e-7}
        if isinstance(peer, LogisticRegression)
        else {"rtol": 1e-9, "atol": 1e-9}
    )
    np.testing.assert_array_equal(ours.predict(x), peer.predict(x))
    # With these solvers, scikit-learn's scores have a term more that all classes share.
    uncentred = isinstance(peer, LinearDiscriminantAnalysis) and peer.solver != "svd"
    methods = [
        "predict_proba",
        "predict_log_proba",
        "predict_joint_log_proba",
        *["decision_function"] * (not uncentred),
    ]
    for method in filter(lambda name: hasattr(peer, name), methods):
        np.testing.assert_allclose(
            getattr(ours, method)(x), getattr(peer, method)(x), **close, err_msg=method
        )
    for name, expected in vars(peer).items():
        if not attributes or not name.endswith("_") or name == "n_iter_":
            continue
        found = getattr(ours, name)
        if name == "classes_":
            np.testing.assert_array_equal(found, expected, strict=True)
        elif name in ("category_count_", "feature_log_prob_"):
            np.testing.assert_allclose(np.hstack(found), np.hstack(expected), **close)
        elif name in ("scalings_", "rotations_") and not uncentred:
            np.testing.assert_allclose(np.abs(found), np.abs(expected), atol=1e-8, err_msg=name)
        elif not uncentred or name in ("priors_", "means_", "covariance_"):
            np.testing.assert_allclose(found, expected, **close, err_msg=name)


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("peer", PEERS, ids=repr)
def test_fitted_here_or_imported(peer, labels, data_for):
    x, y = data_for(peer, rows=301)
    y = np.array(LABELS[labels])[y]
    peer = clone(peer).fit(x, y)
    expect_same(counterpart(peer).fit(x, y), peer, x)
    imported = bb.from_sklearn(peer)
    assert type(imported).__name__ == type(peer).__name__
    expect_same(imported, peer, x, attributes=False)


@pytest.mark.parametrize("labels", [[False, True], ["10", "9"], [1.0, 2.0]], ids=str)
@pytest.mark.parametrize("peer", [PEERS[0], PEERS[3], PEERS[-2]], ids=repr)
def test_two_classes(peer, labels, blobs):
    x, y = blobs(classes=2)
    y = np.array(labels)[y]
    peer = clone(peer).fit(x, y)
    expect_same(counterpart(peer).fit(x, y), peer, x)
    expect_same(bb.from_sklearn(peer), peer, x, attributes=False)


@pytest.mark.parametrize("peer", [BernoulliNB(), MultinomialNB(), PEERS[-2]], ids=repr)
def test_sparse_rows_with_weights(peer, blobs):
    x, y = blobs()
    x = scipy.sparse.coo_array(np.clip(np.round(x), 0, None))
    weights = np.arange(300) % 4.0
    expect_same(counterpart(peer).fit(x, y, weights), clone(peer).fit(x, y, weights), x.tocsr())


def test_the_projection_is_scikit_learns_up_to_sign(blobs):
    x, y = blobs(classes=4)
    peer = LinearDiscriminantAnalysis(n_components=2).fit(x, y)
    np.testing.assert_allclose(
        abs(counterpart(peer).fit_transform(x, y)), abs(peer.transform(x)), atol=1e-9
    )
    np.testing.assert_allclose(bb.from_sklearn(peer).transform(x), peer.transform(x), atol=1e-9)


def test_default_qda_fits_what_scikit_learn_refuses():
    x, y = load_breast_cancer(return_X_y=True)
    with pytest.raises(np.linalg.LinAlgError):
        QuadraticDiscriminantAnalysis().fit(x, y)
    expected = QuadraticDiscriminantAnalysis(tol=0).fit(x / x.std(0), y).predict_proba(x / x.std(0))
    np.testing.assert_allclose(
        bb.QuadraticDiscriminantAnalysis().fit(x, y).predict_proba(x), expected, atol=1e-9
    )


def test_mixed_columns_multiply_their_families(blobs):
    x, y = blobs()
    codes = np.digitize(x[:, 2], [-1, 0, 1])
    table = pd.DataFrame(
        {
            "size": x[:, 0],
            "flag": x[:, 1] > 0,
            "colour": np.array(list("rgby"))[codes],
            "code": 10 * codes,
        }
    )
    table = table.astype({"flag": "boolean"})
    parts = [
        (GaussianNB(var_smoothing=0), x[:, :1]),
        (BernoulliNB(), x[:, 1:2]),
        (CategoricalNB(), np.c_[codes, codes]),
    ]
    joint = sum(
        peer.fit(part, y).predict_joint_log_proba(part) for peer, part in parts
    ) + 2 * np.log(3)
    for rows, key in (
        (table, "code"),
        (table.astype({"colour": "category"}), 3),
        (table.to_numpy(), 3),
    ):
        model = bb.MixedNB(families={key: "categorical"}).fit(rows, y)
        assert model.families_ == ["gaussian", "bernoulli", "categorical", "categorical"]
        np.testing.assert_allclose(model.predict_joint_log_proba(rows), joint, rtol=1e-9)
    drawn, _ = model.sample(200, random_state=1)
    assert (set(drawn[:, 2]), set(drawn[:, 3])) == (set("rgby"), {0, 10, 20, 30})
    with pytest.warns(bb.DataWarning, match="'mauve'"):
        unseen = model.predict_proba([[0.5, True, "mauve", 10]])
    np.testing.assert_array_equal(unseen, model.predict_proba([[0.5, True, None, 10]]))


def test_the_methods_that_scikit_learn_lacks(blobs):
    x, y = blobs()
    names = np.array(["10", "2", "9"])
    model = bb.QuadraticDiscriminantAnalysis().fit(x, names[y])
    gaussians = [
        multivariate_normal(x[y == k].mean(0), np.cov(x[y == k].T, bias=True)) for k in range(3)
    ]
    joint = np.column_stack([one.logpdf(x) for one in gaussians]) - np.log(3)
    proba = np.exp(joint - logsumexp(joint, axis=1, keepdims=True))
    np.testing.assert_allclose(model.score_samples(x), logsumexp(joint, axis=1), rtol=1e-9)
    squares = [2 * (one.logpdf(one.mean) - one.logpdf(x)) for one in gaussians]
    np.testing.assert_allclose(model.mahalanobis(x) ** 2, np.min(squares, axis=0), rtol=1e-9)
    classes, top = model.predict_top_k(x, 2)
    np.testing.assert_array_equal(classes, names[np.argsort(-proba)[:, :2]])
    np.testing.assert_allclose(top, -np.sort(-proba)[:, :2], atol=1e-9)

    loss = np.array([[0, 9, 1], [1, 0, 1], [4, 2, 0]])
    for table in (loss, pd.DataFrame(loss, names, names).iloc[::-1]):
        np.testing.assert_array_equal(model.predict(x, loss=table), names[(proba @ loss).argmin(1)])
    drawn, labels = model.sample(20_000, random_state=0, label="9")
    assert set(labels) == {"9"}
    np.testing.assert_allclose(drawn.mean(0), gaussians[2].mean, atol=0.08)


def test_separation_is_a_convergence_warning():
    with pytest.warns(ConvergenceWarning, match="separable.*C=1"):
        bb.LogisticRegression(C=np.inf).fit([[0.0], [1], [2], [3]], [0, 0, 1, 1])
