"""Cost grows with the job, and the stated limits can be reached but not passed."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.sparse

import batchbayes as bb

MIB = 2**20


def test_evaluating_ten_thousand_classes(program):
    i = np.arange(30_000)
    table = pd.DataFrame(
        {"a": i // 3 % 100 + np.sin(i), "b": i // 300 + np.cos(3 * i), "y": i // 3}
    )
    table.to_csv("all.csv", index=False)
    table[:500].to_csv("few.csv", index=False)
    program.run("fit all.csv --model lda --label y -o m")
    assert program.peak_bytes("evaluate m few.csv --json --report r.html") < 300 * MIB
    found = program.json("evaluate m few.csv")
    pairs = table[:500].assign(decided=program.table("predict m few.csv").prediction)
    assert found["confusion"] is None
    assert (
        found["confusion_cells"]
        == pairs.groupby(["y", "decided"]).size().reset_index().to_numpy().tolist()
    )


@pytest.mark.parametrize("model", ["multinomial-nb", "logistic --l2 1"])
def test_a_high_libsvm_index(program, model):
    highest = 10_000_000 if os.environ.get("BATCHBAYES_SLOW_TESTS") else 200_000
    program.write("h.svm", f"0 1:1 {highest}:5\n1 1:3 2:1\n")
    program.run(f"fit h.svm --model {model} -o m")
    assert list(program.table("predict m h.svm").prediction) == [0, 1]
    program.write("beyond.svm", "0 10000001:1\n1 1:1\n")
    program.fails(f"fit beyond.svm --model {model} -o m", "from 0 to 10000000")


@pytest.mark.parametrize("output", ["out.parquet", "out.csv.gz"])
@pytest.mark.parametrize("as_dictionary", [False, True])
def test_long_kept_text_makes_batches_small(program, rows, as_dictionary, output):
    count = 40_000
    codes = np.where(np.arange(count) < 100, 0, np.arange(count) % 20).astype("i4")
    text = pa.DictionaryArray.from_arrays(
        codes, [chr(97 + i) * 10_000 * (i > 0) for i in range(20)]
    )
    table = pa.table({**{name: np.ones(count) for name in "abcd"}, "text": text})
    pq.write_table(table, "d.parquet", store_schema=as_dictionary)
    assert program.peak_bytes(f"predict m d.parquet --keep text -o {output}") < 400 * MIB


def test_sparse_rows_stay_sparse_for_linear_scores():
    random = np.random.default_rng(0)
    x = scipy.sparse.random_array((200_000, 100_000), density=2e-5, rng=random, format="csr")
    model = bb.LogisticRegression().fit(x[:2000], np.arange(2000) % 2)
    # Filled in, these rows would be 2e10 values.
    log_proba = model.predict_log_proba(x)
    np.testing.assert_allclose(
        model.decision_function(x), log_proba[:, 1] - log_proba[:, 0], atol=1e-10
    )


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ("GaussianNB().fit(ones((200_002, 1)), arange(200_002) // 2)", "over 100000 classes"),
        ("LogisticRegression().fit(ones((20_002, 1)), arange(20_002) // 2)", "over 10000 classes"),
        ("MultinomialNB().fit(csr_array((2, 2**30)), [0, 1])", "the limit is 10000001"),
        ("GaussianNB().fit(ones((2, 2_000_001)), [0, 1])", "the limit is 2000000"),
    ],
)
def test_limits_hold_in_python_under_a_cap_on_memory(job, message):
    script = f"""
import resource
from numpy import arange, ones
from scipy.sparse import csr_array
from batchbayes import *
resource.setrlimit(resource.RLIMIT_AS, (2**32, 2**32))
try:
    {job}
except (ValueError, MemoryError) as error:
    print(error)
"""
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    found = subprocess.check_output([sys.executable, "-c", script], text=True, env=environment)
    assert message in found and ";" in found
