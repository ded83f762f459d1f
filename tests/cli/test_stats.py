import numpy as np
import pytest
from safetensors import safe_open

MODELS = ["qda", "lda", "gaussian-nb", "bernoulli-nb", "categorical-nb", "multinomial-nb"]


def expect_same_scores(program, data, first, second):
    tables = [program.table(f"predict {model} {data} --log-proba") for model in (first, second)]
    assert tables[0].columns.equals(tables[1].columns)
    np.testing.assert_allclose(tables[0].iloc[:, 1:], tables[1].iloc[:, 1:], 1e-9, 1e-9)


@pytest.fixture
def shards(iris):
    """all.csv in three files. None has every class, one is empty, and one is reordered."""
    table = (iris.iloc[:, :4] * 10).round().astype(int).assign(species=iris.species)
    table.to_csv("all.csv", index=False)
    table[:70].to_csv("0.csv", index=False)
    table[:0].to_csv("1.csv", index=False)
    table[70:].iloc[:, ::-1].to_csv("2.csv", index=False)
    return table


@pytest.mark.parametrize("model", [*MODELS, "naive-bayes --categorical petal_width"])
def test_statistics_of_shards_fit_as_one(program, shards, model):
    options = f"--model {model} --label species" + " --binarize 30" * model.startswith(("b", "n"))
    program.run(f"fit all.csv {options} -o whole")
    for i in range(3):
        program.run(f"stats {i}.csv {options} -o {i}.stats")
    assert "to 150 rows" in program.run("fit 1.stats 0.stats 2.stats -o merged").stderr
    expect_same_scores(program, "all.csv", "whole", "merged")
    assert program.json("evaluate merged all.csv")["rows"] == 150

    # A new class, without the old rows.
    program.run("stats 0.stats 2.csv -o more.stats")
    program.run("fit more.stats -o grown")
    expect_same_scores(program, "all.csv", "whole", "grown")

    program.run(f"fit all.csv {options} --ignore sepal_width -o whole")
    program.run("fit more.stats --ignore sepal_width -o fewer")
    expect_same_scores(program, "all.csv", "whole", "fewer")


@pytest.mark.parametrize("options", ["qda --pooling 0.3 --shrinkage 0.1", "lda", "gaussian-nb"])
def test_qda_statistics_fit_other_settings(program, iris, options):
    for shard in range(2):
        program.run(
            f"stats iris.csv --model qda --label species --shard {shard}/2 -o {shard}.stats"
        )
    program.run(f"fit 0.stats 1.stats --model {options} -o merged")
    program.run(f"fit iris.csv --label species --model {options} -o whole")
    expect_same_scores(program, "iris.csv", "whole", "merged")


def test_shards_of_one_file_with_labels_apart(program, many):
    np.save("y.npy", many.label)
    rows = 0
    for i in range(3):
        options = f"--model qda --labels y.npy --features a,b,c,d --shard {i}/3"
        rows += int(program.run(f"stats many.parquet {options} -o {i}.stats").stderr.split()[1])
        assert 0 < rows <= 60_000
    program.run("fit 0.stats 1.stats 2.stats -o merged")
    expect_same_scores(program, "many.parquet", "many.model", "merged")


def test_the_file_is_what_its_description_says(program, iris):
    program.run("stats iris.csv --model qda --label species -o s.stats")
    values = iris[iris.species == "virginica"].iloc[:, :4].to_numpy()
    with safe_open("s.stats", "np") as file:
        assert file.metadata()["rows"] == "[50,50,50]"
        np.testing.assert_allclose(file.get_tensor("means")[2], values.mean(0))
        scatter = 49 * np.cov(values.T)
        np.testing.assert_allclose(file.get_tensor("scatter")[2], scatter[np.tril_indices(4)])


@pytest.mark.parametrize("model", [*MODELS, "naive-bayes"])
def test_files_of_format_version_1_still_fit(program, root, model):
    saved = root / "tests/files"
    program.run(f"fit {saved}/v1-{model}.stats -o old")
    program.run(f"fit {saved}/v1-stats-rows.csv --label label --model {model} -o new")
    expect_same_scores(program, saved / "v1-stats-rows.csv", "old", "new")


def test_statistics_that_do_not_go_together(program, shards):
    program.run("stats 0.csv --model lda --label species -o lda.stats")
    program.run("stats 0.csv --model lda --label species --ignore petal_width -o less.stats")
    program.run("stats 0.csv --model bernoulli-nb --label species --binarize 3 -o three.stats")
    content = (program.folder / "lda.stats").read_bytes()
    program.write("cut.stats", content[:-8])
    program.write("changed.stats", content[:-1] + b"\0")
    for data, part in [
        ("lda.stats --model qda", "lda.stats: statistics gathered for lda cannot fit qda"),
        ("lda.stats less.stats", "less.stats: the statistics have no feature 'petal_width'"),
        ("less.stats lda.stats", "more features"),
        ("three.stats --binarize 0", "--binarize 3"),
        ("cut.stats", "cut short"),
        ("changed.stats", "checksum"),
        ("iris.model", "a model without its statistics"),
    ]:
        program.fails(f"fit {data} -o m", part)
    program.fails("stats 0.csv --model logistic --label species -o s", "no statistics", status=2)
    assert "count twice" in program.run("fit lda.stats lda.stats -o m").stderr


@pytest.mark.parametrize("version", ["v2", "v3"])
def test_files_of_later_format_versions_still_open(program, root, version):
    """One class has more rows than features, and two have fewer."""
    saved = root / "tests/files"
    options = "--model qda --shrinkage oas"
    program.run(f"fit {saved}/v2-rows.csv --label label --unit-length {options} -o new")
    program.run(f"fit {saved}/{version}-qda.stats {options} -o old")
    for model in ("old", saved / f"{version}-qda.model"):
        expect_same_scores(program, saved / "v2-rows.csv", model, "new")
        assert program.json(f"inspect {model}")["low_rank"] == [None, 2, 1]
        assert program.json(f"inspect {model}").get("missing") == {"v3": ["-999"]}.get(version)


def test_a_model_with_a_shared_covariance_opens_and_is_as_small_as_lda(program, root, tmp_path):
    saved = root / "tests/files"
    rows = root / "datasets/wine.csv"
    program.run(f"fit {rows} --label cultivar --model lda -o lda")
    program.run(f"fit {rows} --label cultivar --model qda --pooling 1 -o new")
    for model in ("new", saved / "v4-qda.model"):
        expect_same_scores(program, rows, model, "lda")
        assert program.json(f"inspect {model}")["model"] == "qda"
    assert (tmp_path / "new").stat().st_size < 1.05 * (tmp_path / "lda").stat().st_size
