"""On a real Spark, in this machine's processes and bound to loopback."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from estimators import ALL, each
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession, functions
from sklearn.base import clone

import batchbayes as bb


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.sql.shuffle.partitions": "3",
            "spark.sql.execution.arrow.maxRecordsPerBatch": "70",
            "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        }
        # Two cores, and two tries for each task.
        session = SparkSession.builder.master("local[2,2]").config(map=settings).getOrCreate()
        yield session
        session.stop()


def table_of(x, y):
    return pd.DataFrame(x).add_prefix("c").assign(kind=y, id=range(len(y)))


def to_spark(spark, table):
    return spark.createDataFrame(pa.Table.from_pandas(table, preserve_index=False))


def collected(frame):
    return frame.toArrow().to_pandas().sort_values("id", ignore_index=True)


@each([model for model in ALL if "Logistic" not in type(model).__name__])
def test_every_model_equals_that_of_one_process(spark, estimator, data_for):
    table = table_of(*data_for(estimator)).assign(w=lambda t: t.id % 3 + 0.5)
    frame, x = to_spark(spark, table), table.filter(like="c")
    model = bb.spark.fit(clone(estimator), frame.drop("id"), "kind", "w")
    expected = clone(estimator).fit(x, table.kind, table.w).predict_proba(x)
    found = collected(bb.spark.predict(model, frame, keep=["id"], proba=True))
    np.testing.assert_allclose(found.filter(like="proba_"), expected, atol=1e-9)


def test_text_and_gaps_after_a_shuffle_with_empty_partitions(spark, mixed):
    x, y = mixed()
    frame = to_spark(spark, x.assign(kind=np.array(["u", "v", "w"])[y], id=range(len(y))))
    shuffled = frame.repartition(10, "colour")
    model = bb.LinearDiscriminantAnalysis(impute="mean", log1p=["amount"], min_category_rows=30)
    expected = clone(model).fit(x, y).predict_proba(x)
    bb.spark.fit(model, shuffled.drop("id"), "kind")
    found = collected(bb.spark.predict(model, shuffled, keep="id", proba=True))
    np.testing.assert_allclose(found.filter(like="proba_"), expected, atol=1e-9)
    assert set(found.prediction) == {"u", "v", "w"}


def test_logistic_regression_of_ml_vectors(spark, blobs):
    x, y = blobs(classes=2)
    x[np.abs(x) < 2] = 0
    table = table_of(x, y)
    assembler = VectorAssembler(inputCols=list(table.filter(like="c")), outputCol="v")
    frame = assembler.transform(to_spark(spark, table)).select("v", "kind", "id").cache()
    model = bb.spark.fit(bb.LogisticRegression(), frame.drop("id"), "kind")
    peer = bb.LogisticRegression().fit(x, y)
    scores = bb.spark.predict(model, frame, keep=["id", "v"], proba=True)
    assert scores.schema["v"].dataType == frame.schema["v"].dataType
    np.testing.assert_allclose(collected(scores).proba_1, peer.predict_proba(x)[:, 1], atol=1e-7)
    unnamed = collected(bb.spark.predict(peer, frame, keep=["id"], features=["v"]))
    assert list(unnamed.prediction) == list(peer.predict(x))


def test_a_fit_can_skip_bad_rows(spark, blobs):
    x, y = blobs()
    table = table_of(x, y).drop(columns="id").astype({"kind": "Int64"})
    table.loc[3, "c0"], table.loc[90, "kind"] = np.nan, None
    with pytest.warns(bb.DataWarning, match="2 bad rows skipped"):
        model = bb.spark.fit(
            bb.QuadraticDiscriminantAnalysis(), to_spark(spark, table), "kind", on_bad_row="skip"
        )
    expected = clone(model).fit(np.delete(x, [3, 90], 0), np.delete(y, [3, 90]))
    np.testing.assert_array_equal(model.classes_, expected.classes_, strict=True)
    np.testing.assert_allclose(model.covariance_, expected.covariance_, atol=1e-9)


def test_a_retried_task_counts_once(spark, blobs, tmp_path):
    table = table_of(*blobs())
    mark = str(tmp_path / "failed")

    def flaky(batches):
        for number, batch in enumerate(batches):
            if number == 1 and not os.path.exists(mark):  # noqa: PTH110
                Path(mark).touch()
                raise OSError("a fault that passes")
            yield batch

    frame = to_spark(spark, table.drop(columns="id")).coalesce(2)
    model = bb.spark.fit(bb.GaussianNB(), frame.mapInArrow(flaky, frame.schema), "kind")
    assert Path(mark).exists()
    np.testing.assert_array_equal(model.theta_, bb.spark.fit(bb.GaussianNB(), frame, "kind").theta_)
    assert model.class_count_.sum() == len(table)


@pytest.mark.filterwarnings("ignore::batchbayes.DataWarning")
@pytest.mark.parametrize("policy", ["skip", "null"])
def test_losses_rankings_and_a_partition_of_bad_rows(spark, blobs, policy):
    table = table_of(*blobs())
    model = bb.QuadraticDiscriminantAnalysis().fit(table.filter(like="c"), table.kind)
    table.loc[:9, "c0"] = np.nan
    loss = pd.DataFrame(1 - np.eye(3)).assign(review=0.2)
    options = {"keep": ["id"], "loss": loss, "top_k": 2, "on_bad_row": policy}
    frame = to_spark(spark, table).repartition(4, functions.col("id") < 10)
    expected = pa.table(bb.predict(model, table, **options)).to_pandas()
    pd.testing.assert_frame_equal(collected(bb.spark.predict(model, frame, **options)), expected)
    with pytest.raises(TypeError, match="summary"):
        bb.spark.predict(model, frame, summary="s.json")
    with pytest.raises(ValueError, match="c3"):
        bb.spark.predict(model, frame.drop("c3"))


def test_spark_and_the_jobs_read_each_others_folders(spark, blobs, tmp_path):
    table = table_of(*blobs()).assign(town=lambda t: np.array(["a b", "x/ü", None])[t.id % 3])
    assembler = VectorAssembler(inputCols=list(table.filter(like="c")), outputCol="v")
    frame = assembler.transform(to_spark(spark, table)).select("v", "kind", "id", "town")
    frame.write.partitionBy("town", "kind").parquet(str(tmp_path / "lake"))
    model = bb.fit(tmp_path / "lake", model="lda", label="kind", ignore=["id"])
    output = f"{tmp_path}/scores/"
    bb.predict(model, tmp_path / "lake", keep=["id"], partition_by=["town"], output=output)
    found = collected(spark.read.parquet(output))
    assert list(found.town.fillna("")) == list(table.town.fillna(""))
    x = table.filter(like="c")
    assert list(found.prediction) == list(clone(model).fit(x, table.kind).predict(x))


def test_a_task_takes_the_gpu_that_spark_gave_it(monkeypatch):
    """There is no card here, so this shows only the choice."""
    given = {"gpu": SimpleNamespace(addresses=["1"])}
    monkeypatch.setattr(
        bb.spark.TaskContext, "get", lambda: SimpleNamespace(resources=lambda: given)
    )
    monkeypatch.setattr("batchbayes._distributed._usable_gpus", lambda: [0, 1])
    assert bb.spark._in_task(bb.GaussianNB()).backend == "cuda:1"
    assert bb.spark._in_task(bb.GaussianNB(backend="cpu")).backend == "cpu"
    given.clear()
    assert bb.spark._in_task(bb.GaussianNB()).backend == "auto"
