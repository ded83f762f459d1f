"""How our own time changes with threads, precision, rows, shape and the results that are wanted."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bench.ceilings import Ceilings
from bench.program import report_missed
from bench.timing import in_turns, time_ratio
from bench.workloads import ESTIMATORS, WORKLOADS, Rows, Workload

AWKWARD = (Workload(1_000_000, 37, 2), Workload(1_000_000, 37, 7), Workload(100_000, 37, 1000))
# The spread of the class means in each feature, and how much faster labels have to be.
SEPARATIONS = (("spread 2", 2, 2), ("spread 1", 1, None), ("overlapping", None, 0.95))
# Training rows, features and classes.
MANY_CLASSES = ((40_000, 128, 100), (200_000, 64, 1000), (100_000, 512, 100))


@dataclass(frozen=True)
class Figure:
    title: str
    value: float
    least: float | None = None
    most: float | None = None

    def is_missed(self) -> bool:
        return not (self.least or 0) <= self.value <= (self.most or np.inf)

    def line(self) -> str:
        bounds = [f"at least {self.least}"] * bool(self.least)
        bounds += [f"at most {self.most}"] * bool(self.most)
        return f"| {self.title} | {', '.join(bounds)} | {self.value:.2f} |"


def fitted(model: str, rows: Rows, **options: Any) -> Any:
    return ESTIMATORS[model](backend="cpu", **options).fit(*rows.training)


def threads_precision_and_rows(name: str) -> Iterator[Figure]:
    rows = Rows(WORKLOADS[name])
    for model in ESTIMATORS:
        estimator = fitted(model, rows)
        x = rows.fresh(model)[0]
        score = partial(estimator.predict_proba, x)
        ratio = time_ratio(partial(estimator.predict_proba, x.astype(np.float64)), score, 1)
        yield Figure(f"score/{model}/{name}: float64 over float32 time", ratio, most=2.2)
        if model != "qda":
            continue
        ratio = time_ratio(score, partial(estimator.predict_proba, x[: len(x) // 10]), 1)
        yield Figure(f"score/qda/{name}: time for ten times the rows", ratio)
        if name == "narrow":
            continue
        one, two = (fitted(model, rows, n_jobs=threads) for threads in (1, 2))
        ratio = time_ratio(partial(one.predict_proba, x), partial(two.predict_proba, x))
        yield Figure(f"score/qda/{name}: speed of two threads over one", ratio, least=1.8)
    x, y = rows.training
    one, two = (ESTIMATORS["lda"](backend="cpu", n_jobs=threads) for threads in (1, 2))
    tenth = len(x) // 10
    ratio = time_ratio(partial(two.fit, x, y), partial(two.fit, x[:tenth], y[:tenth]), 1)
    yield Figure(f"fit/lda/{name}: time for ten times the rows", ratio)
    if name != "narrow":
        ratio = time_ratio(partial(one.fit, x, y), partial(two.fit, x, y))
        yield Figure(f"fit/lda/{name}: speed of two threads over one", ratio, least=1.8)


def early_termination(training_rows: int, features: int, classes: int) -> Iterator[Figure]:
    for title, spread, least in SEPARATIONS:
        rows = Rows(Workload(training_rows, features, classes, spread=spread))
        estimator = fitted("qda", rows)
        x, _ = rows.draw(max(2048, 2 * 10**10 // (classes * features**2)), 2)
        likeliest = estimator.predict_log_proba(x).argmax(1)
        np.testing.assert_array_equal(estimator.predict(x), likeliest)
        ratio = time_ratio(partial(estimator.predict_proba, x), partial(estimator.predict, x), 2)
        shape = f"{features} features, {classes} classes"
        yield Figure(f"QDA, {shape}, {title}: speed of labels over posteriors", ratio, least)


def awkward_shape(workload: Workload, ceilings: Ceilings) -> Iterator[Figure]:
    rows = Rows(workload)
    for model in ESTIMATORS:
        x = rows.fresh(model)[0][: 2 * 10**7 // workload.classes]
        (seconds,) = in_turns(partial(fitted(model, rows).predict_proba, x))
        work = workload.operations("score", model), workload.bytes("score")
        share = len(x) * ceilings.floor_seconds("score", *work) / seconds
        shape = f"{workload.features} features, {workload.classes} classes"
        yield Figure(f"score/{model}, {shape}: share of the floor's speed", share)


def figures() -> Iterator[Figure]:
    for name in WORKLOADS:
        yield from threads_precision_and_rows(name)
    for shape in MANY_CLASSES:
        yield from early_termination(*shape)
    ceilings = Ceilings()
    ceilings.measure()
    for workload in AWKWARD:
        yield from awkward_shape(workload, ceilings)


def main() -> int:
    print("\n| Ratio | Target | Measured |\n|---|---|--:|")
    missed = []
    for figure in figures():
        print(figure.line(), flush=True)
        missed += [figure.title] * figure.is_missed()
    return report_missed(missed)


if __name__ == "__main__":
    raise SystemExit(main())
