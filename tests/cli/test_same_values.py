"""A value is the same in every format."""

import datetime
import decimal
import unicodedata

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse
from sklearn.naive_bayes import BernoulliNB

import batchbayes as bb

DECOMPOSED = unicodedata.normalize("NFD", "Zoë")
NOON = datetime.datetime(2024, 5, 1, 12)

# Two values as a typed column holds them, and as some program spells them in CSV.
SPELLINGS = [
    ([1, 2], ["1.0", "2.00"]),
    ([1.0, 2.5], ["1", "2.5"]),
    ([decimal.Decimal("1.00"), decimal.Decimal("2.00")], ["1", "2.0"]),
    ([1e-5, 1e16], ["0.00001", "1e16"]),
    ([True, False], ["TRUE", "false"]),
    (["Zoë", "Zoe"], [DECOMPOSED, "Zoe"]),
    ([DECOMPOSED, "Zoe"], ["Zoë", "Zoe"]),
    (["01234", "1234"], ["01234", "1234"]),
    (["1.10", "1.1"], ["1.10", "1.1"]),
    ([2**53 + 1, 2**53], [str(2**53 + 1), str(2**53)]),
    ([NOON, NOON.replace(hour=0)], ["2024-05-01T12:00:00.000", "2024-05-01"]),
]


def write_both(program, values, spellings):
    pq.write_table(pa.table({"c": values * 4, "y": [1, 0] * 4}), "t.parquet")
    program.write("t.csv", "c,y\n" + f"{spellings[0]},1\n{spellings[1]},0\n" * 4)


@pytest.mark.parametrize(("values", "spellings"), SPELLINGS)
def test_a_category_has_many_spellings(program, values, spellings):
    write_both(program, values, spellings)
    for training, scored in [("t.parquet", "t.csv"), ("t.csv", "t.parquet")]:
        program.run(f"fit {training} --model categorical-nb --label y -o m")
        found = program.table(f"predict m {scored} --proba").proba_1
        np.testing.assert_allclose(found[:2], [5 / 6, 1 / 6])
    program.run("fit t.csv t.parquet --model categorical-nb --label y -o m")
    assert len(program.json("inspect m")["categories"][0]) == 2


@pytest.mark.parametrize(("values", "spellings"), SPELLINGS)
def test_a_class_has_many_spellings(program, values, spellings):
    write_both(program, values, spellings)
    options = "--model bernoulli-nb --label c"
    for kind in ("csv", "parquet"):
        program.run(f"stats t.{kind} {options} -o {kind}.stats")
    for inputs in ["t.csv t.parquet", "csv.stats parquet.stats", "parquet.stats t.csv"]:
        program.run(f"fit {inputs} {options} -o m")
        assert program.json("inspect m")["class_weights"] == [8, 8]
        assert program.json("evaluate m t.parquet t.csv")["accuracy"] == 1


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["1.0", "2.0"], [1, 2]),
        (["TRUE", "false"], [True, False]),
        (["007", "1.10"], ["007", "1.10"]),
    ],
)
def test_classes_keep_their_spelling_in_text_and_their_value_elsewhere(program, labels, expected):
    write_both(program, labels, labels)
    program.run("fit t.csv --model bernoulli-nb --label c -o m")
    assert program.run("predict m t.csv").stdout.split()[1:3] == labels
    assert pa.table(bb.predict("m", "t.csv"))["prediction"].to_pylist()[:2] == expected
    assert bb.load("m").predict(pd.DataFrame({"y": [1, 0]})).tolist() == expected
    # A column that is typed as text stays text.
    assert set(bb.fit("t.parquet", model="bernoulli-nb", label="c").classes_) == set(labels)


def test_a_known_category_is_no_missing_value(program):
    write_both(program, ["NA", "EU"], ["NA", "EU"])
    options = "--model categorical-nb --label y -o m"
    program.warns(f"fit t.csv {options}", "'NA' in feature 'c'", "--exact-categories")
    program.quiet(f"fit t.csv --missing NA {options}")
    for training in ["t.parquet", "t.csv --exact-categories"]:
        program.quiet(f"fit {training} {options}")
        assert program.table("predict m t.csv --proba").proba_1[0] == pytest.approx(5 / 6)


def test_codes_with_zeros_before_them_are_categories(program):
    write_both(program, ["01234", "99501"], ["01234", "99501"])
    program.run("fit t.csv --model naive-bayes --label y -o m")
    assert program.json("inspect m")["categories"] == [["01234", "99501"]]


