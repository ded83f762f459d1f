"""The same job in scikit-learn and in hand-written PyTorch, each in its fastest setting."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

from bench import torch_models
from bench.timing import Job, once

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
CHUNK_VALUES = (2**18, 2**20, 2**22, 2**24)


@dataclass(frozen=True)
class Contender:
    """It has been fitted once, which is also the warm-up."""

    fit: Job
    predict_proba: Callable[[Any], Any]

    @classmethod
    def of(cls, estimator: Any, x: Any, y: Any) -> "Contender":
        return cls(partial(estimator.fit, x, y), estimator.predict_proba)


def scoring_seconds(predict_proba: Callable[[Any], Any], rows: Any) -> float:
    return min(once(partial(predict_proba, rows)) for _ in range(2))


def scikit_learn(model: str, x: Any, y: Any, fresh: Any) -> dict[str, Contender]:
    """For each step, since the solver that fits fastest can take twice as long to score."""
    contenders = [Contender.of(make(), x, y) for make in SOLVERS[model]]
    return {
        "fit": min(contenders, key=lambda one: once(one.fit)),
        "score": min(contenders, key=lambda one: scoring_seconds(one.predict_proba, fresh)),
    }


def pytorch(model: str, x: Any, y: Any, fresh: Any) -> Contender:
    fit = partial(torch_models.fit, model, torch.from_numpy(x), torch.from_numpy(y))
    parameters = fit()

    def predict_proba(chunk_values: int, rows: Any) -> Any:
        return torch_models.score(model, parameters, torch.from_numpy(rows), chunk_values).numpy()

    scorers = [partial(predict_proba, values) for values in CHUNK_VALUES]
    return Contender(fit, min(scorers, key=lambda one: scoring_seconds(one, fresh)))
