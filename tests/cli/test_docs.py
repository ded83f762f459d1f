import importlib.util
import os
import re
import subprocess
import sys

import pytest


def test_the_readme_commands_run(root, programs, tmp_path):
    (tmp_path / "datasets").symlink_to(root / "datasets")
    commands = re.findall(r"^batchbayes .*", (root / "README.md").read_text(), re.MULTILINE)
    assert len(commands) >= 3
    environment = {**os.environ, "PATH": f"{programs}:{os.environ['PATH']}"}
    for command in commands:
        subprocess.run(command, shell=True, cwd=tmp_path, env=environment, check=True)


@pytest.mark.parametrize("page", ["high-dimensional.md", "decisions.md"])
def test_the_guides_run(root, programs, tmp_path, page):
    (tmp_path / "datasets").symlink_to(root / "datasets")
    blocks = re.findall(r"```sh\n(.*?)```", (root / "docs" / page).read_text(), re.DOTALL)
    assert len(blocks) >= 5
    environment = {**os.environ, "PATH": f"{programs}:{os.environ['PATH']}"}
    subprocess.run(["sh", "-ec", "".join(blocks)], cwd=tmp_path, env=environment, check=True)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/decoding.md"])
def test_the_python_examples_run(root, tmp_path, page):
    (tmp_path / "datasets").symlink_to(root / "datasets")
    blocks = re.findall(r"```python\n(.*?)```", (root / page).read_text(), re.DOTALL)
    assert blocks
    subprocess.run([sys.executable, "-c", "".join(blocks)], cwd=tmp_path, check=True)


@pytest.mark.parametrize("engine", ["polars", "duckdb", "deltalake", "ray"])
def test_the_recipes_run(root, tmp_path, engine):
    if importlib.util.find_spec(engine) is None:
        pytest.skip(f"{engine} is not installed")
    (tmp_path / "datasets").symlink_to(root / "datasets")
    shared, *recipes = re.findall(
        r"```python\n(.*?)```", (root / "docs/lakes.md").read_text(), re.DOTALL
    )
    [recipe] = [one for one in recipes if re.search(rf"^(import|from) {engine}", one, re.MULTILINE)]
    environment = os.environ | {"RAY_USAGE_STATS_ENABLED": "0"}
    subprocess.run(
        [sys.executable, "-c", shared + recipe], cwd=tmp_path, env=environment, check=True
    )


def test_links_between_documents_hold(root):
    for page in [root / "README.md", *root.glob("docs/*.md"), root / "datasets/README.md"]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
