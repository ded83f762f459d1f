"""scikit-learn's estimators for each model, with every solver that could be the fastest."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

SOLVERS: dict[str, list[Callable[[], Any]]] = {
    "qda": [partial(QuadraticDiscriminantAnalysis, solver=name) for name in ("svd", "eigen")],
    "lda": [partial(LinearDiscriminantAnalysis, solver=name) for name in ("svd", "lsqr", "eigen")],
    "gaussian-nb": [GaussianNB],
    "bernoulli-nb": [BernoulliNB],
    "categorical-nb": [CategoricalNB],
    "multinomial-nb": [MultinomialNB],
    "logistic": [
        partial(LogisticRegression, C=np.inf, solver=name) for name in ("lbfgs", "newton-cg")
    ],
}
