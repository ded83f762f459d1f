import numpy as np
import pandas as pd
import pytest

BAD = [0, 17, 64, 65, 120, 149]


@pytest.fixture
def dirty(program, iris):
    """dirty.csv, and in clean.csv the same without its bad rows."""
    iris.insert(0, "id", range(150))
    iris.drop(BAD).to_csv("clean.csv", index=False)
    table = iris.astype(str)
    table.loc[BAD, "petal_width"] = ["", "inf", "tall", "1e200", "NA", "1|2"]
    program.write("dirty.csv", table.to_csv(index=False).replace("|", ","))
    return iris


@pytest.mark.parametrize("output", ["out.csv", "out.parquet", "out.npy"])
def test_null_keeps_each_rows_place_and_skip_says_that_it_does_not(program, dirty, output):
    def scores(data):
        options = f"--keep id --top-k 2 --batch-rows 32 -o {output}"
        errors = program.run(f"predict iris.model {data} --cross-check 99 {options}").stderr
        if output.endswith("npy"):
            return pd.DataFrame(np.load(output)), errors
        return (pd.read_csv if output.endswith("csv") else pd.read_parquet)(output), errors

    expected, _ = scores("clean.csv")
    skipped, errors = scores("dirty.csv --on-bad-row skip")
    assert skipped.equals(expected)
    assert "6 bad rows skipped, so the output's rows no longer line up" in errors
    assert "The first: dirty.csv, line 2, column 'petal_width': the value is missing" in errors

    nulled, errors = scores("dirty.csv --on-bad-row null")
    assert nulled.iloc[:, 0].astype(int).tolist() == list(range(150))
    assert nulled.iloc[BAD, 1:].isna().all(axis=None)
    assert nulled.drop(BAD).reset_index(drop=True).equals(expected)
    assert "6 bad rows kept, with empty results" in errors
    assert "0 bad rows" in scores("clean.csv --on-bad-row null")[1]


def test_an_empty_result_alone_is_still_a_row(program, dirty):
    assert program.table("predict iris.model dirty.csv --on-bad-row null").shape == (150, 1)
    program.fails("predict iris.model dirty.csv", "dirty.csv, line", "--on-bad-row")


@pytest.mark.parametrize("model", ["qda", "lda", "logistic --l2 1"])
def test_other_verbs_leave_bad_rows_out(program, dirty, model):
    for name in ("clean", "dirty"):
        options = f"--label species --ignore id --on-bad-row skip --model {model}"
        errors = program.run(f"fit {name}.csv {options} -o {name}.model").stderr
    assert "6 bad rows left out" in errors and "to 144 rows" in errors
    assert program.json("inspect dirty.model") == program.json("inspect clean.model")
    found = program.json("evaluate clean.model dirty.csv --on-bad-row null")
    assert found == program.json("evaluate clean.model clean.csv") | {"bad_rows": 6}
    if model == "lda":
        found = program.table("project clean.model dirty.csv --on-bad-row skip")
        assert found.equals(program.table("project clean.model clean.csv"))


def test_what_is_bad_depends_on_the_model(program):
    rows = ["1,2,1,a", ",3,1,a", "2,1,1,b", "4,-1,1,only", "3,3,1,", "3,3,-1,b", "inf,1,0,b"]
    program.write("t.csv", "u,v,w,y\n" + "\n".join(rows) + "\n")
    for model, bad, classes in (("gaussian-nb", 2, 3), ("multinomial-nb", 3, 2)):
        done = program.run(f"fit t.csv --label y --weight w --model {model} --on-bad-row skip -o m")
        assert f"{bad} bad rows" in done.stderr and f"{classes} classes" in done.stderr


def test_a_row_that_is_impossible_in_every_class(program):
    program.write("t.svm", "a 1:2\nb 2:1\n")
    program.run("fit t.svm --model multinomial-nb --alpha 0 -o m")
    program.write("new.svm", "b 2:1\ra 1:1 2:1\ra 1:x\ra 1:5\r")
    done = program.run("predict m new.svm --on-bad-row null")
    assert done.stdout == 'prediction\nb\n""\n""\na\n'
    assert "new.svm, line 2: the row is impossible in every class" in done.stderr
    assert program.json("evaluate m new.svm --on-bad-row skip")["confusion"] == [[1, 0], [0, 1]]
