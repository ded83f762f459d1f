"""Other libraries' arrays, threads and interrupts."""

import ctypes
import os
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import batchbayes as bb
from batchbayes import _core


def with_peak_growth(work):
    """The result, and how far resident memory rose meanwhile, whichever language took it."""

    def status(name):
        return 1024 * int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    # Freed memory that the process still holds could hide a copy.
    ctypes.CDLL(None).malloc_trim(0)
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        pytest.skip("this kernel cannot reset a process's peak memory")
    before = status("VmRSS")
    return work(), status("VmHWM") - before


def test_a_copy_made_in_the_library_would_be_seen(blobs):
    x, y = blobs(250_000, 40, 2)
    model = bb.LinearDiscriminantAnalysis().fit(x, y)
    table = pa.table({f"x{j + 1}": x[:, j] for j in range(40)})
    with pytest.warns(UserWarning, match="feature names"):
        _, growth = with_peak_growth(lambda: model.predict(table))
    assert growth > 0.9 * x.nbytes


@pytest.mark.parametrize(
    "arrange",
    [
        np.ascontiguousarray,
        np.asfortranarray,
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        pd.DataFrame,
        jnp.asarray,
    ],
)
def test_rows_are_not_copied(blobs, arrange):
    x, y = blobs(250_000, 40, 2)
    x = x.astype(np.float32)
    expected = bb.LinearDiscriminantAnalysis().fit(x, y).predict_proba(x)
    rows = arrange(x)
    bb.LinearDiscriminantAnalysis().fit(rows, y).predict_proba(rows)
    found, growth = with_peak_growth(
        lambda: bb.LinearDiscriminantAnalysis().fit(rows, y).predict_proba(rows)
    )
    assert growth < x.nbytes / 4
    np.testing.assert_array_equal(found, expected, strict=True)


NARROW_TYPES = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "float16"]


@pytest.mark.parametrize("dtype", ["uint8", "int32", "float16", "bfloat16"])
def test_integers_and_halves_are_not_copied(blobs, dtype):
    # Wide enough that the labels, of which JAX takes a copy, stay well below the bound.
    x, y = blobs(125_000, 80, 2)
    rows = jnp.asarray(x, dtype) if dtype == "bfloat16" else np.abs(4 * x).astype(dtype)
    for kind in (bb.LinearDiscriminantAnalysis, bb.GaussianNB, bb.BernoulliNB):
        kind().fit(rows, y).predict(rows)
        _, growth = with_peak_growth(lambda kind=kind: kind().fit(rows, y).predict(rows))
        assert growth < x.nbytes / 10


@pytest.mark.parametrize(
    "estimator",
    [
        bb.QuadraticDiscriminantAnalysis(reg_param=0.1),
        bb.RegularizedDiscriminantAnalysis(shrinkage=0.3, unit_length=True),
        bb.LinearDiscriminantAnalysis(),
        bb.GaussianNB(),
        bb.BernoulliNB(binarize=0.5),
        bb.CategoricalNB(),
        bb.MultinomialNB(),
        bb.LogisticRegression(),
    ],
    ids=repr,
)
def test_integers_and_halves_give_the_results_of_a_float64_copy(blobs, estimator):
    for features in (5, 70):
        x, y = blobs(1500, features, 3)
        for dtype in NARROW_TYPES:
            rows = np.clip(np.round(x), 0, 5).astype(dtype)
            copy = rows.astype(np.float64)
            expected = estimator.fit(copy, y).predict_log_proba(copy)
            for arranged in (rows, np.asfortranarray(rows), np.repeat(rows, 2, axis=1)[:, ::2]):
                found = estimator.fit(arranged, y).predict_log_proba(arranged)
                np.testing.assert_allclose(found, expected, 1e-9, 1e-9, strict=True)


@pytest.mark.parametrize("library", ["jax.numpy", "torch"])
def test_results_are_the_callers_kind_of_array(blobs, library):
    module = pytest.importorskip(
        library, reason=f"{library} is large, so it is not installed for us"
    )
    x, y = blobs()
    x = x.astype(np.float32)
    rows = module.asarray(x)
    model = bb.LinearDiscriminantAnalysis().fit(rows, module.asarray(y))
    if library == "torch":
        rows = rows.clone().requires_grad_()
    for method in ("predict", "predict_proba", "score_samples", "transform", "decision_function"):
        found = getattr(model, method)(rows)
        assert type(found) is type(module.asarray(x))
        np.testing.assert_allclose(np.asarray(found), getattr(model, method)(x), rtol=1e-6)
    coarse = module.asarray(x, dtype=module.bfloat16)
    np.testing.assert_allclose(model.predict_proba(coarse), model.predict_proba(x), atol=0.02)
    assert model.score(rows, module.asarray(y)) == model.score(x, y)
    assert model.fit(rows, y.astype(str)).predict(rows).dtype.kind == "U"


