import json
import os

import numpy as np
import pyarrow.parquet as pq
import pytest

pytestmark = pytest.mark.skipif(
    "BATCHBAYES_SLOW_TESTS" not in os.environ, reason="it writes 2 GiB; ./dev test-slow runs it"
)


def test_a_job_of_over_two_to_the_31_values(program):
    block, features = 2**20, 64
    rows = 2**31 // features + block
    x = np.lib.format.open_memmap("x.npy", "w+", np.int8, (rows, features))
    y = np.lib.format.open_memmap("y.npy", "w+", np.int8, (rows,))
    noise = np.random.default_rng(1).integers(-3, 4, (block, features), np.int8)
    for first in range(0, rows, block):
        # Only the rows beyond 2^31 values are of the third class.
        label = first // block % 2 if first + block < rows else 2
        x[first : first + block], y[first : first + block] = noise + 20 * label, label
    x.flush()
    y.flush()

    program.run("fit x.npy --labels y.npy --model qda -o m")
    model = json.loads(program.run("inspect m --json").stdout)
    assert model["class_weights"] == [16 * block, 16 * block, block]
    np.testing.assert_allclose(model["means"][2], noise.mean(0) + 40, rtol=1e-12)
    np.testing.assert_allclose(model["variances"][0], noise.var(0), rtol=1e-10)
    program.run("predict m x.npy --keep x64 -o out/")
    table = pq.read_table("out")
    assert np.array_equal(table["prediction"], y)
    assert np.array_equal(table["x64"], x[:, 63])
