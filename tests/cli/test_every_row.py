"""Every row is read once, or there is a message; and nothing is destroyed or misplaced."""

import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import batchbayes as bb


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/00.json", "Delta"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/a", "Hudi"),
    ],
)
def test_a_table_with_a_log_is_refused(program, rows, log, kind):
    for path in (Path("lake/table", log), Path("lake/table/data/old.parquet")):
        path.parent.mkdir(parents=True)
        rows.to_parquet(path)
    for folder in ["lake", "lake/table", "lake/table/data"]:
        program.fails(f"predict m {folder}", kind, "export it to Parquet")
    assert len(program.table("predict m lake/table/data/old.parquet")) == 150


def test_files_without_extensions_in_a_folder(program, rows):
    Path("hive/_day=1").mkdir(parents=True)
    rows[:50].to_parquet("hive/000001_0")
    rows[50:70].to_parquet("hive/_day=1/part-0.parquet")
    rows[70:100].to_feather("hive/arrow-batch")
    rows[100:].to_csv("hive/part-00000", index=False)
    program.write("hive/part-00001", "")
    program.write("hive/README", "About these files\n")
    rows.to_parquet("hive/part-0.parquet.bak")
    assert list(program.table("predict m hive --keep a").a) == list(rows.a)
    program.warns("predict m hive", "README is passed over", ".bak is passed over")


def test_links_lead_to_each_file_once(program, rows):
    for folder in ("data/2024", "elsewhere"):
        Path(folder).mkdir(parents=True)
    rows[:100].to_csv("data/2024/a.csv", index=False)
    rows[100:].to_csv("elsewhere/b.csv", index=False)
    links = {"0-latest": "2024", "a.csv": "2024/a.csv", "2024/loop": "..", "up": ".."}
    for name, target in (links | {"more": "../elsewhere", "more-again": "more"}).items():
        Path("data", name).symlink_to(target)
    assert list(program.table("predict m data --keep a").a) == list(rows.a)
    program.warns("predict m data", "0-latest is passed over")
    program.warns("predict m data/2024/a.csv data/a.csv", "given twice")


@pytest.mark.parametrize("delimiter", ["\t", ","])
def test_quotes_that_swallow_rows(program, rows, delimiter):
    notes = ["note"] + [{9: '"big', 59: 'about 5"'}.get(i, "ok") for i in range(150)]
    lines = rows.to_csv(sep=delimiter, index=False).splitlines()
    program.write(
        "q.txt", "".join(f"{a}{delimiter}{b}\n" for a, b in zip(lines, notes, strict=True))
    )
    program.warns("predict m q.txt", "line 11: a quoted value runs on to line 61")
    rows.assign(note="Dear all,\nwe meet at 5, or so.").to_csv(
        "prose.txt", sep=delimiter, index=False
    )
    program.quiet("predict m prose.txt")


def test_an_arrow_stream_has_to_end_once(program, rows, either_arrow):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, pa.Schema.from_pandas(rows)) as writer:
        writer.write_table(pa.Table.from_pandas(rows))
    whole = sink.getvalue().to_pybytes()
    for name, content in [("whole", whole), ("cut", whole[:-8]), ("twice", whole * 2)]:
        program.write(f"{name}.arrows", content)
    program.quiet("predict m whole.arrows")
    assert "cut short" in program.shell("cat cut.arrows | $BB predict m -").stderr
    with pytest.warns(bb.DataWarning, match="may be cut short"):
        assert bb.evaluate("m", "cut.arrows")["rows"] == 150
    with pytest.raises(ValueError, match="goes on after the end"):
        bb.evaluate("m", "twice.arrows")


@pytest.mark.parametrize("name", ["totals.csv", "totals.parquet"])
def test_a_row_of_totals(program, rows, name):
    table = pd.concat([rows.astype({"y": str}), rows.sum().round(1).to_frame().T.assign(y="Total")])
    table.to_csv("totals.csv", index=False)
    table.reset_index(drop=True).to_parquet("totals.parquet")
    program.warns(f"predict m {name} --batch-rows 50", "row of totals")
    program.warns(f"fit {name} --model lda --label y -o m", "row of totals")


def damage(part, how):
    content = part.read_bytes()
    part.unlink()
    if how == "zeros":
        middle = len(content) // 3
        part.write_bytes(content[:middle] + bytes(4096) + content[middle + 4096 :])
    if how == "cut":
        part.write_bytes(content[:-100])


@pytest.mark.parametrize("how", ["zeros", "cut", "gone"])
def test_only_whole_parts_count(program, many, how, either_arrow):
    def predict(**options):
        return bb.predict(
            "many.model", "many.parquet", proba=True, output="out/", resume=True, **options
        )

    predict(shard="0/2")
    damage(sorted(Path("out").glob("part-*"))[1], how)
    with pytest.warns(bb.DataWarning, match="missing or damaged"):
        predict(shard="1/2")
    assert not Path("out/_SUCCESS").exists()
    assert predict(shard="0/2").rows == 8192
    assert Path("out/_SUCCESS").exists()
    expected = pd.read_parquet("out")
    assert len(expected) == len(many)
    damage(sorted(Path("out").glob("part-*"))[2], how)
    assert predict().rows == 8192
    pd.testing.assert_frame_equal(pd.read_parquet("out"), expected)


