"""One random table, written in every format by every library and taken through every front end,
gives one model and one set of predictions. The answers come from NumPy and SciPy alone."""

import io
import unicodedata

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from scipy.special import softmax
from scipy.stats import norm
from sklearn.datasets import dump_svmlight_file

import batchbayes as bb

pytestmark = pytest.mark.filterwarnings("ignore:.*index")

NAMES = [
    "length, cm",
    'the "id"',
    "größe",
    "x7",
    "a;b",
    "2024",
    "=sum",
    "label",
    "p|q",
    "v[0]",
    "NA",
]
LABELS = [
    [0, 1, 2],
    [-1.0, 1.0, 10.0],
    [True, False],
    ["01234", "1234", "1.10", "1.1"],
    ["NA", "null", "Zoë", "a,b", 'say "hi"', "two\nlines"],
    [2**53, 2**53 + 1],
]
CATEGORIES = [
    ["north", "None", "São Paulo", unicodedata.normalize("NFD", "Orléans"), "a,b", "5' 3\""],
    ["00501", "01234", "99501"],
    ["NA", "EU", "?", "null"],
    [True, False],
    [3, 10, -1],
]


def arrow_stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=37)


def indexed(table):
    frame = table.to_pandas()
    return frame.set_axis(pd.Index(np.arange(len(frame)) ** 2, name="row"))


WRITERS = {
    "pandas.csv": lambda table, path: table.to_pandas().to_csv(path),
    "pandas.tsv.gz": lambda table, path: table.to_pandas().to_csv(path, sep="\t", index=False),
    "pandas.parquet": lambda table, path: indexed(table).to_parquet(path),
    "pandas.feather": lambda table, path: indexed(table).to_feather(path),
    "polars.csv": lambda table, path: pl.from_arrow(table).write_csv(path),
    "polars.parquet": lambda table, path: pl.from_arrow(table).write_parquet(path),
    "polars.arrow": lambda table, path: pl.from_arrow(table).write_ipc(path),
    "polars.arrows": lambda table, path: pl.from_arrow(table).write_ipc_stream(path),
    "pyarrow.csv": pyarrow.csv.write_csv,
    "pyarrow.parquet": lambda table, path: pq.write_table(table, path, row_group_size=41),
    "pyarrow.arrow": pyarrow.feather.write_feather,
    "pyarrow.arrows": arrow_stream,
}


class Case:
    """Two Gaussian and two categorical features, with gaps, in random order with their label."""

    def __init__(self, seed):
        random = np.random.default_rng(seed)
        self.label, *names = map(str, random.choice(NAMES, 5, replace=False))
        self.classes = LABELS[seed % len(LABELS)]
        self.y = random.permutation(np.arange(180) % len(self.classes))
        columns = {self.label: pa.array([self.classes[k] for k in self.y])}
        joint = np.zeros((180, len(self.classes))) + np.log(np.bincount(self.y))
        for j, name in enumerate(names):
            present = random.random(180) > 0.1
            choices = CATEGORIES[(seed + j) % len(CATEGORIES)] if j < 2 else None
            values = random.integers(3, size=180) + self.y if choices else random.normal(self.y)
            values = values % len(choices) if choices else values
            columns[name] = pa.array(
                [choices[v] for v in values] if choices else values, mask=~present
            )
            for k in range(len(self.classes)):
                own = values[present & (self.y == k)]
                if choices:
                    counts = np.bincount(own, minlength=len(choices)) + np.isin(
                        range(len(choices)), values[present]
                    )
                    joint[present, k] += np.log(counts[values[present]] / counts.sum())
                else:
                    joint[present, k] += norm.logpdf(values[present], own.mean(), own.std())
        self.categorical = names[:2]
        self.table = pa.table(columns).select(random.permutation(5).tolist())
        self.proba = softmax(joint, axis=1)
        self.decided = [self.classes[k] for k in self.proba.argmax(axis=1)]

    def check(self, decided, proba):
        assert list(decided) == self.decided
        # Classes are sorted by their names, so the columns are told apart by their values.
        by_first_row = [np.asarray(one, float) for one in (proba, self.proba)]
        np.testing.assert_allclose(
            *(one[:, np.argsort(one.sum(axis=0))] for one in by_first_row), atol=1e-9
        )

    def check_table(self, table):
        self.check(table["prediction"].to_pylist(), table.drop_columns("prediction").to_pandas())


