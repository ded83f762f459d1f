import numpy as np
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
        if name in ("MultinomialNB", "CategoricalNB"):
            x = np.clip(np.round(x + 2), 0, 5)
        if name == "MixedNB":
            x[:, 0] = x[:, 0] > 0
        return x, y

    return make
