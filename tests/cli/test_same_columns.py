"""A column has the same role in every format."""

import gzip
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.datasets import dump_svmlight_file, load_digits

import batchbayes as bb

FEATURES = list("abcd")


def save_libsvm(rows, name, zero_based=False, **options):
    x, y = rows.drop(columns="y").to_numpy(), rows.y.to_numpy()
    dump_svmlight_file(x, y, name, zero_based=zero_based, **options)


def save_unnamed(table, name):
    if name.endswith(".npy"):
        np.save(name, table.to_numpy(float))
    else:
        table.to_csv(name, index=False, header=False)
    return name if name.endswith(".npy") else f"{name} --no-header"


@pytest.mark.parametrize("kind", ["csv", "npy"])
def test_a_column_with_a_role_is_no_feature_of_an_unnamed_table(program, rows, kind):
    training = save_unnamed(rows, f"training.{kind}")
    program.run(f"fit {training} --label x5 --model lda -o m")
    ids = save_unnamed(rows[FEATURES].reset_index(), f"ids.{kind}")
    assert list(program.table(f"predict m {ids} --keep x1").prediction) == list(rows.y)
    program.warns(f"predict m {ids} --keep x1", "from x2 to x5", "--features")
    # In the training table itself, that column is the first feature.
    assert list(program.table(f"predict m {training} --keep x1").prediction) == list(rows.y)
    program.quiet(f"predict m {training} --keep x5")
    label_first = save_unnamed(rows[["y", *FEATURES]], f"first.{kind}")
    assert program.json(f"evaluate m {label_first} --label x1")["accuracy"] == 1
    weighted = save_unnamed(rows[FEATURES].reset_index(), f"weights.{kind}")
    np.save("y.npy", rows.y)
    assert program.json(f"evaluate m {weighted} --labels y.npy --weight x1")["accuracy"] == 1


def test_the_same_features_option_at_the_fit_and_at_scoring(program, rows):
    table = save_unnamed(rows, "n.csv")
    program.run(f"fit {table} --features x3,x1 --label x5 --model qda -o m")
    for features in ["--features x3,x1", "--features x1,x3", ""]:
        assert program.json(f"evaluate m {table} {features}")["accuracy"] > 0.98


def test_unnamed_features_can_still_trade_places(program, rows):
    program.run(f"fit {save_unnamed(rows, 'n.npy')} --label x5 --model qda -o m")
    swapped = save_unnamed(rows[list("cbady")], "swapped.npy")
    assert program.json(f"evaluate m {swapped} --features x3,x2,x1,x4")["accuracy"] == 1


def test_features_that_trade_places_or_are_the_label_draw_a_warning(program, rows):
    program.warns("predict m t.csv --features b,a,c,d", "'b' stands for the feature 'a'")
    program.warns("evaluate m t.csv --features a,b,c,y", "both the label and a feature")


@pytest.mark.parametrize("features", ["x4,x3,x2,x1", "x3,x4", "x4,x1,x3"])
def test_libsvm_indices_are_matched_by_name(program, rows, features):
    rows.set_axis(["x1", "x2", "x3", "x4", "kind"], axis=1).to_csv("x.csv", index=False)
    save_libsvm(rows, "x.svm")
    for training in ["x.csv --label kind", "x.svm"]:
        program.run(f"fit {training} --features {features} --model lda -o m")
        expected = program.table("predict m x.csv --proba")
        pd.testing.assert_frame_equal(program.table("predict m x.svm --proba"), expected)
        assert program.json("evaluate m x.svm")["accuracy"] > 0.95


def test_libsvm_has_no_index_for_a_label_that_was_a_column(program, rows):
    program.run(f"fit {save_unnamed(rows[['y', *FEATURES]], 'n.csv')} --label x1 --model lda -o m")
    save_libsvm(rows, "x.svm")
    assert program.json("evaluate m x.svm")["accuracy"] == 1


def test_libsvm_from_zero_whose_first_feature_is_always_zero(program):
    x, y = load_digits(return_X_y=True)
    np.save("x.npy", x)
    np.save("y.npy", y)
    dump_svmlight_file(x, y, "plain.svm")
    dump_svmlight_file(x, y, "noted.svm", comment="digits")
    program.run("fit x.npy --labels y.npy --model multinomial-nb -o m")
    expected = program.run("predict m x.npy").stdout
    assert program.quiet("predict m plain.svm --index-base 0").stdout == expected
    assert program.quiet("predict m noted.svm").stdout == expected
    program.warns("predict m plain.svm", "the highest is 63", "--index-base 0")
    program.run("fit noted.svm --model multinomial-nb -o m")
    assert program.quiet("predict m x.npy").stdout == expected
    dump_svmlight_file(x, y, "from-one.svm", zero_based=False)
    assert program.quiet("predict m from-one.svm --index-base 1").stdout == expected
    program.warns("predict m from-one.svm", "--index-base 1")
    program.fails("predict m plain.svm --index-base 2", "0 or 1", status=2)


