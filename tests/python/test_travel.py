"""Model files, to the program and back, and ONNX."""

import io
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from estimators import ALL, each
from sklearn.base import clone
from sklearn.linear_model import Ridge

import batchbayes as bb

PROGRAM = Path(__file__).resolve().parents[2] / "build/release/bin/batchbayes"


def run(*arguments):
    return subprocess.check_output([PROGRAM, *map(str, arguments)], text=True)


@each(ALL)
def test_the_program_scores_a_saved_model(estimator, data_for, tmp_path):
    x, y = data_for(estimator)
    table = pd.DataFrame(x, columns=list("abcdef"))
    model = clone(estimator).fit(table, pd.Series(y, name="kind"))
    model.save(tmp_path / "m")
    table.iloc[:, ::-1].assign(kind=y).to_csv(tmp_path / "rows.csv", index=False)
    scores = pd.read_csv(
        io.StringIO(run("predict", tmp_path / "m", tmp_path / "rows.csv", "--proba"))
    )
    np.testing.assert_allclose(scores.iloc[:, 1:], model.predict_proba(table), atol=1e-12)
    assert "accuracy" in run("evaluate", tmp_path / "m", tmp_path / "rows.csv")

    loaded = bb.load(tmp_path / "m")
    assert type(loaded) is type(model)
    np.testing.assert_array_equal(loaded.predict(table), model.predict(table), strict=True)
    np.testing.assert_allclose(
        clone(loaded).fit(table, y).predict_proba(table), model.predict_proba(table), atol=1e-12
    )


@pytest.mark.parametrize("kind", ["categorical-nb", "naive-bayes"])
def test_the_programs_model_of_text_loads(blobs, tmp_path, kind):
    x, y = blobs()
    table = pd.DataFrame(
        {
            "colour": np.array(list("rgb"))[np.digitize(x[:, 0], [0, 1])],
            "code": np.round(x[:, 1]).astype(int),
        }
    )
    table.assign(kind=np.array(["u", "v", "w"])[y]).to_csv(tmp_path / "rows.csv", index=False)
    run("fit", tmp_path / "rows.csv", "--model", kind, "--label", "kind", "-o", tmp_path / "m")
    scores = pd.read_csv(
        io.StringIO(run("predict", tmp_path / "m", tmp_path / "rows.csv", "--proba"))
    )
    model = bb.load(tmp_path / "m")
    assert list(model.predict(table)) == list(scores.prediction)
    np.testing.assert_allclose(model.predict_proba(table), scores.iloc[:, 1:], atol=1e-12)


def test_what_is_no_model_is_refused(tmp_path):
    (tmp_path / "m").write_text("a,b\n1,2\n3,4\n")
    with pytest.raises(OSError, match="not a batchbayes model"):
        bb.load(tmp_path / "m")
    with pytest.raises(TypeError, match="Ridge cannot be imported"):
        bb.from_sklearn(Ridge())


def expect_onnx_agrees(model, x, dtype=np.float64):
    session = onnxruntime.InferenceSession(model.to_onnx(dtype=dtype).SerializeToString())
    labels, proba = session.run(None, {"X": x.astype(dtype)})
    x = x.astype(dtype).astype(float)
    assert list(labels) == list(model.predict(x))
    np.testing.assert_allclose(
        proba, model.predict_proba(x), atol=1e-9 if dtype == np.float64 else 1e-7
    )


@each(ALL)
@pytest.mark.parametrize("labels", [[4, 7], ["10", "2", "9"]], ids=str)
def test_onnx_runtime_agrees(estimator, data_for, labels):
    x, y = data_for(estimator, classes=len(labels))
    model = clone(estimator).fit(x, np.array(labels)[y])
    expect_onnx_agrees(model, x, np.float32)
    if model.__sklearn_tags__().input_tags.allow_nan:
        x[::3, :2] = np.nan
    expect_onnx_agrees(model, x)


def test_onnx_of_wide_and_of_impossible_classes(blobs):
    x, y = blobs(30, 80)
    expect_onnx_agrees(bb.QuadraticDiscriminantAnalysis(shrinkage=0.5).fit(x, y), x[::-1] + x)
    expect_onnx_agrees(
        bb.LinearDiscriminantAnalysis(shrinkage=0.5, priors=[0, 0.5, 0.5]).fit(x, y), x
    )
    expect_onnx_agrees(bb.BernoulliNB(alpha=0).fit(x, y), x)