@pytest.mark.parametrize("seed", range(len(LABELS)))
def test_one_table_gives_one_model(program, seed):
    case = Case(seed)
    files = list(WRITERS)
    for name, write in WRITERS.items():
        write(case.table, name)
    scored = np.random.default_rng(seed).permutation(files)
    options = ["--label", case.label, *(f"--categorical={name}" for name in case.categorical)]
    for training, other in zip(files, scored, strict=True):
        program.run(f"fit {training} --model naive-bayes --exact-categories -o m", *options)
        program.run(f"predict m {other} --proba -o out.parquet")
        case.check_table(pq.read_table("out.parquet"))
        errors = np.sum(case.proba.argmax(axis=1) != case.y)
        assert bb.evaluate("m", str(other))["errors"] == errors

    frames = [case.table, case.table.to_pandas(), pl.from_arrow(case.table)]
    for frame, other in zip(frames, scored, strict=False):
        model = bb.fit(frame, model="naive-bayes", label=case.label, categorical=case.categorical)
        case.check_table(pa.table(bb.predict(model, str(other), proba=True)))
        case.check_table(pa.table(bb.predict("m", frame, proba=True)))

    template = bb.MixedNB(families=dict.fromkeys(case.categorical, "categorical"))
    features = case.table.drop_columns(case.label)
    for x, frame in zip(
        [features, features.to_pandas(), pl.from_arrow(features)], frames, strict=True
    ):
        for model in (bb.load("m"), template.fit(x, frame[case.label])):
            case.check(model.predict(x), model.predict_proba(x))
        case.check_table(pa.table(bb.predict(template, str(scored[-1]), proba=True)))

    parts = dd.read_parquet("pyarrow.parquet", split_row_groups=True)
    for model in (bb.load("m"), bb.dask.fit(template, parts, case.label)):
        case.check(
            bb.dask.predict(model, parts).compute(), bb.dask.predict_proba(model, parts).compute()
        )


@pytest.mark.parametrize("seed", range(4))
def test_formats_without_names_give_that_model_too(program, seed):
    random = np.random.default_rng(seed)
    y = random.choice([-1, 1, 10], 90)
    x = random.poisson(1 + (y[:, None] % 3) * random.random(5)).astype(float)
    x[:, [0, -1][seed % 2]] *= np.arange(90) > 60
    counts = np.array([x[y == k].sum(axis=0) + 1 for k in (-1, 1, 10)])
    priors = np.unique(y, return_counts=True)[1]
    expected = softmax(x @ np.log(counts / counts.sum(1, keepdims=True)).T + np.log(priors), axis=1)
    np.save("x.npy", x.astype(np.int16))
    np.save("y.npy", y.astype(float))
    np.savetxt("t.csv", np.column_stack([x, y]), delimiter=",")
    dump_svmlight_file(x, y, "from-0", comment="says its base")
    dump_svmlight_file(x, y, "from-1.svm", zero_based=False, comment="says its base")
    for training in [
        "x.npy --labels y.npy",
        "t.csv --no-header --label x6",
        "from-0",
        "from-1.svm",
    ]:
        program.run(f"fit {training} --model multinomial-nb -o m")
        np.testing.assert_allclose(bb.load("m").predict_proba(x), expected)
        assert list(bb.load("m").classes_) == [-1, 1, 10]
        for scored in ["x.npy", "from-0", "from-1.svm"]:
            text = program.quiet(f"predict m {scored} --proba").stdout
            np.testing.assert_allclose(pd.read_csv(io.StringIO(text)).iloc[:, 1:], expected)
