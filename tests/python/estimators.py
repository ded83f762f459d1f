"""Estimators that several test files go through."""

import pytest

import batchbayes as bb

GENERATIVE = [
    bb.LinearDiscriminantAnalysis(),
    bb.LinearDiscriminantAnalysis(shrinkage="auto"),
    bb.QuadraticDiscriminantAnalysis(),
    bb.RegularizedDiscriminantAnalysis(shrinkage="ledoit-wolf", rank=2, unit_length=True),
    bb.GaussianNB(),
    bb.BernoulliNB(),
    bb.CategoricalNB(),
    bb.MultinomialNB(),
    bb.ComplementNB(),
    bb.MixedNB(),
]
ALL = [*GENERATIVE, bb.LogisticRegression()]


def each(estimators):
    return pytest.mark.parametrize(
        "estimator", estimators, ids=lambda one: "".join(repr(one).split())
    )
