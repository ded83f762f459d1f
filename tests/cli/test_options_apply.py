"""An option is applied, or the user is told."""

import itertools
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

import batchbayes as bb

MODELS = [
    "qda",
    "lda",
    "gaussian-nb",
    "bernoulli-nb",
    "categorical-nb",
    "multinomial-nb",
    "complement-nb",
    "naive-bayes",
    "logistic",
]
INPUTS = ["t.csv", "t.parquet", "t.npy", "t.svm", "t.stats"]

# For each option, a value that would change the result if it were applied. A new option needs one.
VALUES = {
    "alpha": "3", "bernoulli": "x1", "binarize": "1.5", "categorical": "x1",
    "centroid-shrinkage": "1", "class": "1", "class-weights": "1,2,3", "components": "1",
    "criterion": "log-loss", "cross-check": "5", "decimal": ",", "delimiter": ";", "device": "1",
    "divisor": "unbiased", "encoding": "utf-16", "exact-categories": "", "exact-text": "",
    "features": "x2,x1", "folds": "3", "format": "arrow", "gaussian": "x3", "gpu-kernels": "fma",
    "header": "", "ignore": "x1", "index-base": "0", "json": "", "keep": "x1", "l2": "2",
    "label": "x3", "labels": "labels.npy", "log-density": "", "log-proba": "", "loss": "loss.csv",
    "mahalanobis": "", "marginalise": "", "max-iterations": "1", "missing": "0",
    "model": "multinomial-nb", "no-header": "", "npy-order": "F", "npy-type": "float32",
    "on-bad-row": "skip", "outliers": "t.csv", "part-rows": "10", "pooling": "0.3", "positive": "1",
    "precision": "f32", "prior-smoothing": "9", "priors": "0.6,0.3,0.1", "proba": "", "rank": "1",
    "relative-mahalanobis": "", "report": "out/r.html", "resident-bytes": "1", "resume": "",
    "ridge": "0.2", "rows": "7", "seed": "5", "shard": "1/2", "shrinkage": "0.2",
    "shrinkage-target": "diagonal", "skip-rows": "2", "tolerance": "0.1", "top-k": "2",
    "unit-length": "", "var-smoothing": "0.5", "weight": "x2",
    "calibrate": "", "coverage": "0.9", "impute": "mean", "log1p": "x1", "max-bad-rows": "0",
    "min-category-rows": "20", "rejects": "out/rejects.csv", "standardise": "",
    "summary": "out/s.json", "threshold": "0.3",
    "keep-all": "", "overwrite": "", "partition-by": "x1",
    "correlation": "", "distance-only": "", "distances": "", "intercept-scaling": "2", "l1": "2",
    "keep-statistics": "", "no-intercept": "", "normalise-weights": "", "pseudo-inverse": "0.9",
}  # fmt: skip
# These say where and how fast a job runs.
CHANGE_NOTHING = {"backend", "batch-rows", "threads", "help", "output"}


def is_true_of_the_data(option, verb, model, data):
    """Such an option is applied, but these rows give it nothing to do."""
    if option in ("decimal", "header", "exact-categories", "exact-text"):
        return data == "t.csv" or option == "exact-text"
    if option == "resident-bytes":
        return model == "logistic"
    if option == "missing":  # A count of 0 adds as little as a missing one.
        return model in ("multinomial-nb", "complement-nb") and verb == "predict"
    if option == "marginalise":
        return model != "logistic"
    if option == "max-bad-rows":
        return True
    if option == "precision":
        return verb in ("predict", "evaluate", "calibrate")
    return option in ("criterion", "model") and (verb == "tune" or model == VALUES["model"])


@pytest.fixture
def tables(program):
    random = np.random.default_rng(0)
    y = np.arange(90) % 3
    x = np.column_stack([random.poisson(1 + y), random.poisson(4 - y), random.integers(2, size=90)])
    table = pd.DataFrame(np.column_stack([x, y]), columns=["x1", "x2", "x3", "x4"])
    table.to_csv("t.csv", index=False)
    table.to_parquet("t.parquet")
    np.save("t.npy", table)
    np.save("labels.npy", y[::-1])
    dump_svmlight_file(x, y, "t.svm", zero_based=False)
    program.write("loss.csv", "true,0,1,2\n0,0,9,9\n1,1,0,1\n2,1,1,0\n")


