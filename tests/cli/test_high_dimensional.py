"""Against scikit-learn, SciPy and NumPy."""

import os

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.covariance import OAS, LedoitWolf
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestCentroid

SHAPES = [(300, 8), (48, 90), (150, 90)]


def make(rows, features):
    """Rows to fit in x.npy and y.npy, and fresh ones in fresh.npy."""
    random = np.random.default_rng(rows)
    y = np.arange(2 * rows) % 3
    x = random.normal(size=(2 * rows, features)) * random.uniform(0.5, 3, features)
    x += random.normal(size=(2 * rows, 3)) @ random.normal(size=(3, features))
    x += 0.3 * random.normal(size=(3, features))[y]
    np.save("x.npy", x[:rows])
    np.save("y.npy", y[:rows])
    np.save("fresh.npy", x[rows:][:20])
    return x[:rows], y[:rows], x[rows:][:20]


def fit(program, options):
    return program.run(f"fit x.npy --labels y.npy -o m {options}")


def log_density(x, y, covariances, fresh):
    means = [x[y == k].mean(0) for k in range(3)]
    each = [
        multivariate_normal(m, c).logpdf(fresh) for m, c in zip(means, covariances, strict=True)
    ]
    return logsumexp(each, axis=0) - np.log(3)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("model", ["qda", "lda"])
@pytest.mark.parametrize("target", ["identity", "diagonal"])
@pytest.mark.parametrize(("rule", "estimator"), [("ledoit-wolf", LedoitWolf), ("oas", OAS)])
def test_the_rules_are_scikit_learns(program, shape, model, target, rule, estimator):
    x, y, fresh = make(*shape)
    groups = [x[y == k] - x[y == k].mean(0) for k in range(3)]
    chosen, covariances = [], []
    for residuals in groups if model == "qda" else [np.vstack(groups)]:
        scale = residuals.std(0) if target == "diagonal" else np.ones(shape[1])
        peer = estimator(assume_centered=True).fit(residuals / scale)
        chosen.append(peer.shrinkage_)
        covariances.append(peer.covariance_ * np.outer(scale, scale))
    done = fit(program, f"--model {model} --shrinkage {rule} --shrinkage-target {target}")
    assert f"{rule} chose {min(chosen):.6g}" in done.stderr
    np.testing.assert_allclose(program.json("inspect m")["chosen_shrinkage"], chosen, rtol=1e-10)
    found = program.table("predict m fresh.npy --log-density").log_density
    np.testing.assert_allclose(found, log_density(x, y, (covariances * 3)[:3], fresh), rtol=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("model", "peer"), [("lda", LinearDiscriminantAnalysis), ("qda", QuadraticDiscriminantAnalysis)]
)
def test_auto_is_scikit_learns(program, shape, model, peer):
    x, y, fresh = make(*shape)
    x[y == 1, 2] = 4
    np.save("x.npy", x)
    fit(program, f"--model {model} --shrinkage auto")
    expected = peer(solver="eigen", shrinkage="auto").fit(x, y).predict_proba(fresh)
    found = program.table("predict m fresh.npy --proba").iloc[:, 1:]
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("shrinkage", [0, 0.2])
def test_a_rank_is_probabilistic_pca(program, shape, shrinkage):
    x, y, fresh = make(*shape)
    covariances = []
    for k in range(3):
        own = np.cov(x[y == k].T, bias=True)
        own = (1 - shrinkage) * own + shrinkage * own.trace() / shape[1] * np.eye(shape[1])
        values, vectors = np.linalg.eigh(own)
        values[:-3] = values[:-3].mean()
        covariances.append(vectors * values @ vectors.T)
    if shape == (300, 8) and shrinkage == 0:
        np.testing.assert_allclose(covariances[0], PCA(3).fit(x[y == 0]).get_covariance() * 0.99)
    fit(program, f"--model qda --rank 3 --shrinkage {shrinkage}")
    assert program.json("inspect m")["low_rank"] == [3, 3, 3]
    found = program.table("predict m fresh.npy --log-density").log_density
    np.testing.assert_allclose(found, log_density(x, y, covariances, fresh), rtol=1e-9)


@pytest.mark.parametrize("model", ["qda", "lda"])
def test_wide_files_hold_no_square_matrix(program, model):
    x, y, _ = make(30, 3000)
    for name, part in {"a": slice(10), "b": slice(10, None)}.items():
        np.save("part.npy", x[part])
        np.save("labels.npy", y[part])
        program.run(f"stats part.npy --labels labels.npy --model {model} -o {name}.stats")
    program.run("fit a.stats b.stats --shrinkage ledoit-wolf -o merged")
    fit(program, f"--model {model} --shrinkage ledoit-wolf")
    for name in ("m", "b.stats"):
        assert sum(tensor.size for tensor in load_file(name).values()) < 50 * 3000
    found, expected = (program.table(f"predict {m} fresh.npy --log-proba") for m in ("merged", "m"))
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


