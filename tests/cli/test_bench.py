import pytest

QUICK = "--seconds 0 --threads 1"


@pytest.mark.parametrize("model", ["qda", "categorical-nb"])
def test_a_shape(program, model):
    found = program.json(f"bench --rows 500 --features 5 --classes 3 --model {model} {QUICK}")
    assert [found[key] for key in ("model", "rows", "features", "classes")] == [model, 500, 5, 3]
    assert found["cpu"]["threads"] == 1
    assert (found["cuda_problem"] is None) == ("cuda" in found["backends"])
    assert {"system", "compiler", "BLAS"} <= set(found["versions"])
    assert found["versions"] == program.json("devices")["versions"]
    on_cpu = [job for job in found["jobs"] if job["backend"] == "cpu"]
    assert [job["arithmetic"] for job in on_cpu] == ["float64"] * 2 + ["float32"] * (model == "qda")
    assert all(job["error"] < 1e-3 for job in on_cpu)


def test_a_file_and_its_page(program):
    text = program.run(
        f"bench wine.csv --label cultivar --model logistic --rows 150 --report r.html {QUICK}"
    ).stdout
    assert "logistic on 150 rows, 13 features and 3 classes" in text
    assert ("No GPU was measured" in text) == (not program.json("devices")["gpus"])
    assert "Versions: system Linux" in text
    assert (program.folder / "r.html").read_text().count("<svg") == 2


def test_kernels_that_are_named_are_measured_or_refused(program):
    command = f"bench --rows 500 --features 5 --classes 3 --gpu-kernels tensor {QUICK}"
    gpus = program.json("devices")["gpus"]
    if gpus and gpus[0]["compute_capability"] >= 80:
        backends = program.json(command)["backends"]
        assert list(backends) == ["cpu", "cuda-tensor", "cuda-tf32", "reference"]
    else:
        program.fails(command, "cuda backend is unavailable")


def test_wrong_calls(program):
    program.fails("bench --rows 0", "positive", status=2)
    program.fails("bench iris.csv --label species --classes 3", "one table, or a shape", status=2)
    program.fails("bench iris.csv --ignore species", "--label", status=2)
    program.fails("bench iris.csv --label species --report iris.csv", "is an input", status=2)
    program.fails("bench --rows 20", "too few", "--shrinkage")