def outcome(program, words, name):
    """All that a job gives. Jobs run side by side, so each has a folder of its own."""
    Path(name).mkdir()
    job = program.start(" ".join(words).replace("out/", f"{name}/"), stdout=-1)
    text, notes = job.communicate()
    written = [path.read_bytes() for path in sorted(Path(name).iterdir())]
    shutil.rmtree(name)
    return (
        job.returncode,
        text,
        written,
        [line for line in notes.split(b"\n") if b" s, " not in line],
    )


@pytest.mark.parametrize(
    "verb", ["fit", "stats", "tune", "calibrate", "predict", "evaluate", "project", "sample"]
)
def test_every_option_changes_the_result_or_is_objected_to(program, tables, verb):
    options = set(re.findall(r"^  (?:-\w,)?--([\w-]+)", program.run(f"{verb} --help").stdout, re.M))
    assert options - CHANGE_NOTHING <= VALUES.keys()
    learns = verb in ("fit", "stats", "tune")
    pairs = [(model, "t.csv") for model in MODELS]
    pairs += [] if verb == "sample" else itertools.product(["lda", "naive-bayes"], INPUTS[1:])
    idle, tried = [], 0
    for model, data in pairs:
        if model != "logistic":
            program.run(f"stats t.csv --label x4 --model {model} -o t.stats")
        program.run(f"fit t.csv --label x4 --model {model} -o m")
        given = {"backend": "cpu"}
        given |= {"model": model} if learns else {"rows": "5"} if verb == "sample" else {}
        given |= {"label": "x4"} if learns and data != "t.svm" else {}
        given |= {"output": "out/result"} if verb != "evaluate" else {}
        inputs = [data] if learns else ["m"] if verb == "sample" else ["m", data]

        def run(option, given=given, inputs=inputs):
            chosen = given | ({option: VALUES[option]} if option else {})
            flags = [f"--{name} {value}" for name, value in chosen.items()]
            return outcome(program, [verb, *inputs, *flags], f"with-{option}")

        if (plain := run(None))[0] != 0:
            continue
        names = [
            one
            for one in sorted(options - CHANGE_NOTHING)
            if not is_true_of_the_data(one, verb, model, data)
        ]
        with ThreadPoolExecutor(2) as pool:
            for option, result in zip(names, pool.map(run, names), strict=True):
                assert result[0] in (0, 1, 2)
                tried += 1
                if result == plain:
                    idle.append((option, model, data))
    assert idle == []
    assert tried > 50


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ("--model logistic --l2 1 --shrinkage-target diagonal", "nothing is shrunk"),
        ("--model qda --shrinkage-target diagonal", "nothing is shrunk"),
        ("--model qda --shrinkage auto --shrinkage-target diagonal", "a target of its own"),
        ("--model naive-bayes --alpha 2", "every feature is Gaussian"),
        ("--model naive-bayes --binarize 2", "--bernoulli"),
        ("--model lda --precision f32", "float64"),
        ("--model lda --gpu-kernels fma", "ran on the CPU"),
        ("--model lda --header --no-header --label x5 --skip-rows 1", "contradict"),
    ],
)
def test_an_option_that_a_model_only_records_draws_a_warning(program, rows, options, reason):
    program.warns(
        f"fit t.csv {options} -o m" + ("" if "--label" in options else " --label y"), reason
    )


@pytest.mark.parametrize("option", ["--weight", "--ignore", "--features", "--encoding"])
def test_an_empty_value_is_objected_to(program, rows, option):
    done = program.shell(f"$BB fit t.csv --model lda --label y {option} '' -o m")
    assert done.returncode != 0 or f"{option} is empty" in done.stderr


def test_python_jobs_warn_in_their_own_words(rows):
    with pytest.warns(bb.DataWarning, match="delimiter has no effect, since no input is CSV"):
        bb.fit(rows, model="lda", label="y", delimiter=";")