def test_a_device_array_is_asked_for_on_our_stream_and_device(blobs):
    class Producer:
        shape = (300, 6)

        def __dlpack_device__(self):
            return 2, 63

        def __dlpack__(self, *, stream):
            streams.append(stream)
            return x.__dlpack__()

    x, y = blobs()
    streams = []
    with pytest.raises(bb.BackendError, match="cuda backend is unavailable"):
        bb.GaussianNB().fit(x, y).set_params(backend="cuda").predict(Producer())
    assert streams == [1]


def test_a_negative_stride_as_older_cupy_writes_it(blobs):
    x, y = blobs()
    capsule = x[:, ::-1].__dlpack__()
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    # DLTensor's strides come after its data, device, ndim, dtype and shape.
    strides = ctypes.POINTER(ctypes.c_int64).from_address(pointer_of(capsule, b"dltensor") + 32)
    assert strides[1] == -1
    strides[1] = (2**64 - 8) // 8
    model = bb.GaussianNB().fit(x, y)
    scorer = _core.make_scorer(model._fitted.model, model._placement(), [], [], None, "")
    (found,) = scorer.score(_core.Rows(capsule, []), ["proba"], 0, False, "", 0.0)
    np.testing.assert_array_equal(found, model.predict_proba(x[:, ::-1].copy()))


def test_the_backend_names_the_kernels(blobs):
    x, y = blobs()
    model = bb.QuadraticDiscriminantAnalysis().fit(x, y)
    with pytest.warns(UserWarning, match="waives the accuracy bound"):
        model.set_params(backend="cpu", precision="tf32").predict(x)
    with pytest.warns(UserWarning), pytest.raises(ValueError, match="needs the tensor kernels"):
        model.set_params(backend="cuda-fma").predict(x)
    with pytest.raises(bb.BackendError, match="cuda backend is unavailable"):
        model.set_params(backend="cuda-tensor:99", precision="auto").predict(x)


def test_threads_share_a_model(blobs):
    x, y = blobs(20_000, 20)
    expected = bb.QuadraticDiscriminantAnalysis().partial_fit(x, y).predict_proba(x)
    model = bb.QuadraticDiscriminantAnalysis().partial_fit(x, y)
    with ThreadPoolExecutor(8) as pool:
        parts = list(pool.map(model.predict_proba, np.array_split(x, 40)))
    np.testing.assert_array_equal(np.vstack(parts), expected)


@pytest.mark.parametrize("job", ["fit", "score", "logistic"])
def test_ctrl_c_stops_a_job_of_many_minutes(blobs, job, request):
    x, y = blobs(4000, 600, 2)
    model = bb.QuadraticDiscriminantAnalysis().fit(x, y)
    # A view repeats one row without taking memory.
    endless = np.broadcast_to(x[0], (100_000_000, 600))
    jobs = {
        "fit": lambda: model.fit(endless, np.zeros(len(endless), np.int32)),
        "score": lambda: model.predict(endless),
        "logistic": lambda: bb.LogisticRegression(
            tol=0, max_iter=10**9, C=1e9, backend="reference"
        ).fit(*blobs(4000, 1100, 300)),
    }
    # The timer can only run if the job has released the GIL.
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    # A process that was started in the background inherits the signal as ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        jobs[job]()
    # Python would raise it after a job that had run to its end too.
    assert time.monotonic() - start < 60


@pytest.mark.parametrize("jobs", [1, 2])
def test_n_jobs_limits_the_threads(jobs):
    if len(os.sched_getaffinity(0)) < jobs:
        pytest.skip("there is only one core")
    script = f"""
import os, numpy as np, batchbayes as bb
x = np.random.default_rng(0).normal(size=(100_000, 70))
before = len(os.listdir("/proc/self/task"))
for kind in (bb.QuadraticDiscriminantAnalysis, bb.BernoulliNB, bb.LogisticRegression):
    kind(n_jobs={jobs}).fit(x, np.arange(len(x)) % 3).predict_proba(x)
print(len(os.listdir("/proc/self/task")) - before)
"""
    assert int(subprocess.check_output([sys.executable, "-c", script])) == jobs - 1
