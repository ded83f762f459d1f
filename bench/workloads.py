"""The rows that the benchmarks fit and score, and the least work that a job on them takes."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

import batchbayes as bb

ESTIMATORS: dict[str, Any] = {
    "qda": bb.QuadraticDiscriminantAnalysis,
    "lda": bb.LinearDiscriminantAnalysis,
    "gaussian-nb": bb.GaussianNB,
}
MEDIUM_ONLY: dict[str, Any] = {
    "logistic": partial(bb.LogisticRegression, C=np.inf),
    "bernoulli-nb": bb.BernoulliNB,
    "categorical-nb": bb.CategoricalNB,
    "multinomial-nb": bb.MultinomialNB,
}
# Rows and their labels.
Table = tuple[Any, Any]


def models_for(workload_name: str) -> list[str]:
    return [*ESTIMATORS, *(MEDIUM_ONLY if workload_name == "medium" else ())]


def estimator_for(model: str) -> Any:
    return (ESTIMATORS | MEDIUM_ONLY)[model](backend="cpu")


@dataclass(frozen=True)
class Workload:
    rows: int
    features: int
    classes: int
    # For the models that do not score all rows.
    scored: dict[str, int] = field(default_factory=dict)
    # Of the class means, in each feature. By default the classes overlap.
    spread: float | None = None

    def operations(self, step: str, model: str) -> int:
        """Useful ones, a row. A logistic fit counts as one pass."""
        d, classes = self.features, self.classes
        fitting = {"qda": d + 1, "lda": d + 1, "gaussian-nb": 4, "logistic": 4 * classes}
        scoring = {"qda": d + 1, "gaussian-nb": 4}
        return d * (fitting.get(model, 1) if step == "fit" else classes * scoring.get(model, 2))

    def bytes(self, step: str) -> int:
        """Read and written once, a row."""
        return 4 * self.features + (8 if step == "fit" else 4 * self.classes)


WORKLOADS = {
    "narrow": Workload(4_000_000, 16, 4),
    "medium": Workload(400_000, 128, 16, {"qda": 200_000}),
    "wide": Workload(100_000, 512, 100, {"qda": 5000, "gaussian-nb": 20_000}),
}


class Rows:
    """Row-major float32, with shuffled int64 labels."""

    def __init__(self, workload: Workload) -> None:
        self.workload = workload
        random = np.random.default_rng(0)
        shape = (workload.classes, workload.features)
        unit = workload.features**-0.5
        self.means = random.normal(0, workload.spread or 2 * unit, shape).astype(np.float32)
        self.scales = random.uniform(1, 1 + 1.2 * unit, shape).astype(np.float32)

    def draw(self, rows: int, seed: int) -> Table:
        random = np.random.default_rng(seed)
        y = random.integers(self.workload.classes, size=rows)
        x = random.standard_normal((rows, self.workload.features), np.float32)
        x *= self.scales[y]
        x += self.means[y]
        return x, y

    @cached_property
    def training(self) -> Table:
        return self.draw(self.workload.rows, 1)

    @cached_property
    def _fresh(self) -> Table:
        return self.draw(self.workload.rows, 2)

    def fresh(self, model: str) -> Table:
        count = self.workload.scored.get(model)
        return self._fresh[0][:count], self._fresh[1][:count]

    def tables_for(self, model: str) -> tuple[Table, Table]:
        """To fit and to score. Categories and word counts are the values cut into five bins."""
        (x, y), (fresh, truth) = self.training, self.fresh(model)
        if model in ("categorical-nb", "multinomial-nb"):
            x, fresh = (np.floor(values + 2).clip(0, 4) for values in (x, fresh))
        return (x, y), (fresh, truth)
