import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

FIT = "fit x.npy --labels y.npy --model qda -o m"


@pytest.fixture
def arrays(iris):
    # Whole numbers, which every type holds exactly.
    x, y = (iris.iloc[:, :4].to_numpy() * 10).round(), np.repeat([3, 20, 100], 50)
    np.save("x.npy", x)
    np.save("y.npy", y)
    return x, y


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f8", ">f8", "<f4", ">f4", "f2", "i1", ">i2", "i8", "u4"])
def test_every_numeric_type_and_order(program, arrays, dtype, order):
    x, y = arrays
    x = x if dtype == "u4" else x - 30
    np.save("x.npy", x.astype(dtype, order=order))
    program.run(f"{FIT} --batch-rows 37")
    program.run("predict m x.npy --proba --keep x2 --batch-rows 64 --precision f64 -o out.npy")
    peer = QuadraticDiscriminantAnalysis().fit(x, y)
    expected = np.column_stack([x[:, 1], peer.predict(x), peer.predict_proba(x)])
    np.testing.assert_allclose(np.load("out.npy"), expected, rtol=0, atol=1e-11)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (np.array([-1.0, 2.5, 10.0], "f4"), ["-1", "2.5", "10"]),
        (np.array([1, 2**63, 2**63 + 1], "u8"), ["1", str(2**63), str(2**63 + 1)]),
        (np.array(["a", "größe", "語😀"]), ["a", "größe", "語😀"]),
        (np.array([b"a", b"bb", b"c"]), ["a", "bb", "c"]),
        (np.array([False, True, True]), ["False", "True"]),
    ],
)
def test_label_types(program, arrays, labels, classes):
    np.save("y.npy", np.repeat(labels, 50))
    program.run(FIT)
    assert (
        json.loads(program.run("evaluate m x.npy --labels y.npy --json").stdout)["classes"]
        == classes
    )


def test_predictions_alone_are_a_vector(program, arrays, iris):
    np.save("plain.npy", iris.iloc[:, :4].to_numpy())
    assert "its place" in program.run("predict iris.model plain.npy -o out.npy").stderr
    assert (np.load("out.npy") == np.repeat([0, 1, 2], 50)).sum() == 147


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["float16", ">f4", "<f8", "int8", ">u2", "i8"])
def test_every_type_and_order_is_written(program, arrays, dtype, order):
    program.run(FIT)
    command = f"predict m x.npy --keep x1,x4 --batch-rows 64 {'--proba' * ('f' in dtype)}"
    program.run(f"{command} -o out.npy --npy-type {dtype} --npy-order {order}")
    found = np.load("out.npy")
    assert (found.dtype, np.isfortran(found)) == (np.dtype(dtype), order == "F")
    text = io.StringIO(program.run(command).stdout)
    assert np.array_equal(found, np.loadtxt(text, delimiter=",", skiprows=1).astype(dtype))


def test_integers_stay_integers(program, arrays):
    program.run(FIT)
    ids = 2**62 + np.arange(150)
    np.save("ids.npy", np.column_stack([arrays[0].astype(">i8"), ids]).astype(">i8"))
    for name in ("out.npy", "out.parquet"):
        program.run(f"predict m ids.npy --keep x5 -o {name}")
    assert np.load("out.npy")[:, 0].tolist() == ids.tolist()
    assert pd.read_parquet("out.parquet").x5.tolist() == ids.tolist()
    program.fails("predict m ids.npy --keep x5 --npy-type i4 -o x5.npy", str(2**62), "--npy-type")
    program.fails("predict m x.npy --proba --npy-type i4 -o p.npy", "float type", status=2)


def test_text_numbers_read_back_exactly(program, arrays):
    for dtype in ("f4", "f8"):
        np.save("x.npy", arrays[0].astype(dtype))
        program.run(FIT)
        program.run("predict m x.npy --log-proba -o out.npy")
        text = program.table("predict m x.npy --log-proba").to_numpy(dtype)
        assert np.array_equal(text, np.load("out.npy"))


def test_labels_and_unused_columns_inside_the_matrix(program, arrays):
    x, y = arrays
    np.save("all.npy", np.column_stack([y, np.arange(150), x]))
    program.run("fit all.npy --label x1 --features x6,x5,x4,x3 --model qda -o m")
    assert json.loads(program.run("evaluate m all.npy --json").stdout)["errors"] == 3
    assert program.table("predict m x.npy").equals(program.table("predict m all.npy"))


def test_shards_with_their_labels(program, arrays):
    for name, array in zip("xy", arrays, strict=True):
        np.save(f"{name}1.npy", array[:60])
        np.save(f"{name}2.npy", array[60:])
    program.run("fit x1.npy x2.npy --labels y1.npy,y2.npy --model qda -o m")
    assert json.loads(program.run("evaluate m x.npy --labels y.npy --json").stdout)["errors"] == 3


@pytest.mark.parametrize(
    ("name", "array", "parts"),
    [
        ("x", np.zeros((150, 2, 2)), ["x.npy has 3 dimensions"]),
        ("x", np.zeros((150, 4), complex), ["'<c16'", "astype"]),
        ("x", np.zeros(150, "f4,f4"), ["records"]),
        ("x", np.full((150, 4), "a"), ["holds text"]),
        ("x", np.where(np.arange(600) == 42, np.inf, 1).reshape(150, 4), ["row 11, column 'x3'"]),
        ("y", np.zeros(150, object), ["y.npy holds Python objects"]),
        ("y", np.zeros(149), ["x.npy, row 150", "y.npy ends first"]),
        ("y", np.zeros(151), ["more labels than the data's 150 rows"]),
        ("y", np.zeros((150, 3)), ["3 columns", "argmax"]),
        ("y", np.where(np.arange(150) == 7, np.nan, 1), ["y.npy, row 8", "missing"]),
    ],
)
def test_bad_arrays_are_named(program, arrays, name, array, parts):
    np.save(f"{name}.npy", array)
    program.fails(FIT, *parts)


def test_damaged_files_are_named(program, arrays):
    content = (program.folder / "x.npy").read_bytes()
    for damaged, part in [
        (content[:-1], "cut short"),
        (content + content, "one array"),
        (content[:40], "damaged header"),
        (b"\x93NUMPY\2\0\xff\xff\xff\x7f{", "limit is 1048576"),
        (content.replace(b"(150, 4), }" + b" " * 5, b"(0, 40000000), }"), "1 to 2000000"),
        (content.replace(b"(150, 4), }" + b" " * 15, b"(150000000000000000, 4), }"), "cut short"),
        (b"a,b\n1,2\n", "not an NPY file"),
    ]:
        program.write("x.npy", damaged)
        program.fails(FIT, "x.npy", part)


def test_the_wrong_width_is_refused(program, arrays):
    program.run(FIT)
    np.save("wide.npy", np.zeros((3, 5)))
    program.fails("predict m wide.npy", "5 columns for the 4 features")


@pytest.mark.parametrize("value", ["abc", str(2**53 + 1)])
def test_kept_values_that_npy_would_alter_are_refused(program, iris, value):
    iris.assign(id=value).to_csv("ids.csv", index=False)
    program.fails("predict iris.model ids.csv --keep id -o out.npy", value, "write CSV")