@pytest.mark.parametrize("threshold", [100, -5])
def test_a_threshold_for_one_column_spares_inferred_flags(program, threshold):
    i = np.arange(200)
    table = pd.DataFrame({"flag": i % 2 == 1, "income": i // 2 * 37 % 200 - 50, "y": i % 2})
    table.to_csv("e.csv", index=False)
    options = f"--model naive-bayes --label y --bernoulli income --binarize={threshold}"
    program.run(f"fit e.csv {options} -o m")
    found = program.table("predict m e.csv --proba").proba_1[:2]
    np.testing.assert_allclose(found, [1 / 102, 101 / 102])


def test_no_feature_can_leave_statistics_of_unit_length(program, rows):
    program.run("stats t.csv --model lda --label y --unit-length -o u.stats")
    program.fails("fit u.stats --ignore a -o m", "--unit-length")
    program.quiet("fit u.stats --features d,c,b,a -o m")


@pytest.mark.parametrize(
    ("second", "part"),
    [
        ("b.csv --label site", "--label was 'y' for a.csv, and 'site' for b.csv"),
        ("b.csv --label y --weight w", "--weight was none"),
        ("b.csv --label y --missing=-9", "--missing was none"),
        ("copy.csv --label y", "rows of copy.csv count twice"),
        ("b.csv a.csv --label y", "rows of a.csv count twice"),
    ],
)
def test_statistics_that_do_not_belong_together(program, rows, second, part):
    table = rows.assign(site=["north", "south"] * 75, w=2)
    for name, some in [("a", table[:75]), ("copy", table[:75]), ("b", table[75:])]:
        some.to_csv(f"{name}.csv", index=False)
    options = "--model lda --features a,b,c,d"
    program.run(f"stats a.csv --label y {options} -o first.stats")
    program.run(f"stats {second} {options} -o second.stats")
    program.warns("fit first.stats second.stats -o m", part)
    program.warns("stats first.stats second.stats -o both.stats", part)
    program.warns("fit both.stats -o m", part)
    program.warns(f"fit first.stats {second} -o m", part)
    program.quiet("fit first.stats b.csv -o m")


def test_shards_have_to_cover_the_rows_once(program, many):
    for name in ["0/2", "1/2", "1/4", "3/4"]:
        options = f"--model lda --label label --shard {name}"
        program.quiet(f"stats many.parquet {options} -o {name.replace('/', 'of')}.stats")
    shutil.copy("0of2.stats", "again.stats")
    program.quiet("fit 0of2.stats 1of2.stats -o m")
    program.quiet("stats 0of2.stats 1of4.stats -o most.stats")
    program.quiet("fit most.stats 3of4.stats -o m")
    assert sum(program.json("inspect m")["class_weights"]) == len(many)
    program.warns("fit most.stats -o m", "lack --shard 3/4")
    program.warns("fit 0of2.stats again.stats -o m", "count twice", "lack --shard 1/2")
    program.warns("fit 0of2.stats 1of2.stats 1of4.stats -o m", "count twice")


@pytest.mark.filterwarnings("ignore::batchbayes.DataWarning")
@pytest.mark.parametrize("shrinkage", [None, 0.5, "auto", "oas"])
@pytest.mark.parametrize("kind", [bb.QuadraticDiscriminantAnalysis, bb.LinearDiscriminantAnalysis])
def test_advice_names_only_what_the_estimator_has(kind, shrinkage):
    x = np.random.default_rng(0).normal(size=(8, 6))
    y = np.arange(8) % 2
    model = kind(shrinkage=shrinkage)
    messages = []
    for rows, labels in [
        (x, y),
        (np.column_stack([x[:, 0], y]), y),
        (x[:2], y[:2]),
        (x[:3], y[:3]),
        (np.tile(x[:2], 20), y[:2]),
    ]:
        try:
            model.fit(rows, labels)
        except ValueError as error:
            messages.append(str(error))
    assert messages
    for message in messages:
        named = set(
            re.findall(
                r"\b(pooling|ridge(?! of)|rank|pseudo_inverse|reg_param|shrinkage_target|ignore)\b",
                message,
            )
        )
        assert named <= model.get_params().keys(), message
        assert not re.search(r"(add|raise|use|;) (\(|$|,)|raise  ", message), message
