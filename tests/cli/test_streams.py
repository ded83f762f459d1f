import gzip
import os
import pty
import re
import subprocess

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

SUMMARY = r" on cpu; .*reading \d+\.\d+ s, computing \d+\.\d+ s and writing \d+\.\d+ s$"


@pytest.mark.parametrize("name", ["csv", "csv.gz", "parquet", "arrow", "arrows", "npy"])
def test_standard_input_takes_every_format(program, iris, name):
    iris.to_csv("t.csv", index=False)
    iris.to_csv("t.csv.gz", index=False)
    iris.to_parquet("t.parquet")
    iris.to_feather("t.arrow")
    np.save("t.npy", iris.iloc[:, :4].to_numpy())
    with pa.ipc.new_stream("t.arrows", pa.table(iris).schema) as writer:
        writer.write_table(pa.table(iris))
    job = program.start(
        "predict iris.model - --proba", stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    output, errors = job.communicate((program.folder / f"t.{name}").read_bytes())
    assert output.decode() == program.run("predict iris.model iris.csv --proba").stdout, errors


def test_text_columns_are_found_in_a_pipe(program, iris):
    text = iris.assign(size=iris.petal_width > 1).to_csv(index=False)
    program.run("fit - --label size --model naive-bayes -o m", input=text)
    assert program.json("inspect m")["families"][-1] == "categorical"


def test_a_folder_is_read_in_the_natural_order_of_its_names(program, iris):
    (program.folder / "data/later").mkdir(parents=True)
    iris["id"] = range(150)
    iris[:20].to_csv("data/day2.csv.gz")
    iris[20:90].to_parquet("data/day10.parquet")
    iris[:0].to_csv("data/day11.csv")
    iris[90:].to_feather("data/later/a.feather")
    for other in ("_SUCCESS", ".hidden.csv", "README.md"):
        program.write(f"data/{other}", "?")
    done = program.run("predict iris.model data --keep id -o out.csv.gz")
    assert "README.md is passed over" in done.stderr
    assert pd.read_csv("out.csv.gz").id.tolist() == list(range(150))
    assert gzip.decompress((program.folder / "out.csv.gz").read_bytes()).count(b"id,") == 1
    for output in ("data/", "data/out.csv", "data/later/scores/"):
        program.fails(f"predict iris.model data -o {output}", "is an input", status=2)


@pytest.mark.parametrize(
    "command",
    [
        "fit many.parquet --model lda --label label -o m",
        "fit many.parquet --model logistic --label label --ignore id -o m",
        "stats many.parquet --model lda --label label -o s.stats",
        "predict many.model many.parquet -o out.csv",
        "evaluate many.model many.parquet",
        "project lda.model many.parquet -o out.arrow",
        "sample many.model --rows 60000 -o out/",
    ],
)
def test_every_verb_shows_its_progress_on_a_terminal_only(program, many, command):
    program.run("fit many.parquet --model lda --label label -o lda.model")
    screen, terminal = pty.openpty()
    with os.fdopen(terminal, "wb") as stream:
        subprocess.run([program.path, *command.split()], stderr=stream, check=True)
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    assert re.search(r"\[[# ]+\] +\d+% .* rows/s, \d+:\d\d left", shown)
    assert re.search(SUMMARY, shown.split("\x1b[K")[-1].rstrip())
    errors = program.run(command.replace("out/", "other/")).stderr
    assert "\r" not in errors and "rows/s" not in errors
    assert re.search("60000 rows.*" + SUMMARY, errors.splitlines()[-1])


def test_order_and_bits_do_not_depend_on_batches_or_threads(program, many):
    command = "predict many.model many.parquet --keep id --log-proba"
    expected = program.run(f"{command} --threads 1").stdout
    assert program.run(f"{command} --batch-rows 113").stdout == expected
    assert [line.split(",")[0] for line in expected.splitlines()[1:]] == list(map(str, many.id))