@pytest.mark.parametrize("marker", [-999, -99.9])
@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "mixed.parquet", "t.npy", "t.svm"])
def test_a_number_marks_missing_values_and_is_remembered(program, rows, name, marker):
    gaps = rows.assign(c=rows.c.mask(rows.index % 4 == 0))
    marked = gaps.fillna(marker).set_axis([f"x{j}" for j in range(1, 6)], axis=1)
    marked.to_csv("t.csv", index=False)
    marked.to_parquet("t.parquet")
    marked.astype({"x3": "float32"}).to_parquet("mixed.parquet")
    np.save("t.npy", marked.to_numpy(np.float32))
    program.write(
        "t.svm", "".join(f"{r[4]} 1:{r[0]} 2:{r[1]} 3:{r[2]} 4:{r[3]}\n" for r in marked.to_numpy())
    )
    label = "" if name == "t.svm" else "--label x5"
    program.run(f"fit {name} --model gaussian-nb {label} --missing={marker} -o m")
    np.testing.assert_allclose(program.json("inspect m")["means"], gaps.groupby("y").mean(), 1e-6)

    features = list("abcd")
    expected = bb.GaussianNB().fit(gaps[features], gaps.y).predict_log_proba(gaps[features])
    found = program.table(f"predict m {name} --log-proba").iloc[:, 1:]
    np.testing.assert_allclose(found, expected, 1e-4, 1e-4)
    model = bb.load("m")
    x = marked.iloc[:, :4] if hasattr(model, "feature_names_in_") else marked.to_numpy()[:, :4]
    np.testing.assert_allclose(model.predict_log_proba(x), expected, 1e-4, 1e-4)
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    exported = session.run(None, {"X": np.asarray(x, np.float32)})[1]
    np.testing.assert_allclose(exported, np.exp(expected), atol=1e-4)


def test_markers_apply_to_labels_weights_and_categories(program):
    table = pd.DataFrame({"c": [1, 2, -9, 1, 2], "w": [1, 1, 1, -9, 1], "y": [0, 1, 0, 1, -9]})
    table.astype(float).to_parquet("t.parquet")
    options = "--model categorical-nb --label y --weight w --missing=-9 --on-bad-row skip"
    program.warns(f"fit t.parquet {options} -o m", "2 bad rows")
    assert program.json("inspect m")["categories"] == [["1", "2"]]


def test_a_threshold_is_compared_in_the_type_of_the_input(program):
    x = (np.random.default_rng(0).integers(0, 3, (200, 6)) / 10).astype(np.float32)
    y = np.arange(200) % 2
    expected = BernoulliNB(binarize=0.1).fit(x, y).predict_proba(x)
    model = bb.BernoulliNB(binarize=0.1)
    for rows in (x, scipy.sparse.csr_array(x), pl.DataFrame(x)):
        np.testing.assert_allclose(model.fit(rows, y).predict_proba(rows), expected, atol=1e-5)
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    np.testing.assert_allclose(session.run(None, {"X": x})[1], expected, atol=1e-5)
    # In float64 the same numbers are a little above 0.1.
    wide = x.astype(float)
    np.testing.assert_allclose(
        model.fit(x, y).predict_proba(wide), BernoulliNB(binarize=0.1).fit(x, y).predict_proba(wide)
    )
    halves = np.array([[0.3], [0.4]] * 2, np.float16)
    assert bb.BernoulliNB(binarize=0.3).fit(halves, y[:4]).feature_count_.tolist() == [[0], [2]]
    mixed = pl.DataFrame(x).with_columns(count=pl.lit(0, pl.Int64))
    np.testing.assert_allclose(model.fit(mixed, y).predict_proba(mixed), expected, atol=1e-5)
    table = pd.DataFrame(x).add_prefix("f").assign(y=y, count=np.int64(0))
    table.to_parquet("mixed.parquet")
    program.run("fit mixed.parquet --model bernoulli-nb --binarize 0.1 --label y -o m")
    found = program.table("predict m mixed.parquet --proba").iloc[:, 1:]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_large_integers_keep_their_value_or_are_refused():
    y = np.array([2**63 + 1, 2**63 + 2] * 4, np.uint64)
    model = bb.MixedNB(families=["categorical"]).fit(np.array([[2**24 + 1], [2**24]] * 4), y)
    with pytest.raises(ValueError, match="too large for float32"):
        model.to_onnx()
    session = onnxruntime.InferenceSession(model.to_onnx(dtype=float).SerializeToString())
    assert list(session.run(None, {"X": np.array([[2.0**24 + 1], [2**24]])})[0]) == list(y[:2])
    with pytest.raises(ValueError, match="give the column as text"):
        model.fit(np.array([[2**53 + 1], [2**53]] * 4), y)


@pytest.mark.parametrize(
    ("time", "unit", "by_spark", "expected"),
    [
        (datetime.datetime(9999, 12, 31), "us", False, pa.timestamp("us")),
        (datetime.datetime(9999, 12, 31), "us", True, pa.timestamp("us", "UTC")),
        (10**18 + 1, "ns", False, pa.timestamp("ns")),
    ],
)
def test_kept_int96_times_keep_their_value(rows, either_arrow, time, unit, by_spark, expected):
    times = pa.array([time] * 150, pa.timestamp(unit))
    table = pa.Table.from_pandas(rows).append_column("until", times)
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    with pq.ParquetWriter("s.parquet", table.schema, **options) as writer:
        writer.write_table(table)
        if by_spark:
            writer.add_key_value_metadata({"org.apache.spark.sql.parquet.row.metadata": "{}"})
    bb.predict("m", "s.parquet", keep=["until"], output="out.parquet")
    assert pq.read_table("out.parquet")["until"].combine_chunks() == times.cast(expected)