def test_what_the_rules_cannot_do_is_named(program, iris):
    data = "--label species --model lda"
    program.run(f"stats iris.csv {data} -o s.stats")
    program.fails("fit s.stats --shrinkage ledoit-wolf -o m", "rows again", "oas", status=2)
    program.fails("fit s.stats --shrinkage auto -o m", "for qda")
    program.fails("fit s.stats --unit-length -o m", "gather it again")
    text = iris.to_csv(index=False)
    program.fails(f"fit - {data} --shrinkage ledoit-wolf -o m", "twice", "oas", input=text)
    program.fails(f"fit iris.csv {data} --shrinkage lw -o m", "ledoit-wolf", status=2)
    program.fails(f"fit iris.csv {data} --centroid-shrinkage 1 -o m", "--pooling 1", status=2)
    program.run("fit s.stats --shrinkage oas -o m")


def test_a_model_too_large_is_refused_with_its_size(program):
    np.save("x.npy", np.random.default_rng(1).normal(size=(6000, 3000)).astype(np.float16))
    np.save("y.npy", np.arange(6000))
    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE") > 190 * 2**30:
        pytest.skip("this machine has room for a model of 200 GiB")
    done = program.run(
        "fit x.npy --labels y.npy --model qda --pooling .5 --ridge .1 -o m", status=1
    )
    assert "needs 201." in done.stderr
    assert "--rank" in done.stderr


def test_centroids_are_scikit_learns(program):
    x, y, _ = make(48, 90)
    done = fit(program, "--model gaussian-nb --pooling 1 --divisor unbiased --centroid-shrinkage 1")
    expected = NearestCentroid(shrink_threshold=1).fit(x, y).centroids_
    model = program.json("inspect m")
    np.testing.assert_allclose(model["means"], expected, atol=1e-12)
    kept = [f"x{j + 1}" for j in np.flatnonzero(np.ptp(expected, axis=0) > 0)]
    assert 0 < len(kept) < 90
    assert model["selected_features"] == kept
    assert f"keep {len(kept)} of 90 features: {kept[0]}" in done.stderr


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("model", ["qda", "lda"])
def test_outlier_scores_and_their_areas(program, shape, model):
    x, y, fresh = make(*shape)
    # The first five are exact copies, so that their scores tie.
    np.save("odd.npy", np.vstack([fresh[:5], 1.2 * (np.roll(fresh, 1, axis=0) + 0.1)]))
    np.save("labels.npy", y[:20])
    fit(program, f"--model {model} --ridge 0.3")
    scores = "--log-density --mahalanobis --relative-mahalanobis --log-proba"
    table = pd.concat(program.table(f"predict m {name}.npy {scores}") for name in ("fresh", "odd"))

    means = np.array([x[y == k].mean(0) for k in range(3)])
    overall = 0.7 * np.cov((x - means[y]).T, bias=True) + np.cov(means.T, bias=True)
    shifts = fresh - x.mean(0)
    squares = np.sum(shifts.T * np.linalg.solve(overall + 0.3 * np.eye(shape[1]), shifts.T), 0)
    expected = table.mahalanobis[:20] ** 2 - squares
    np.testing.assert_allclose(table.relative_mahalanobis[:20], expected, rtol=1e-9, atol=1e-9)

    command = "evaluate m fresh.npy --labels labels.npy --outliers odd.npy"
    found = program.json(command)["outliers"]
    table["max_proba"] = -table.filter(like="log_proba").max(axis=1)
    table["log_density"] *= -1
    assert found["rows"] == 25
    assert len(found["auroc"]) == 4
    for name, area in found["auroc"].items():
        assert area == pytest.approx(roc_auc_score(np.arange(45) >= 20, table[name]), abs=1e-12)
    assert "relative_mahalanobis" in program.run(command).stdout


def test_missing_features_are_integrated_out(program, iris):
    program.run("fit iris.csv --model qda --label species --ignore petal_width -o rest")
    iris.assign(petal_width=np.nan).to_csv("gaps.csv", index=False)
    program.fails("predict iris.model gaps.csv -o scores.csv", "petal_width", "--marginalise")
    scores = "--proba --log-density --relative-mahalanobis"
    expected = program.table(f"predict rest iris.csv {scores}")
    for more in ("", "--on-bad-row skip", "--cross-check 50"):
        found = program.table(f"predict iris.model gaps.csv --marginalise {scores} {more}")
        pd.testing.assert_frame_equal(found, expected, rtol=1e-9)
    errors = program.json("evaluate iris.model gaps.csv --marginalize")["errors"]
    assert errors == program.json("evaluate rest iris.csv")["errors"]


def test_unit_length_stays_with_statistics_and_models(program, iris):
    program.run("stats iris.csv --model qda --label species --unit-length -o s.stats")
    program.run("fit s.stats iris.csv -o m")
    iris.iloc[:, :4] *= np.arange(1, 151)[:, None]
    iris.to_csv("stretched.csv", index=False)
    found, expected = (program.table(f"predict m {n}.csv --proba") for n in ("stretched", "iris"))
    pd.testing.assert_frame_equal(found, expected, atol=1e-9)
