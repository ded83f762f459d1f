"""What a call from Python costs beyond the same call from C++, and the time to score one row."""

import ctypes
import timeit
from functools import partial
from typing import Any

import numpy as np

import batchbayes as bb
from bench.program import Program, native_calls, report_missed
from bench.solvers import SOLVERS
from bench.timing import Job, time_ratio
from bench.workloads import ESTIMATORS, WORKLOADS, Rows, Workload

MOST_EXTRA_COST = 0.05


def best_seconds(job: Job) -> float:
    return min(timeit.repeat(job, number=200, repeat=5)) / 200


def extra_cost(ours: Job, native: Job) -> float:
    return time_ratio(ours, native, 6) - 1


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


def one_row() -> dict[str, list[float]]:
    x, y = Rows(Workload(20_000, 128, 16)).training
    return {
        model: [
            best_seconds(partial(make().fit(x, y).predict_proba, x[:1]))
            for make in (ours, SOLVERS[model][0])
        ]
        for model, ours in {**ESTIMATORS, "logistic": bb.LogisticRegression}.items()
    }


def main() -> int:
    program = Program.from_command_line(__doc__)
    missed = []
    native = native_calls(program.programs.parent)
    print("\n| Extra cost from Python | Fit | Score |\n|---|--:|--:|")
    for workload, shape in WORKLOADS.items():
        rows = Rows(shape)
        x, y = rows.training
        for model in ESTIMATORS:
            extra = compare(native, model, x, y.astype(np.int32), rows.fresh(model)[0])
            print(f"| {model}/{workload} | {extra[0]:+.1%} | {extra[1]:+.1%} |")
            missed += [f"{model}/{workload}"] * (max(extra) >= MOST_EXTRA_COST)
    print("\n| One medium row | batchbayes, us | scikit-learn, us |\n|---|--:|--:|")
    for model, (ours, theirs) in one_row().items():
        print(f"| {model} | {1e6 * ours:.0f} | {1e6 * theirs:.0f} |")
        missed += [f"one row, {model}"] * (ours >= theirs)
    return report_missed(missed)


if __name__ == "__main__":
    raise SystemExit(main())
