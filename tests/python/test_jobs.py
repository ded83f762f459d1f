"""fit, tune, predict and evaluate, on files and on each library's tables."""

import os
import signal
import threading
import time
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest
from sklearn import discriminant_analysis, metrics, model_selection, naive_bayes

import batchbayes as bb
from batchbayes import _core

FEATURES = list("abc")
KINDS = {
    "pandas": lambda frame: frame.set_axis(frame.index[::-1] * 2),
    "polars": pl.from_pandas,
    "pyarrow": lambda frame: pa.Table.from_batches(pa.table(frame).to_batches(70)),
    "duckdb": lambda frame: duckdb.connect().from_df(frame),
    "reader": lambda frame: pa.table(frame).to_reader(70),
    "csv": lambda frame: frame.to_csv("t.csv", index=False) or "t.csv",
    "parquet": lambda frame: [
        frame[:99].to_parquet("1.pq") or Path("1.pq"),
        frame[99:].to_parquet("2.pq") or "2.pq",
    ],
}


@pytest.fixture
def frame(blobs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y = blobs(300, 3, 3)
    return pd.DataFrame(x, columns=FEATURES).assign(
        id=range(300), kind=np.array(["ash", "elm", "oak"])[y]
    )


@pytest.fixture
def peer(frame):
    return discriminant_analysis.LinearDiscriminantAnalysis("lsqr").fit(frame[FEATURES], frame.kind)


@pytest.fixture
def model(frame):
    return bb.fit(frame, model="lda", label="kind", ignore="id")


@pytest.fixture(params=["arrow-c++", "pyarrow"])
def either_arrow(request):
    _core.prefer_pyarrow(request.param == "pyarrow")
    yield
    _core.prefer_pyarrow(False)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_table_gives_scikit_learns_answers(frame, peer, kind):
    model = bb.fit(KINDS[kind](frame), model="lda", label="kind", ignore=["id"])
    assert isinstance(model, bb.LinearDiscriminantAnalysis)
    expected = peer.predict_proba(frame[FEATURES])
    turned = frame[frame.columns[::-1]]
    scores = pa.table(bb.predict(model, KINDS[kind](turned), keep=["id"], proba=True)).to_pandas()
    assert list(scores) == ["id", "prediction", "proba_ash", "proba_elm", "proba_oak"]
    assert list(scores.id.astype(int)) == list(range(300))
    np.testing.assert_allclose(scores.iloc[:, 2:], expected, atol=1e-10)
    found = bb.evaluate(model, KINDS[kind](turned))
    assert found["accuracy"] == pytest.approx(peer.score(frame[FEATURES], frame.kind))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(frame.kind, expected))


def test_every_library_reads_the_predictions(frame, model, peer):
    scores = bb.predict(model, frame, batch_rows=64)
    expected = list(peer.predict(frame[FEATURES]))
    assert list(pl.DataFrame(scores)["prediction"]) == expected
    assert list(pd.DataFrame.from_arrow(scores).prediction) == expected
    assert list(duckdb.sql("from scores").df().prediction) == expected


def test_rows_are_read_only_when_predictions_are(frame, model):
    given = []

    def batches():
        for batch in pa.table(frame).to_batches(100):
            given.append(len(batch))
            yield batch

    scores = bb.predict(model, pa.RecordBatchReader.from_batches(pa.table(frame).schema, batches()))
    reader = pa.RecordBatchReader.from_stream(scores)
    assert given == []
    assert len(reader.read_next_batch()) == sum(given) == 100
    with pytest.raises(ValueError, match="cannot be read again"):
        pa.table(scores)
    assert len(reader.read_all()) == 200


@pytest.mark.parametrize("kind", ["pandas", "polars", "pyarrow", "duckdb"])
def test_no_rows_give_no_rows(frame, model, kind):
    empty = pa.table(frame)[:0] if kind == "pyarrow" else KINDS[kind](frame[:0])
    scores = pa.table(bb.predict(model, empty, top_k=1))
    assert (scores.num_rows, scores.column_names) == (0, ["prediction", "top1_class", "top1_proba"])


def test_tuning_finds_scikit_learns_errors(frame):
    tuning = bb.tune(
        frame, model="lda", label="kind", ignore="id", folds="loo", shrinkage=np.array([0, 0.9])
    )
    for trial in tuning.grid:
        peer = discriminant_analysis.LinearDiscriminantAnalysis("lsqr", trial["shrinkage"])
        found = model_selection.cross_val_predict(
            peer, frame[FEATURES], frame.kind, cv=model_selection.LeaveOneOut()
        )
        assert trial["errors"] == (found != frame.kind).sum()
    assert [trial["shrinkage"] for trial in tuning.grid] == [0, 0.9]
    assert tuning.best == min(tuning.grid, key=lambda trial: (trial["errors"], trial["log_loss"]))
    assert tuning.model.shrinkage_ == tuning.best["shrinkage"]


@pytest.mark.usefixtures("either_arrow")
@pytest.mark.parametrize("kind", ["pandas", "polars", "parquet"])
def test_a_folder_is_resumed_only_for_the_same_rows(frame, model, peer, kind):
    data = KINDS[kind](frame)
    options = {"keep": "id", "output": "scores/", "part_rows": 100, "resume": True}
    assert bb.predict(model, data, **options).rows == 300
    parts = sorted(Path("scores").glob("*.parquet"))
    lost = pq.read_metadata(parts[1]).num_rows
    parts[1].write_bytes(b"PAR1")
    again = bb.predict(model, data, **options)
    assert (again.rows, again.kept_parts) == (lost, len(parts) - 1)
    assert list(pd.read_parquet("scores").prediction) == list(peer.predict(frame[FEATURES]))
    with pytest.raises(ValueError, match="differs in the inputs"):
        bb.predict(model, KINDS[kind](frame.assign(id=frame.id[::-1].to_numpy())), **options)


