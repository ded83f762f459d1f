"""Each way to install, outside the checkout, with the main job."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[2]
DIST = ROOT / "build/dist"
HAS_CUDA = (ROOT / "build/release/lib/libbatchbayes_cuda.so").exists()
OURS_TO_CARRY = re.compile(r"/lib(batchbayes|hwy|tbb|fmt|openblas|xxhash|arrow|parquet)[^/]*\.so")

PYTHON_JOB = """
import json, batchbayes as bb
from sklearn.datasets import load_iris
x, y = load_iris(return_X_y=True)
bb.QuadraticDiscriminantAnalysis().fit(x, y).save("m")
accuracy = bb.load("m").score(x, y)
loaded = open("/proc/self/maps").read().split()
try:
    cuda = bb.GaussianNB(backend="cuda").fit(x, y).score(x, y)
except bb.BackendError as error:
    cuda = str(error)
print(json.dumps([bb.__file__, accuracy, loaded, cuda]))
"""


def run(*command, cwd=ROOT, **environment):
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def install_and_run(what, folder, **environment):
    """Returns the libraries that the job loaded."""
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--target",
        folder / "site",
        what,
        **environment,
    )
    job = run(sys.executable, "-c", PYTHON_JOB, cwd=folder, PYTHONPATH=str(folder / "site"))
    package, accuracy, loaded, cuda = json.loads(job.stdout)
    assert Path(package).is_relative_to(folder)
    assert accuracy == 0.98
    assert not any("libcublas" in path for path in loaded)
    assert (folder / "site/batchbayes/libbatchbayes_cuda.so").exists() == HAS_CUDA
    assert cuda == 0.96 or not HAS_CUDA or "driver" in cuda
    # pandas brings pyarrow's own Arrow along.
    return {path for path in loaded if OURS_TO_CARRY.search(path) and "/pyarrow/" not in path}


def test_the_wheel_carries_its_libraries(tmp_path):
    run("./dev", "wheel")
    (wheel,) = DIST.glob("*.whl")
    loaded = install_and_run(wheel, tmp_path)
    assert len(loaded) >= 6
    assert all(Path(path).is_relative_to(tmp_path) for path in loaded), loaded


def test_pip_installs_from_a_git_url(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is no git checkout")
    cache = (ROOT / "build/release/CMakeCache.txt").read_text()
    settings = dict(re.findall(r"^(\w+):\w+=(.*)", cache, re.MULTILINE))
    # With the main build's settings, ccache has the objects.
    defines = f"-DBATCHBAYES_CCACHE=ON -DBATCHBAYES_WERROR={settings['BATCHBAYES_WERROR']}"
    assert install_and_run(
        f"git+file://{ROOT}", tmp_path, CMAKE_ARGS=defines, CXX=settings["CMAKE_CXX_COMPILER"]
    )


def test_the_archive_scores_parquet_and_can_be_built_against(tmp_path):
    run("./dev", "archive")
    (archive,) = DIST.glob("*.tar.gz")
    run("tar", "-xf", archive, "--strip-components=1", cwd=tmp_path)
    iris = pd.read_csv(ROOT / "datasets/iris.csv")
    iris.to_parquet(tmp_path / "iris.parquet")
    program = tmp_path / "bin/batchbayes"
    run(program, "fit", "iris.parquet", "--model=qda", "--label=species", "-o", "m", cwd=tmp_path)
    job = run(
        program, "predict", "m", "iris.parquet", "-o", "out.parquet", cwd=tmp_path, LD_DEBUG="libs"
    )
    assert (pd.read_parquet(tmp_path / "out.parquet").prediction == iris.species).sum() == 147
    loaded = {
        path
        for path in re.findall(r"calling init: (\S+)", job.stderr)
        if OURS_TO_CARRY.search(path)
    }
    assert len(loaded) >= 9
    assert all(Path(path).is_relative_to(tmp_path) for path in loaded), loaded

    run(
        "cmake",
        "-S",
        ROOT / "examples/find_package",
        "-B",
        tmp_path / "example",
        f"-DCMAKE_PREFIX_PATH={tmp_path}",
    )
    run("cmake", "--build", tmp_path / "example")
    assert run(tmp_path / "example/classify").stdout.endswith("large 1\n")
