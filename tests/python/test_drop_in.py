"""The less usual parameters of scikit-learn's estimators do what they do there."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.callback import ScoringMonitor
from sklearn.covariance import OAS, MinCovDet
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.naive_bayes import BernoulliNB, ComplementNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import batchbayes as bb


def ours_like(peer):
    return getattr(bb, type(peer).__name__)(**peer.get_params(deep=False))


def objective(model, x, y):
    share, weights = model.l1_ratio, model.coef_
    penalty = share * np.abs(weights).sum() + (1 - share) / 2 * (weights**2).sum()
    return model.C * log_loss(y, model.predict_proba(x), normalize=False) + penalty


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("l1_ratio", [0, 0.4, 1])
@pytest.mark.parametrize("classes", [2, 3])
def test_every_penalty(blobs, classes, l1_ratio, fit_intercept, layout):
    x, y = blobs(classes=classes)
    x = np.c_[x, np.random.default_rng(0).normal(size=(300, 4)), np.zeros(300)]
    weights = 1.0 + np.arange(300) % 2
    peer = LogisticRegression(
        C=0.03, l1_ratio=l1_ratio, fit_intercept=fit_intercept, solver="saga", random_state=0
    )
    ours = ours_like(peer).fit(layout(x), y, weights)
    peer.set_params(tol=1e-11, max_iter=100_000).fit(x, y, weights)
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=1e-6)
    np.testing.assert_allclose(ours.predict_proba(x), peer.predict_proba(x), atol=1e-6)
    np.testing.assert_array_equal(ours.coef_ == 0, peer.coef_ == 0)
    assert fit_intercept or not np.signbit(ours.intercept_).any()


@pytest.mark.parametrize("scaling", [1, 0.1])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_liblinear_penalises_the_intercept(blobs, l1_ratio, scaling):
    x, y = blobs(classes=2)
    peer = LogisticRegression(
        C=0.5, l1_ratio=l1_ratio, solver="liblinear", intercept_scaling=scaling, random_state=0
    )
    ours = ours_like(peer).fit(x + 2, y)
    peer.set_params(tol=1e-10, max_iter=10_000).fit(x + 2, y)
    np.testing.assert_allclose(ours.coef_, peer.coef_, atol=1e-6)
    np.testing.assert_allclose(ours.intercept_, peer.intercept_, atol=1e-6)


@pytest.mark.parametrize("options", [{"fit_intercept": False}, {"solver": "liblinear"}])
def test_sparse_rows_are_centred_where_the_origin_matters(blobs, options):
    x, y = blobs(classes=2)
    x = np.maximum(x, 0)
    ours = bb.LogisticRegression(standardise=True, **options).fit(scipy.sparse.csr_array(x), y)
    peer = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10, **options)).fit(x, y)
    np.testing.assert_allclose(ours.predict_proba(x), peer.predict_proba(x), atol=1e-6)


@pytest.mark.parametrize("layout", [scipy.sparse.csr_array, scipy.sparse.csr_array.toarray])
def test_a_lasso_too_large_for_a_hessian(layout):
    random = np.random.default_rng(0)
    x = scipy.sparse.random_array((600, 4000), density=0.02, format="csr", rng=random)
    y = (x[:, :300] @ random.normal(size=300) > 0).astype(int)
    peer = LogisticRegression(C=3, l1_ratio=1, solver="liblinear", fit_intercept=False)
    ours = ours_like(peer).fit(layout(x), y)
    peer.set_params(tol=1e-8, max_iter=10_000, random_state=0).fit(x, y)
    assert objective(ours, x, y) == pytest.approx(objective(peer, x, y), rel=1e-7)
    assert 20 < np.count_nonzero(ours.coef_) == np.count_nonzero(peer.coef_)


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_warm_start_goes_on_from_the_last_fit(blobs, classes, l1_ratio):
    x, y = blobs(classes=classes)
    cold = bb.LogisticRegression(l1_ratio=l1_ratio, C=0.1).fit(x, y)
    warm = bb.LogisticRegression(l1_ratio=l1_ratio, C=0.11, warm_start=True).fit(x, y)
    warm.set_params(C=0.1).fit(x, y)
    np.testing.assert_allclose(warm.coef_, cold.coef_, atol=1e-8)
    assert warm.n_iter_ < cold.n_iter_
    with pytest.raises(ValueError, match="start afresh"):
        warm.fit(x[:, :4], y)


@pytest.mark.parametrize("classes", [2, 3])
def test_scores_files_and_pickles_follow_changed_coefficients(blobs, tmp_path, classes):
    x, y = blobs(classes=classes)
    ours, peer = bb.LogisticRegression().fit(x, y), LogisticRegression().fit(x, y)
    values = np.random.default_rng(0).normal(size=peer.coef_.shape)
    for model in (ours, peer):
        model.coef_, model.intercept_ = values.copy(), np.ones(len(values))
        held = model.coef_
        held[0, 1] = 0
        model.predict(x)
        held *= 0.5
        model.intercept_[-1] = -2
    copies = [pickle.loads(pickle.dumps(ours))]
    ours.save(tmp_path / "m")
    for model in (*copies, bb.load(tmp_path / "m"), ours.sparsify()):
        np.testing.assert_allclose(model.predict_proba(x), peer.predict_proba(x), atol=1e-12)
    np.testing.assert_array_equal(ours.coef_.toarray(), peer.coef_)
    np.testing.assert_allclose(ours.densify().decision_function(x), peer.decision_function(x))


class StopAfter:
    def __init__(self, iterations):
        self.iterations, self.seen, self.is_torn_down = iterations, [], False

    def setup(self, estimator, context):
        pass

    def teardown(self, estimator, context):
        self.is_torn_down = True

    def on_fit_task_begin(self, estimator, context):
        pass

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        self.seen += [fitted_estimator] * (context.task_name == "iteration")
        return len(self.seen) == self.iterations


@pytest.mark.parametrize(
    "parameters", [{}, {"l1_ratio": 1}, {"standardise": True}, {"cross_calibrate": True}]
)
def test_a_callback_sees_each_iteration_and_may_stop_the_fit(blobs, parameters):
    x, y = blobs()
    x = scipy.sparse.csr_array(np.c_[np.zeros(300), x]) if len(parameters) == 0 else x
    callback = StopAfter(2)
    model = bb.LogisticRegression(**parameters).set_callbacks(callback).fit(x, y)
    first, second = (log_loss(y, one.predict_proba(x)) for one in callback.seen)
    assert first > second > log_loss(y, bb.LogisticRegression().fit(x, y).predict_proba(x))
    np.testing.assert_array_equal(callback.seen[1].coef_, model.coef_)
    assert model.n_iter_ == 2
    assert callback.is_torn_down


def test_scikit_learns_own_monitor_logs_each_iteration(blobs):
    x, y = blobs(40, 200)
    monitor = ScoringMonitor(scoring="neg_log_loss")
    model = bb.LogisticRegression().set_callbacks(monitor).fit(x, y)
    scores = monitor.get_logs().data_as_pandas.query("task_name == 'iteration'").neg_log_loss
    assert len(scores) == model.n_iter_[0]
    assert scores.iloc[-1] == pytest.approx(-log_loss(y, model.predict_proba(x)))
    np.testing.assert_allclose(model.coef_, bb.LogisticRegression().fit(x, y).coef_, atol=1e-4)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("shape", [(12, 30), (40, 300), (64, 62 + 1)])
def test_lda_of_too_few_rows_takes_the_pseudo_inverse(blobs, tmp_path, shape, classes):
    x, y = blobs(*shape, classes)
    x *= np.geomspace(0.01, 100, shape[1])
    fresh = x[::-1] * 1.3 + x.std(0) * np.random.default_rng(0).normal(size=shape)
    with pytest.warns(bb.DataWarning, match=r"vary in only \d+ of .*shrinkage=0\.1"):
        ours = bb.LinearDiscriminantAnalysis().fit(x, y)
    peer = LinearDiscriminantAnalysis(store_covariance=True).fit(x, y)
    ours.save(tmp_path / "m")
    for model in (ours, bb.load(tmp_path / "m")):
        np.testing.assert_allclose(model.predict_proba(fresh), peer.predict_proba(fresh), atol=1e-7)
    np.testing.assert_allclose(abs(ours.transform(fresh)), abs(peer.transform(fresh)), rtol=1e-6)
    np.testing.assert_allclose(ours.means_, peer.means_)
    np.testing.assert_allclose(ours.covariance_, peer.covariance_, atol=1e-9)


def test_ldas_tol_leaves_out_the_narrow_directions(blobs):
    x, y = blobs()
    x[:, 5] = x[:, 4] + 0.05 * x[:, 5]
    with pytest.warns(bb.DataWarning, match="only 5 of 6"):
        ours = bb.LinearDiscriminantAnalysis(tol=0.1).fit(x, y)
    peer = LinearDiscriminantAnalysis(tol=0.1).fit(x, y)
    np.testing.assert_allclose(ours.predict_proba(x), peer.predict_proba(x), atol=1e-9)


@pytest.mark.parametrize("estimator", [OAS(), MinCovDet(random_state=0)], ids=["OAS", "MinCovDet"])
@pytest.mark.parametrize("kind", [LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis])
def test_a_covariance_estimator(blobs, tmp_path, kind, estimator):
    x, y = blobs()
    peer = kind(solver="eigen", covariance_estimator=estimator)
    clone(ours_like(peer)).fit(x, y).save(tmp_path / "m")
    with pytest.raises(ValueError, match="keeps only the name"):
        bb.load(tmp_path / "m").fit(x, y)
    found = bb.load(tmp_path / "m").predict_proba(x)
    np.testing.assert_allclose(found, peer.fit(x, y).predict_proba(x), atol=1e-9)


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    "peer",
    [
        ComplementNB(),
        ComplementNB(alpha=0.2, norm=True),
        ComplementNB(alpha=np.arange(1, 7) / 2, class_prior=[0.2, 0.3, 0.5]),
        MultinomialNB(alpha=np.arange(1, 7) * 9),
        BernoulliNB(alpha=np.arange(1, 4) * 9),
    ],
    ids=repr,
)
def test_complements_and_an_alpha_for_each_feature(data_for, tmp_path, peer, layout):
    x, y = data_for(bb.MultinomialNB(), features=np.size(peer.alpha) if np.ndim(peer.alpha) else 6)
    weights = 1.0 + np.arange(300) % 4
    ours = ours_like(peer).fit(layout(x), y, weights)
    if isinstance(peer, BernoulliNB):
        # scikit-learn adds its vector along the wrong axis, so the formula stands in.
        ones = np.array([weights[y == k] @ (x[y == k] > 0) for k in range(3)])
        expected = (ones + peer.alpha) / (np.bincount(y, weights)[:, None] + 2 * peer.alpha)
        np.testing.assert_allclose(np.exp(ours.feature_log_prob_), expected)
        return
    peer = clone(peer).fit(x, y, weights)
    ours.save(tmp_path / "m")
    for model in (ours, bb.load(tmp_path / "m"), bb.from_sklearn(peer)):
        assert type(model).__name__ == type(peer).__name__
        np.testing.assert_allclose(model.predict_proba(layout(x)), peer.predict_proba(x))
        np.testing.assert_allclose(model.feature_log_prob_, peer.feature_log_prob_)
    np.testing.assert_allclose(ours.predict_joint_log_proba(x), peer.predict_joint_log_proba(x))


def test_an_alpha_that_is_not_forced_has_a_floor():
    with pytest.warns(bb.DataWarning, match="raised to 1e-10"):
        model = bb.MultinomialNB(alpha=0, force_alpha=False).fit([[1, 0], [0, 1]], [0, 1])
    assert model.feature_log_prob_[0, 1] == pytest.approx(np.log(1e-10))