def test_a_finished_folder_that_lost_a_part(program, many):
    program.run("predict many.model many.parquet --keep a,b,c,d -o out/")
    sorted(Path("out").glob("part-*"))[-1].unlink()
    program.warns("predict many.model out", "has lost its part")


@pytest.mark.parametrize(
    "command",
    [
        "predict m t.csv -o nosuchscheme://bucket/scores/",
        "predict m t.csv -o nosuchscheme:/bucket/scores/",
        "predict m nosuchscheme://bucket/t.csv",
        "predict nosuchscheme://bucket/m t.csv",
        "fit t.csv --model lda --label y -o nosuchscheme://m",
        "evaluate m t.csv --report nosuchscheme://r.html",
    ],
)
def test_a_url_is_no_local_path(program, rows, command):
    program.fails(command, "is a URL", status=2)
    assert not Path("nosuchscheme:").exists()


def test_python_expands_the_home_folder_and_refuses_urls(program, rows, monkeypatch):
    program.fails("predict m t.csv -o ~/scores/", "was not expanded", status=2)
    Path("home").mkdir()
    monkeypatch.setenv("HOME", str(Path("home").resolve()))
    model = bb.load("m")
    model.save("~/m")
    model.to_onnx("~/m.onnx")
    bb.predict("~/m", "t.csv", output="~/scores/")
    assert sorted(os.listdir("home")) == ["m", "m.onnx", "scores"]  # noqa: PTH208
    for write in (model.save, model.to_onnx):
        with pytest.raises(ValueError, match="is a URL"):
            write(Path("nosuchscheme://bucket/m"))


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", "-"])
def test_standard_output_is_appended_to_by_any_name(program, rows, name):
    program.write("log", "precious\n")
    assert program.shell(f"$BB predict m t.csv -o {name} >> log").returncode == 0
    assert Path("log").read_text() == "precious\n" + program.run("predict m t.csv").stdout


@pytest.mark.parametrize(
    "line",
    [
        "tune x.npy --labels y.npy --model lda --report y.npy",
        "predict m t.csv >> t.csv",
        "predict m t.csv -o /dev/stdout >> m",
        "evaluate m t.csv --json >> t.csv",
        "predict m - -o t.csv < t.csv",
        "evaluate m t.csv --outliers x.npy --report x.npy",
        "bench t.csv --label y --report t.csv",
    ],
)
def test_no_output_goes_over_an_input(program, rows, line):
    np.save("x.npy", rows[list("abcd")])
    np.save("y.npy", rows.y)
    before = program.files()
    assert "is an input" in program.shell(f"$BB {line}").stderr
    assert program.files() == before


def test_an_output_goes_where_its_link_leads(program, rows):
    Path("latest.csv").symlink_to("today.csv")
    program.run("predict m t.csv -o latest.csv")
    assert len(pd.read_csv("today.csv")) == 150


def test_closed_standard_streams_do_no_harm(program, rows):
    rows.to_csv("warns.csv", index=False, header=False)
    expected = program.run("predict m t.csv").stdout
    for closing in ["2>&-", ">&- 2>&-", "<&- >&- 2>&-"]:
        assert program.shell(f"$BB predict m t.csv t.csv -o twice.csv {closing}").returncode == 0
        assert Path("twice.csv").read_text() == expected + expected.partition("\n")[2]
    assert "it is closed" in program.shell("$BB predict m t.csv >&-").stderr
    assert program.shell("$BB predict m - <&-").returncode == 1


def test_control_codes_never_reach_a_terminal(program, rows):
    names = {0: "\x1b[31mred", 1: "\x9b32mgreen", 2: "\u202eeulb"}
    table = rows.assign(y=rows.y.map(names), **{"\x1b[2J": 1})
    table.rename(columns={"y": "y\x07"}).to_csv("e.csv", index=False)
    commands = ["fit e.csv --model lda --label y\x07 -o m", "inspect m", "inspect m --json"]
    for command in [*commands, "evaluate m e.csv", "predict m e.csv --proba", "predict m t.csv"]:
        screen, terminal = pty.openpty()
        job = subprocess.Popen([program.path, *command.split()], stdout=terminal, stderr=terminal)
        os.close(terminal)
        shown = b""
        with os.fdopen(screen, "rb", buffering=0) as lines, pytest.raises(OSError):
            while True:
                shown += lines.read(4096)
        job.wait()
        assert shown and not set(shown.decode().replace("\r\x1b[K", "")) & set("\x1b\x9b\x07\u202e")
    program.run("predict m e.csv -o out.csv")
    assert set(pd.read_csv("out.csv").prediction) == set(names.values())
