"""Whatever the program can fit, an estimator can."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.covariance import empirical_covariance, shrunk_covariance
from sklearn.neighbors import NearestCentroid

import batchbayes as bb

LDA, QDA = bb.LinearDiscriminantAnalysis, bb.QuadraticDiscriminantAnalysis


def distances_by_scipy(x, means, covariances):
    return np.column_stack(
        [
            cdist(x, [mean], "mahalanobis", VI=np.linalg.inv(covariance))
            for mean, covariance in zip(means, covariances, strict=True)
        ]
    )


@pytest.mark.parametrize(
    ("kind", "model", "options"),
    [
        (LDA, "lda", {"unit_length": True, "shrinkage": 0.2, "shrinkage_target": "diagonal"}),
        (LDA, "lda", {"rank": 2, "ridge": 0.1, "divisor": "unbiased"}),
        (LDA, "lda", {"components": 1, "prior_smoothing": 50}),
        (QDA, "qda", {"unit_length": True, "rank": 3, "pooling": 0.4, "priors": "uniform"}),
        (QDA, "qda", {"correlation": True, "distance_only": True, "shrinkage": "oas"}),
        (bb.GaussianNB, "gaussian-nb", {"pooling": 1, "centroid_shrinkage": 2}),
        (bb.GaussianNB, "gaussian-nb", {"shrinkage": 0.3, "ridge": 0.1, "unit_length": True}),
    ],
)
def test_an_estimator_has_the_programs_options(blobs, kind, model, options):
    x, y = blobs(301)
    table = pd.DataFrame(x, columns=list("abcdef"))
    job = bb.fit(table.assign(y=y), model=model, label="y", **options)
    expected = job.predict_proba(table)
    assert abs(expected - kind().fit(table, y).predict_proba(table)).max() > 0.01
    np.testing.assert_allclose(kind(**options).fit(table, y).predict_proba(table), expected)
    np.testing.assert_allclose(job.fit(table, y).predict_proba(table), expected)


def test_shrunken_centroids_are_scikit_learns(blobs):
    x, y = blobs()
    ours = bb.GaussianNB(pooling=1, centroid_shrinkage=2, divisor="unbiased").fit(x, y)
    peer = NearestCentroid(shrink_threshold=2).fit(x, y)
    np.testing.assert_allclose(ours.theta_, peer.centroids_)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-4)])
@pytest.mark.parametrize("shape", [(300, 6), (90, 70)])
@pytest.mark.parametrize("kind", [LDA, QDA, bb.GaussianNB])
def test_the_distance_to_every_class(blobs, kind, shape, dtype, tolerance):
    x, y = blobs(*shape)
    model = kind(shrinkage=0.3, priors=[0.1, 0.9, 0]).fit(x, np.array([10, 9, 100], str)[y])
    if kind is bb.GaussianNB:
        means, covariances = model.theta_, map(np.diag, model.var_)
    else:
        means, covariances = model.means_, np.broadcast_to(model.covariance_, (3, *2 * shape[1:]))
    found = model.distances(x.astype(dtype))
    assert found.dtype == dtype
    np.testing.assert_allclose(found, distances_by_scipy(x, means, covariances), rtol=tolerance)


def test_distances_are_over_the_features_that_a_row_has(blobs):
    x, y = blobs()
    gaps = np.where(np.arange(6) == 2, np.nan, x)
    rest = np.delete(x, 2, 1)
    for kind, options in [(QDA, {"marginalise": True}), (bb.GaussianNB, {})]:
        found = kind(**options).fit(x, y).distances(gaps)
        np.testing.assert_allclose(found, kind().fit(rest, y).distances(rest))


@pytest.mark.parametrize("shape", [(300, 6), (90, 70)])
def test_the_nearest_class_by_correlations(blobs, tmp_path, shape):
    x, y = blobs(*shape)
    y[:20] = 0
    covariances = [shrunk_covariance(empirical_covariance(x[y == k]), 0.4) for k in range(3)]
    deviations = [np.sqrt(np.diag(one)) for one in covariances]
    correlations = [c / np.outer(d, d) for c, d in zip(covariances, deviations, strict=True)]
    fresh = x + 2 * np.random.default_rng(0).normal(size=shape)
    expected = distances_by_scipy(fresh, [x[y == k].mean(0) for k in range(3)], correlations)
    model = QDA(shrinkage=0.4, correlation=True, distance_only=True).fit(x, y)
    model.save(tmp_path / "m")
    scale = np.sqrt(np.mean(np.square(deviations)))
    np.testing.assert_allclose(model.distances(fresh) * scale, expected)
    exported = onnxruntime.InferenceSession(model.to_onnx(dtype=np.float64).SerializeToString())
    for labels in (
        model.predict(fresh),
        model.predict(np.tile(fresh, (100, 1)))[-len(fresh) :],
        bb.load(tmp_path / "m").predict(fresh),
        exported.run(["label"], {"X": fresh})[0],
    ):
        np.testing.assert_array_equal(labels, expected.argmin(1))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (LDA, {}),
        (QDA, {}),
        (QDA, {"correlation": True, "distance_only": True}),
        (bb.GaussianNB, {}),
    ],
)
def test_cross_validated_shrinkage_has_the_errors_of_real_refits(blobs, kind, options):
    x, y = blobs(45, 10)
    model = kind(shrinkage=[0.01, 0.3, 0.9], cv="loo", **options).fit(x, y)

    def errors(shrinkage):
        refit = kind(shrinkage=shrinkage, **options).fit
        return sum(
            refit(np.delete(x, i, 0), np.delete(y, i)).predict(x[[i]])[0] != y[i] for i in range(45)
        )

    found = {trial["shrinkage"]: trial["errors"] for trial in model.cv_results_}
    assert found == {shrinkage: errors(shrinkage) for shrinkage in (0.01, 0.3, 0.9)}
    assert found[model.shrinkage_] == min(found.values())
    fixed = kind(shrinkage=model.shrinkage_, **options).fit(x, y)
    np.testing.assert_allclose(model.predict_proba(x), fixed.predict_proba(x), atol=1e-12)


def test_pooling_and_shrinkage_are_searched_together(blobs):
    model = bb.RegularizedDiscriminantAnalysis(pooling="cv", shrinkage="cv").fit(*blobs())
    assert len(model.cv_results_) == 50
    best = min(model.cv_results_, key=lambda trial: (trial["errors"], trial["log_loss"]))
    assert (model.pooling_, model.shrinkage_) == (best["pooling"], best["shrinkage"])
