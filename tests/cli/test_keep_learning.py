"""A model that keeps its statistics takes further rows and classes, as one fit of all would."""

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

import batchbayes as bb


@pytest.fixture
def days(program):
    """old.csv lacks the class "ant" and the shop "dock", which new.csv has. all.csv is both."""
    random = np.random.default_rng(0)
    y = np.r_[np.arange(200) % 2 + 1, np.arange(150) % 3]
    table = pd.DataFrame(random.poisson(3 + y[:, None] * [1, 0, 2]), columns=list("abc"))
    shops = np.where(np.arange(350) < 200, random.integers(1, 3, 350), random.integers(3, size=350))
    table["shop"] = np.array(["dock", "main", "mall"])[shops]
    table["y"] = np.array(["ant", "bee", "cat"])[y]
    for name, rows in [("old", table[:200]), ("new", table[200:]), ("all", table)]:
        rows.to_csv(f"{name}.csv", index=False)
    return table


def assert_alike(program, found, expected):
    tables = [program.table(f"predict {model} all.csv --proba") for model in (found, expected)]
    pd.testing.assert_frame_equal(*tables, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        "--model qda --ignore shop --pooling 0.3 --shrinkage oas --unit-length",
        "--model qda --ignore shop --correlation --distance-only --rank 1",
        "--model lda --ignore shop --priors uniform --divisor unbiased",
        "--model lda --standardise --log1p a --shrinkage 0.1",
        "--model lda --ignore shop --weight b",
        "--model gaussian-nb --ignore shop --pooling 1 --centroid-shrinkage 1",
        "--model bernoulli-nb --ignore shop --binarize 3 --alpha 1,2,3",
        "--model multinomial-nb --ignore shop",
        "--model complement-nb --ignore shop --normalise-weights",
        "--model categorical-nb --alpha 0.5",
        "--model naive-bayes --bernoulli b --binarize 2",
    ],
)
def test_a_model_goes_on_with_its_own_options(program, days, options):
    program.run(f"fit old.csv --label y {options} --keep-statistics -o old.model")
    program.run(f"fit all.csv --label y {options} -o all.model")
    weight = "--weight b" if "--weight" in options else ""
    program.run(f"fit old.model new.csv {weight} -o grown.model")
    assert_alike(program, "grown.model", "all.model")


def test_day_by_day_from_any_file_and_with_other_options(program, days):
    days[200:280].iloc[:, ::-1].to_parquet("monday.parquet")
    days[280:].to_csv("tuesday.csv", index=False)
    program.quiet("fit old.csv --label y --model qda --ignore shop --keep-statistics -o sun")
    program.quiet("fit sun monday.parquet -o mon")
    assert program.shell("cat tuesday.csv | $BB fit mon - --ridge 0.2 -o m").returncode == 0
    peer = QuadraticDiscriminantAnalysis(reg_param=0.2).fit(days[list("abc")], days.y)
    found = program.table("predict m all.csv --proba").filter(like="proba_")
    np.testing.assert_allclose(found, peer.predict_proba(days[list("abc")]), atol=1e-12)
    program.warns("fit m monday.parquet -o twice", "count twice")


def test_statistics_of_text_categories_take_further_rows(program, days):
    program.run("stats old.csv --label y --model categorical-nb -o old.stats")
    program.run("fit old.stats new.csv -o grown.model")
    program.run("fit all.csv --label y --model categorical-nb -o all.model")
    assert_alike(program, "grown.model", "all.model")


def test_what_cannot_go_on_says_why(program, days):
    fit = "fit old.csv --label y --ignore shop"
    program.run(f"{fit} --model lda -o bare")
    program.fails("fit bare new.csv -o m", "--keep-statistics")
    program.run(f"{fit} --model logistic --l2 1 -o logistic")
    program.fails("fit logistic new.csv -o m", "fit all the rows again")
    program.warns(f"{fit} --model lda --shrinkage auto --keep-statistics -o auto", "oas")
    program.run(f"{fit} --model lda --calibrate --keep-statistics -o calibrated")
    program.warns("fit calibrated new.csv -o m", "calibration of calibrated does not carry over")


def test_it_is_said_when_a_file_holds_training_rows(program):
    x, y = np.random.default_rng(0).normal(size=(12, 80)), np.arange(12) % 2
    np.save("wide.npy", np.c_[x, y])
    options = "wide.npy --label x81 --model qda"
    program.warns(f"fit {options} --shrinkage 0.1 --keep-statistics -o m", "12 of the training")
    assert "12 of the training rows" in program.run(f"stats {options} -o s.stats").stderr
    assert "12" in program.run("inspect m").stdout.partition("tatistics")[2].split("\n")[0]
    with pytest.warns(bb.DataWarning, match="12 of the training rows"):
        bb.load("m").save("again", statistics=True)


@pytest.mark.parametrize(
    "estimator",
    [
        bb.QuadraticDiscriminantAnalysis(shrinkage=0.2),
        bb.LinearDiscriminantAnalysis(standardise=True, log1p=["a"]),
        bb.MixedNB(),
        bb.CategoricalNB(),
    ],
    ids=lambda one: type(one).__name__,
)
def test_python_and_the_program_take_turns(program, days, estimator):
    x, y = days.drop(columns="y"), days.y
    x = x.drop(columns="shop") if isinstance(estimator, bb.CategoricalNB) else x
    expected = estimator.fit(x, y).predict_proba(x)
    estimator.fit(x[:200], y[:200]).save("first", statistics=True)
    days[200:280].to_csv("monday.csv", index=False)
    program.run("fit first monday.csv -o second")
    grown = bb.load("second").partial_fit(x[280:], y[280:])
    np.testing.assert_allclose(grown.predict_proba(x), expected, atol=1e-12)
    grown.save("bare")
    with pytest.raises(ValueError, match=r"statistics=True"):
        bb.load("bare").partial_fit(x, y)


def test_partial_fit_goes_on_from_a_large_fit():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(9000, 128)), np.arange(9000) % 300
    model = bb.QuadraticDiscriminantAnalysis(shrinkage=0.5)
    expected = model.fit(x, y).predict_log_proba(x[:5])
    found = model.fit(x[:8000], y[:8000]).partial_fit(x[8000:], y[8000:]).predict_log_proba(x[:5])
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


def test_a_kept_file_of_format_6_goes_on(program, root):
    """It is QDA of the first 120 irises."""
    irises = pd.read_csv("iris.csv")
    irises[120:].to_csv("rest.csv", index=False)
    program.run("fit -o m", root / "tests/files/v6-qda.model", "rest.csv")
    x = irises.drop(columns="species")
    expected = QuadraticDiscriminantAnalysis().fit(x, irises.species).predict_proba(x)
    found = program.table("predict m iris.csv --proba").filter(like="proba_")
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("output", ["d.csv", "d.parquet", "d.arrow"])
def test_distances_are_columns_beside_the_others(program, iris, output):
    program.run(f"predict iris.model iris.csv --distances --mahalanobis --top-k 2 -o {output}")
    read = {"d.csv": pd.read_csv, "d.parquet": pd.read_parquet, "d.arrow": pd.read_feather}[output]
    found = read(output)
    for name, rows in iris.groupby("species"):
        own = rows.drop(columns="species")
        offsets = (iris[own.columns] - own.mean()).to_numpy()
        squares = np.sum(offsets @ np.linalg.inv(own.cov(ddof=0)) * offsets, 1)
        np.testing.assert_allclose(found[f"distance_{name}"], np.sqrt(squares))
    np.testing.assert_allclose(found.filter(like="distance_").min(axis=1), found.mahalanobis)
