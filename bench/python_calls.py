"""What a call from Python costs beyond the same call from C++, and the time to score one row."""

import json
import subprocess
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
# The two take turns, and the best time of each counts, since noise only ever adds.
ROUNDS = 4


def best_seconds(job: Callable[[], object], least_seconds: float = 0.1) -> float:
    number = max(1, round(least_seconds / timeit.timeit(job, number=1)))
    return min(timeit.repeat(job, number=number, repeat=3)) / number


def native_runs(program: Program, workload: str) -> list[dict[str, Any]]:
    command = [
        str(program.programs / "bench_cpu"),
        f"--benchmark_filter=/({'|'.join(ESTIMATORS)})/{workload}/",
        "--benchmark_format=json",
        "--benchmark_repetitions=3",
        "--benchmark_min_time=0.1",
    ]
    runs = json.loads(subprocess.check_output(command))["benchmarks"]
    return [run for run in runs if run["run_type"] == "iteration"]


def compare(program: Program, workload: str) -> dict[str, tuple[float, float]]:
    runs = native_runs(program, workload)
    rows, features, classes = (
        int(runs[0][key]) for key in ("training_rows", "features", "classes")
    )
    program.generate(rows, features, classes, first_row=rows)
    fresh = np.load("x.npy")
    program.generate(rows, features, classes)
    x, y = np.load("x.npy"), np.load("y.npy")
    jobs: dict[str, Callable[[], object]] = {}
    for name, run in {"/".join(run["name"].split("/")[:3]): run for run in runs}.items():
        step, model, _ = name.split("/")
        estimator = ESTIMATORS[model](backend="cpu").fit(x, y)
        estimator.predict_proba(fresh[:1])
        scoring = partial(estimator.predict_proba, fresh[: int(run["rows"])])
        jobs[name] = partial(estimator.fit, x, y) if step == "fit" else scoring
    ours: dict[str, list[float]] = {name: [] for name in jobs}
    for turn in range(ROUNDS):
        runs += native_runs(program, workload) if turn else []
        for name, job in jobs.items():
            ours[name].append(best_seconds(job))
    return {
        name: (
            min(times),
            min(run["real_time"] for run in runs if run["name"].startswith(name)) / 1000,
        )
        for name, times in ours.items()
    }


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
    print("\n| Job | From Python, ms | From C++, ms | Extra |\n|---|--:|--:|--:|")
    for workload in ("narrow", "medium", "wide"):
        for name, (ours, native) in compare(program, workload).items():
            print(
                f"| {name} | {1000 * ours:.1f} | {1000 * native:.1f} | {ours / native - 1:+.1%} |"
            )
            missed += [name] * (ours / native - 1 >= MOST_EXTRA_COST)
    print("\n| One medium row | batchbayes, us | scikit-learn, us |\n|---|--:|--:|")
    for model, (ours, theirs) in one_row(program).items():
        print(f"| {model} | {1e6 * ours:.0f} | {1e6 * theirs:.0f} |")
        missed += [f"one row, {model}"] * (ours >= theirs)
    return report_missed(missed)


if __name__ == "__main__":
    raise SystemExit(main())