@pytest.mark.parametrize("width", [6, 90])
@pytest.mark.parametrize(
    "model",
    [
        "qda --shrinkage 0.3",
        "lda --shrinkage 0.3",
        "gaussian-nb",
        "multinomial-nb",
        "bernoulli-nb",
        "bernoulli-nb --binarize -1",
        "categorical-nb",
        "naive-bayes",
        "lda --unit-length --shrinkage 0.3",
    ],
)
def test_libsvm_statistics_merge_at_any_widths(program, model, width):
    x = np.random.default_rng(0).integers(1, 4, (60, width))
    x[:30, 3:] = x[:30, 0] = 0
    y = np.arange(60) % 2
    dump_svmlight_file(x[:30], y[:30], "narrow.svm")
    dump_svmlight_file(x[30:], y[30:], "wide.svm")
    for name in ("narrow", "wide"):
        gathering = model.partition(" --shrinkage")[0]
        program.run(f"stats {name}.svm --model {gathering} -o {name}.stats")
    program.run(f"fit narrow.svm wide.svm --model {model} -o m")
    expected = program.table("predict m wide.svm --log-proba")
    for inputs in ["narrow.stats wide.stats", "wide.stats narrow.stats", "narrow.stats wide.svm"]:
        program.run(f"fit {inputs} --model {model} -o m")
        np.testing.assert_allclose(
            program.table("predict m wide.svm --log-proba"), expected, 1e-7, 1e-9
        )


def test_libsvm_statistics_of_two_bases_are_refused(program, rows):
    for base in (0, 1):
        save_libsvm(rows, f"{base}.svm", zero_based=base == 0, comment="says its base")
        program.run(f"stats {base}.svm --model lda -o {base}.stats")
    program.fails("fit 0.stats 1.stats -o m", "count from 0")
    program.run("fit 0.svm 1.svm --model lda -o both")
    np.testing.assert_allclose(program.json("inspect both")["means"], rows.groupby("y").mean())


@pytest.mark.filterwarnings("ignore:.*index")
@pytest.mark.parametrize("name", [None, "customer"])
def test_a_stored_index_is_no_feature(program, rows, name, either_arrow):
    indexed = rows.set_axis(pd.Index(np.arange(150) ** 2, name=name))
    dd.from_pandas(indexed, 3).to_parquet("folder")
    indexed.to_parquet("t.parquet")
    indexed.to_feather("t.arrow")
    for data in ["folder", "t.parquet", "t.arrow", indexed, pa.Table.from_pandas(indexed)]:
        assert list(bb.fit(data, model="lda", label="y").feature_names_in_) == FEATURES
    if name:
        program.warns("fit t.parquet --model lda --label y -o m", "'customer' is the index")
        assert bb.fit("t.parquet", model="lda", label="y", features=["a", name]).n_features_in_ == 2


@pytest.mark.parametrize("name", ["flowers_scale", "flowers.txt", "flowers.gz", "flowers.t"])
def test_libsvm_is_known_by_its_lines(program, rows, name):
    save_libsvm(rows, "t.svm", comment="a comment, with commas")
    text = Path("t.svm").read_bytes()
    program.write(name, gzip.compress(text) if name.endswith("gz") else text)
    program.quiet(f"fit {name} --model lda -o other")
    np.testing.assert_allclose(program.json("inspect other")["means"], rows.groupby("y").mean())


def test_the_format_can_be_stated(program, rows):
    save_libsvm(rows, "misnamed.csv")
    Path("t.csv").rename("t.svm")
    rows.to_parquet("t.parquet")
    expected = program.run("predict m t.parquet --format parquet").stdout
    assert program.quiet("predict m misnamed.csv --format libsvm").stdout == expected
    assert program.quiet("predict m t.svm --format csv").stdout == expected
    program.fails("predict m t.parquet --format csv", "is not csv")
    program.fails("predict m t.svm --format xlsx", "give csv, libsvm", status=2)


