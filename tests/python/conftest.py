import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def blobs():
    """Makes well-conditioned, overlapping classes."""

    def make(rows=300, features=6, classes=3):
        random = np.random.default_rng(rows + features)
        y = random.permutation(rows) % classes
        x = random.normal(size=(rows, features)) * random.uniform(1, 2, (classes, features))[y]
        return x + random.normal(size=(classes, features))[y] + 0.5 * x[:, :1], y

    return make


@pytest.fixture
def data_for(blobs):
    """The same, as small whole numbers for the estimators that count."""

    def make(estimator, **shape):
        x, y = blobs(**shape)
        name = type(estimator).__name__
        if name in ("MultinomialNB", "ComplementNB", "CategoricalNB"):
            x = np.clip(np.round(x + 2), 0, 5)
        if name == "MixedNB":
            x[:, 0] = x[:, 0] > 0
        return x, y

    return make


@pytest.fixture
def mixed(blobs):
    """Makes a frame of numbers, codes and text, with gaps and rare categories."""

    def make(rows=900):
        x, y = blobs(rows)
        numbers = np.arange(rows)
        colours = np.array(["red", "grün", "blue"])[np.digitize(x[:, 2], [-1, 1])]
        shops = np.where(numbers % 50 < 2, np.char.add("s", (numbers % 50).astype(str)), "main")
        columns = {
            "amount": np.exp(x[:, 0] / 2),
            "age": np.where(numbers % 9 == 0, np.nan, 40 + 5 * x[:, 1]),
            "colour": pd.Series(colours).mask(numbers % 11 == 0),
            "shop": np.where(x[:, 3] > 1, "annex", shops),
            "floor": np.digitize(x[:, 4], [-1, 1]),
        }
        return pd.DataFrame(columns), y

    return make
