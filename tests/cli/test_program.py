import json
import re
import resource
import signal

import pytest

FIT = "fit iris.csv --label species -o m --model"


@pytest.mark.parametrize(
    "verb",
    [
        "",
        "fit",
        "stats",
        "predict",
        "evaluate",
        "inspect",
        "project",
        "sample",
        "devices",
        "tune",
        "bench",
    ],
)
def test_every_help_has_an_example(program, verb):
    assert f"Example:\n  batchbayes {verb}" in program.run(f"{verb} --help").stdout


@pytest.mark.parametrize(
    ("command", "part"),
    [
        ("", "Usage"),
        ("train", "--help"),
        ("fit iris.csv --model qda -o m", "--label"),
        (f"{FIT} svm", "choose from qda, lda, gaussian-nb"),
        (f"{FIT} qda --shrinkage 2", "from 0 to 1"),
        (f"{FIT} qda --priors 0.5,0.5", "'setosa', 'versicolor', 'virginica'"),
        (f"{FIT} qda --priors even", "'even' is not a number"),
        (f"{FIT} qda --threads -1", "--threads"),
        (f"{FIT} qda --features species", "one role"),
        ("fit iris.csv --label species --model qda -o ./iris.csv", "is an input"),
        ("predict iris.model iris.csv -o iris.model", "is an input"),
        ("predict iris.model iris.csv --top-k 4", "3 classes"),
        ("predict iris.model iris.csv -o out.xlsx", ".csv"),
        ("predict iris.model iris.csv --keep species,species", "two columns"),
    ],
)
def test_a_wrong_call_exits_with_2(program, iris, command, part):
    program.fails(command, part, status=2)


@pytest.mark.parametrize(
    ("command", "part"),
    [
        ("predict iris.model iris.csv absent.csv", "absent.csv: No such file"),
        ("predict iris.csv iris.model", "order of the arguments"),
        ("predict iris.model iris.csv -o absent/out.csv", "folder"),
        ("fit iris.csv --label species --model qda -o absent/m", "no folder absent"),
        ("fit digits.csv --label digit --model qda -o iris.model", "--shrinkage"),
    ],
)
def test_a_failed_job_exits_with_1(program, iris, command, part):
    program.fails(command, part)


def test_a_late_bad_row_leaves_the_old_output(program, iris):
    program.write("out.csv", "old")
    iris.loc[140, "petal_length"] = None
    iris.to_csv("gap.csv", index=False)
    program.fails(
        "predict iris.model gap.csv --batch-rows 16 -o out.csv",
        "gap.csv, line 142, column 'petal_length'",
    )


def test_a_failed_write_leaves_the_old_output(program, iris):
    def allow_small_files_only():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    for command in (
        f"{FIT} qda".replace("-o m", "-o wine.csv"),
        "predict iris.model iris.csv -o wine.csv",
    ):
        program.fails(
            command, "cannot write wine.csv", "make room", preexec_fn=allow_small_files_only
        )


def test_an_unknown_true_class_is_located(program, iris):
    iris.loc[3, "species"] = "rose"
    iris.to_csv("rose.csv", index=False)
    program.fails("evaluate iris.model rose.csv", "line 5, column 'species'", "'rose'")


def test_the_cross_check_passes_and_fails(program, iris):
    done = program.run("predict iris.model iris.csv --cross-check 40")
    assert float(re.search(r"of 40 rows.* is (\S+), and", done.stderr)[1]) < 1e-12
    assert done.stdout == program.run("predict iris.model iris.csv").stdout
    iris.iloc[:, :4] += 1e6
    iris.to_csv("far.csv", index=False)
    program.run("fit far.csv --label species --model qda -o m")
    program.fails(
        "predict m far.csv --cross-check 150 --precision f32 -o out.csv", "--precision f64"
    )


def test_threads_change_no_byte_of_the_model(program):
    for threads in (1, 2):
        program.run(f"fit digits.csv --label digit --model lda --threads {threads} -o m{threads}")
    assert (program.folder / "m1").read_bytes() == (program.folder / "m2").read_bytes()


def test_tf32_says_that_it_waives_the_bound(program, iris):
    command = "predict iris.model iris.csv --backend cpu"
    coarse = program.run(f"{command} --precision tf32")
    assert coarse.stderr.count("waives the accuracy bound") == 1
    assert coarse.stdout == program.run(f"{command} --precision f32").stdout
    program.fails(f"{command} --precision tf32 --gpu-kernels fma", "tensor kernels", status=2)
    program.fails(f"{command} --gpu-kernels fast", "auto, fma", status=2)


def test_cuda_never_falls_back(program, iris, programs):
    devices = json.loads(program.run("devices --json").stdout)
    assert devices["cpu"]["instruction_sets"][0] in program.run("devices").stdout
    if (programs.parent / "lib/libbatchbayes_cuda.so").exists():
        assert "CUDA module" not in (devices["cuda_problem"] or "")
    if devices["gpus"]:
        assert " on cuda;" in program.run(f"{FIT} qda --backend cuda").stderr
    else:
        for command in (f"{FIT} gaussian-nb", "predict iris.model iris.csv"):
            program.fails(f"{command} --backend cuda", devices["cuda_problem"], "--backend cpu")