def test_a_folder_is_resumed_only_for_the_same_partition_keys(frame, model):
    options = {"partition_by": "day", "output": "scores/", "resume": True}
    bb.predict(model, frame.assign(day=frame.id % 2), **options)
    with pytest.raises(ValueError, match="differs in the inputs"):
        bb.predict(model, frame.assign(day=frame.id % 3), **options)


@pytest.mark.usefixtures("either_arrow")
@pytest.mark.parametrize("name", ["out.parquet", "out.arrow", "out.csv"])
def test_bad_rows_with_kept_columns_of_any_type(frame, model, name):
    frame = frame.assign(day=pd.Timestamp("2020-01-02").date(), kind=frame.kind.astype("category"))
    frame.loc[5, "b"] = np.nan
    feather.write_feather(frame, "in.arrow", chunksize=70)
    with pytest.raises(ValueError, match=r"row 6, column 'b'.*on_bad_row='skip'"):
        pa.table(bb.predict(model, "in.arrow"))
    with pytest.warns(bb.DataWarning, match="1 bad row skipped") as caught:
        bb.predict(model, "in.arrow", keep=["id", "day", "kind"], on_bad_row="skip", output=name)
    assert caught[0].filename == __file__
    found = {"parquet": pd.read_parquet, "arrow": pd.read_feather, "csv": pd.read_csv}[name[4:]](
        name
    )
    for column in ("id", "day", "kind"):
        assert list(map(str, found[column])) == list(map(str, frame[column].drop(5)))


def test_a_loss_table_may_be_a_file_or_a_frame(frame, model, peer):
    loss = pd.DataFrame([[0, 1, 1], [9, 0, 9], [1, 1, 0]], peer.classes_, peer.classes_)
    loss.to_csv("loss.csv", index_label="true")
    model.save("m")
    risks = peer.predict_proba(frame[FEATURES]) @ loss.to_numpy()
    for given in (loss[::-1], Path("loss.csv")):
        scores = pa.table(bb.predict("m", frame, loss=given))
        np.testing.assert_allclose(scores["risk"], risks.min(1), atol=1e-10)


def test_errors_are_data_and_are_spelled_for_their_caller(frame):
    frame.loc[frame.kind == "elm", "c"] = 1.0
    with pytest.raises(bb.FitError, match=r"shrinkage, pooling or ridge .* model='lda'") as caught:
        bb.fit(frame, model="qda", label="kind", ignore="id")
    assert (caught.value.features, caught.value.classes) == (["c"], ["elm"])
    assert caught.value.options == ["shrinkage", "pooling", "ridge", "model"]
    with pytest.raises(bb.FitError, match=r"'--c' .* shrinkage, pooling or reg_param .* LinearD"):
        bb.QuadraticDiscriminantAnalysis().fit(frame[FEATURES].add_prefix("--"), frame.kind)


@pytest.mark.parametrize(
    ("options", "kind", "text"),
    [
        ({"shrinkgae": 1}, TypeError, "did you mean shrinkage"),
        ({"shrinkage": 2}, ValueError, "shrinkage is 2; give a value from 0 to 1"),
        ({"rank": 1.5}, ValueError, "rank cannot be '1.5'; give an integer"),
        ({"priors": {"ash": 1}}, ValueError, "priors cannot be"),
        ({"l2": 1}, ValueError, "l2 is for logistic"),
        ({"model": None}, ValueError, "add model='qda'"),
        ({"label": None}, ValueError, "the classes are not given; add label="),
        ({"unit_length": "yes"}, ValueError, "unit_length cannot be 'yes'; give True or False"),
        (
            {"model": "gaussian-nb", "ignore": None, "label": "id"},
            ValueError,
            "'kind' holds text.*ignore='kind'",
        ),
    ],
)
def test_wrong_options(frame, options, kind, text):
    with pytest.raises(kind, match=text):
        bb.fit(frame, **{"model": "lda", "label": "kind", "ignore": "id", **options})


def test_a_lazy_frame_is_to_be_collected(frame, model):
    with pytest.raises(TypeError, match=r"give data\.collect\(\)"):
        bb.predict(model, pl.from_pandas(frame).lazy())


def test_ctrl_c_stops_an_endless_job(frame):
    batch = pa.record_batch(frame)

    def batches():
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        end = time.monotonic() + 60
        while time.monotonic() < end:
            yield batch

    with pytest.raises(KeyboardInterrupt):
        bb.fit(
            pa.RecordBatchReader.from_batches(batch.schema, batches()),
            model="lda",
            label="kind",
            output="m",
        )
    assert not Path("m").exists()


@pytest.mark.parametrize("kind", ["pandas", "polars", "pyarrow", "duckdb"])
def test_estimators_take_text_from_any_frame(frame, kind):
    codes = (frame[FEATURES] > 0).astype(int).assign(a=frame.id // 100)
    words = codes.map(["", "yes", "NA"].__getitem__)
    expected = naive_bayes.CategoricalNB().fit(codes, frame.kind).predict_proba(codes)
    model = bb.MixedNB().fit(KINDS[kind](words), frame.kind)
    np.testing.assert_allclose(model.predict_proba(KINDS[kind](words[::-1]))[::-1], expected)


def test_estimators_take_a_column_of_lists(frame, peer):
    table = pl.DataFrame({"v": frame[FEATURES].to_numpy().tolist()})
    model = bb.fit(table.with_columns(kind=pl.Series(frame.kind)), model="lda", label="kind")
    np.testing.assert_allclose(model.predict_proba(table), peer.predict_proba(frame[FEATURES]))