@pytest.mark.parametrize(
    "line",
    [
        "$BB fit <(cat t.csv) --model lda --label y -o piped",
        "$BB fit <(head -n 70 t.csv) <(sed 2,70d t.csv) --model lda --label y -o piped",
        "$BB fit <(cat t.parquet) --model lda --label y -o piped",
        "$BB fit <(cat x.npy) --labels <(cat y.npy) --model lda -o piped",
        "$BB fit <(head -n 70 t.svm) <(tail -n +71 t.svm) --model lda -o piped",
        "cat t.svm | $BB fit - --model lda -o piped",
        "$BB stats t.csv --model lda --label y -o - | $BB fit - -o piped",
        "$BB fit t.csv --model lda --label y -o /dev/stdout | cat > piped",
        "mkfifo a b; (cat t.csv > a; cat t.csv > b) & $BB fit a b --model lda --label y -o piped",
    ],
)
def test_pipes_serve_as_files(program, rows, line):
    rows.to_parquet("t.parquet")
    save_libsvm(rows, "t.svm")
    np.save("x.npy", rows[FEATURES])
    np.save("y.npy", rows.y)
    assert (done := program.shell(line)).returncode == 0, done.stderr
    np.testing.assert_allclose(program.json("inspect piped")["means"], rows.groupby("y").mean())


def test_a_model_and_a_loss_table_come_through_pipes(program, rows):
    program.write("loss.csv", "true,0,1,2\n0,0,1,1\n1,1,0,1\n2,1,1,0\n")
    done = program.shell("$BB predict <(cat m) <(cat t.csv) --loss <(cat loss.csv) -o >(cat)")
    assert done.stdout == program.run("predict m t.csv --loss loss.csv").stdout, done.stderr


def test_names_may_have_commas(program, rows):
    named = rows.rename(columns={"a": "length, cm", "b": "c,d", "y": "kind, true"})
    named.assign(**{"id,code": 7}).to_csv("n.csv", index=False)
    fit = ["fit n.csv --model naive-bayes -o m --label", "kind, true"]
    program.run(*fit, "--ignore", "id,code", "--gaussian", "length, cm,c")
    assert program.json("inspect m")["features"] == ["length, cm", "c,d", "c", "d"]
    kept = program.table("predict m n.csv --keep", 'id,code,c,d,"c,d"')
    assert list(kept) == ["id,code", "c", "d", "c,d", "prediction"]


def test_kept_nested_values_reach_csv_as_json(program, rows, either_arrow):
    nested = {
        "tags": ["a,b", 'say "hi"', None],
        "where": {"x": 1.5, "near": [True, None], "name": "Zoë", "nan": float("nan")},
    }
    table = pl.from_pandas(rows[:2]).hstack(pl.DataFrame([nested, {}])).to_arrow()
    table = table.append_column(
        "map", pa.array([[(1, "one")], []], pa.map_(pa.int8(), pa.string()))
    )
    bb.predict("m", table, keep=["tags", "where", "map"], output="out.csv")
    assert pd.read_csv("out.csv", keep_default_na=False).iloc[:, :3].to_numpy().tolist() == [
        [
            '["a,b","say \\"hi\\"",null]',
            '{"x":1.5,"near":[true,null],"name":"Zoë","nan":null}',
            '{"1":"one"}',
        ],
        ["", "", "{}"],
    ]


@pytest.mark.parametrize("kind", [pl.Categorical, pl.Enum(["elm", "oak"]), pl.String])
@pytest.mark.parametrize("output", ["out.parquet", "out.arrow", "out.csv"])
def test_kept_text_of_polars(program, rows, kind, output, either_arrow):
    trees = pl.Series(["oak", "elm", None] * 50).cast(kind)
    pl.from_pandas(rows.assign(a=rows.a.mask(rows.index == 1))).with_columns(tree=trees).write_ipc(
        "p.arrow"
    )
    with pytest.warns(bb.DataWarning, match="1 bad row"):
        bb.predict("m", "p.arrow", keep=["tree"], output=output, on_bad_row="skip", batch_rows=64)
    read = {"parquet": pl.read_parquet, "arrow": pl.read_ipc, "csv": pl.read_csv}[output[4:]]
    assert read(output)["tree"].to_list() == ["oak", *trees[2:]]


def test_a_report_of_rows_with_missing_features(program, rows):
    rows.assign(a=rows.a.mask(rows.index % 5 == 0)).to_csv("gaps.csv", index=False)
    program.run("evaluate m gaps.csv --marginalise --report r.html")
    assert "nan" not in Path("r.html").read_text().split()
    assert "Fisher" in Path("r.html").read_text()
