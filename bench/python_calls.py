"""What a call from Python costs beyond the same call from C++, and the time to score one row."""

import ctypes
import statistics
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import batchbayes as bb
from bench.peers import SOLVERS
from bench.program import Program, report_missed

ESTIMATORS: dict[str, Any] = {
    "qda": bb.QuadraticDiscriminantAnalysis,
    "lda": bb.LinearDiscriminantAnalysis,
    "gaussian-nb": bb.GaussianNB,
}
MOST_EXTRA_COST = 0.05
# Rows, features and classes, and where a model does not score all rows, how many.
WORKLOADS: dict[str, tuple[int, int, int, dict[str, int]]] = {
    "narrow": (4_000_000, 16, 4, {}),
    "medium": (400_000, 128, 16, {"qda": 200_000}),
    "wide": (100_000, 512, 100, {"qda": 5000, "gaussian-nb": 20_000}),
}
Job = Callable[[], object]


def best_seconds(job: Job) -> float:
    return min(timeit.repeat(job, number=200, repeat=5)) / 200


def extra_cost(ours: Job, native: Job) -> float:
    """The median over rounds in an order that a drifting machine treats alike."""
    ratios: list[float] = []
    total = 0.0
    while len(ratios) < 7 or total < 6:
        times = [timeit.timeit(job, number=1) for job in (ours, native, native, ours)]
        ratios.append((times[0] + times[3]) / (times[1] + times[2]))
        total += sum(times)
    return statistics.median(ratios) - 1


def compare(native: ctypes.CDLL, model: str, x: Any, y: Any, fresh: Any) -> list[float]:
    def arguments(*arrays: Any) -> list[Any]:
        return [
            *(ctypes.c_void_p(one.ctypes.data) for one in arrays),
            *map(ctypes.c_int64, arrays[0].shape),
        ]

    estimator = ESTIMATORS[model](backend="cpu")
    fitting = extra_cost(
        partial(estimator.fit, x, y), partial(native.fit_rows, model.encode(), *arguments(x, y))
    )
    native.prepare_scoring()
    score = partial(native.score_rows, *arguments(fresh))
    np.testing.assert_allclose(estimator.predict_proba(fresh)[0, 0], score(), atol=1e-6)
    return [fitting, extra_cost(partial(estimator.predict_proba, fresh), score)]


def one_row(program: Program) -> dict[str, list[float]]:
    program.generate(20_000, 128, 16)
    x, y = np.load("x.npy"), np.load("y.npy")
    return {
        model: [
            best_seconds(partial(make().fit(x, y).predict_proba, x[:1]))
            for make in (ours, next(iter(SOLVERS[model].values())))
        ]
        for model, ours in {**ESTIMATORS, "logistic": bb.LogisticRegression}.items()
    }


def main() -> int:
    program = Program.from_command_line(__doc__)
    missed = []
    native = ctypes.CDLL(str(program.programs.parent / "lib/libbench_native.so"))
    native.score_rows.restype = ctypes.c_float
    print("\n| Extra cost from Python | Fit | Score |\n|---|--:|--:|")
    for workload, (rows, features, classes, scored) in WORKLOADS.items():
        program.generate(rows, features, classes, first_row=rows)
        fresh = np.load("x.npy")
        program.generate(rows, features, classes)
        x, y = np.load("x.npy"), np.load("y.npy")
        for model in ESTIMATORS:
            extra = compare(native, model, x, y, fresh[: scored.get(model)])
            print(f"| {model}/{workload} | {extra[0]:+.1%} | {extra[1]:+.1%} |")
            missed += [f"{model}/{workload}"] * (max(extra) >= MOST_EXTRA_COST)
    print("\n| One medium row | batchbayes, us | scikit-learn, us |\n|---|--:|--:|")
    for model, (ours, theirs) in one_row(program).items():
        print(f"| {model} | {1e6 * ours:.0f} | {1e6 * theirs:.0f} |")
        missed += [f"one row, {model}"] * (ours >= theirs)
    return report_missed(missed)


if __name__ == "__main__":
    raise SystemExit(main())
