import os
import random
import resource
import signal
import subprocess
import time

import pandas as pd
import pyarrow.parquet as pq
import pytest

SCORE = "predict many.model {} --keep id --top-k 2 --part-rows 2000 --batch-rows 512 -o {}/"


def parts(program, name):
    return sorted((program.folder / name).glob("part-*.parquet"))


@pytest.fixture(params=["parquet", "text"])
def data(request, many):
    """Inputs that have some bad rows."""
    many.loc[[5, 30_000, 59_999], "a"] = None
    if request.param == "parquet":
        many.to_parquet("in.parquet", row_group_size=7000)
        return "in.parquet --on-bad-row skip"
    many[:25_001].to_csv("in1.csv.gz", index=False)
    many[25_001:].to_csv("in2.csv", index=False)
    return "in1.csv.gz in2.csv --on-bad-row skip"


def test_a_job_killed_at_random_points_resumes_to_the_same_output(program, data):
    program.run(SCORE.format(data, "whole"))
    total = len(parts(program, "whole"))
    chance = random.Random(1)
    unfinished = 0
    for attempt in range(4):
        name = f"broken{attempt}"
        while len(parts(program, name)) < total:
            # Some kills come at once, and the others a moment after a few more parts.
            wanted = len(parts(program, name)) + chance.choice([0, 1, 4, 9])
            job = program.start(SCORE.format(data, name) + " --resume")
            while job.poll() is None and len(parts(program, name)) < wanted:
                time.sleep(0.0005)
            time.sleep(chance.uniform(0, 0.01))
            job.kill()
            errors = job.communicate()[1]
            assert job.returncode in (0, -signal.SIGKILL), errors
            if 0 < len(parts(program, name)) < total:
                unfinished += 1
                assert not (program.folder / name / "_SUCCESS").exists()
        assert "3 bad rows" in program.run(SCORE.format(data, name) + " --resume").stderr
        assert (program.folder / name / "_SUCCESS").exists()
        for found, expected in zip(parts(program, name), parts(program, "whole"), strict=True):
            assert (found.name, found.read_bytes()) == (expected.name, expected.read_bytes())
    assert unfinished >= 4
    ids = [int(one) for part in parts(program, "whole") for one in pd.read_parquet(part).id]
    assert ids == sorted(set(range(60_000)) - {5, 30_000, 59_999})


def test_shards_share_one_folder(program, data):
    program.run(SCORE.format(data, "whole"))
    jobs = [program.start(SCORE.format(data, "out") + f" --shard {i}/3") for i in (0, 2)]
    for job in jobs:
        assert b"scored" in job.communicate()[1]
    assert (
        "has not finished"
        in program.run(
            "stats out --model bernoulli-nb --label prediction --features top1_proba -o s.stats"
        ).stderr
    )
    program.fails(SCORE.format(data, "out") + " --shard 1/2", "3 shards", status=2)
    program.run(SCORE.format(data, "out") + " --shard 1/3")
    assert (program.folder / "out/_SUCCESS").exists()
    assert pq.read_table("out").equals(pq.read_table("whole"))


def test_resuming_does_only_what_is_missing_or_damaged(program, many):
    command = SCORE.format("many.parquet", "out")
    program.run(command)
    expected = pq.read_table("out")
    program.fails(command, "--resume", status=2)
    first, second, third, *_ = parts(program, "out")
    stamp = first.stat().st_mtime_ns
    second.unlink()
    third.write_bytes(third.read_bytes()[:100])
    assert (
        "kept 28 finished parts, and scored 4000 rows" in program.run(f"{command} --resume").stderr
    )
    assert pq.read_table("out").equals(expected)
    assert first.stat().st_mtime_ns == stamp


def test_resuming_another_job_is_refused(program, many):
    command = SCORE.format("many.parquet", "out") + " --resume"
    program.write("loss.csv", "true,0,1,2\n0,0,1,1\n1,1,0,1\n2,1,1,0\n")
    command += " --loss loss.csv"
    program.run(command)
    parts(program, "out")[3].unlink()
    for options, part in [
        ("--proba", "the output columns"),
        ("--on-bad-row null", "--on-bad-row"),
        ("--precision f64", "--precision"),
        ("--features b,a,c,d", "--features"),
        ("--decimal ,", "the CSV options"),
    ]:
        program.fails(f"{command} {options}", "another job", part)
    program.fails(command.replace("2000", "1000"), "--part-rows")
    program.write("loss.csv", "true,0,1,2\n0,0,1,1\n1,1,0,1\n2,1,5,0\n")
    program.fails(command, "differs in --loss;")
    program.run("fit many.parquet --model qda --label label --ignore id --ridge 0.1 -o many.model")
    program.fails(command, "the model")
    many.loc[31_000, "a"] = 0
    many.to_parquet("many.parquet", row_group_size=7000)
    program.fails(command, "the inputs")


@pytest.mark.parametrize(
    ("options", "part"),
    [
        ("iris.csv --resume -o out.csv", "slash"),
        ("iris.csv --shard 2/2 -o out/", "from 0 to N - 1"),
        ("- --resume -o out/", "pipe"),
        ("iris.csv -o other/", "empty folder"),
    ],
)
def test_wrong_calls(program, iris, options, part):
    (program.folder / "other").mkdir()
    iris.to_parquet("other/part-0.parquet")
    program.fails(f"predict iris.model {options}", part, status=2, input=iris.to_csv())


def test_a_sample_is_the_same_in_shards(program, many):
    for shard in ("0/2", "1/2"):
        program.run(f"sample many.model --rows 1001 --part-rows 100 --shard {shard} -o out/")
    program.run("sample many.model --rows 1001 -o whole.parquet")
    assert pq.read_table("out").equals(pq.read_table("whole.parquet"))


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.parquet", "out.arrow", "out.npy"])
def test_a_full_disk_leaves_the_old_output(program, many, name):
    def allow_small_files_only():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    program.write(name, "old")
    command = f"predict many.model many.parquet --proba -o {name}"
    program.fails(command, f"cannot write {name}", "make room", preexec_fn=allow_small_files_only)


@pytest.mark.parametrize("verb", ["predict", "evaluate"])
def test_standard_output_that_is_full_or_closed(program, many, verb):
    full = os.open("/dev/full", os.O_WRONLY)
    unread, closed = os.pipe()
    os.close(unread)
    for output in (full, closed):
        job = program.start(f"{verb} many.model many.parquet", stdout=output)
        assert b"cannot write to standard output" in job.communicate()[1]
        assert job.returncode == 1
        os.close(output)


@pytest.mark.parametrize("which", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_the_old_output(program, many, which):
    program.write("out.parquet", "old")
    before = program.files()
    job = program.start(
        "predict many.model - --batch-rows 1000 -o out.parquet",
        stdin=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(which, signal.SIG_DFL),
    )
    # This returns only once the job has read nearly all of it, and is waiting for more.
    job.stdin.write(many.to_csv().encode())
    job.send_signal(which)
    assert job.wait() == -which
    assert b"interrupted" in job.stderr.read()
    assert program.files() == before
