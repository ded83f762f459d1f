"""Fits and scores each workload from Python, in turns with scikit-learn and PyTorch."""

import argparse
import json
import os
import re
import sys
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import sklearn
import torch

import batchbayes as bb
from bench import peers
from bench.ceilings import Ceilings, processor
from bench.peers import Contender
from bench.program import native_calls, report_missed
from bench.timing import in_turns
from bench.workloads import ESTIMATORS, WORKLOADS, Rows

# Times faster than scikit-learn, in the order of the workloads.
SPEED_UPS = {
    "score/qda": (70, 21, 7),
    "score/lda": (20, 12, 7),
    "score/gaussian-nb": (45, 130, 130),
    "fit/qda": (15, 6, 10),
    "fit/lda": (25, 12, 5),
    "fit/gaussian-nb": (25, 15, 12),
}
TARGETS = {
    f"{job}/{name}": target
    for job, targets in SPEED_UPS.items()
    for name, target in zip(WORKLOADS, targets, strict=True)
} | {"fit/logistic/medium": 5}
LEAST_SHARE_OF_FLOOR = {"score/qda/medium": 0.8, "score/qda/wide": 0.8}
LEAST_TIMES_PYTORCH = {"score/qda/medium": 3, "score/qda/wide": 3}

MEDIUM_ONLY: dict[str, Any] = {
    "logistic": bb.LogisticRegression,
    "bernoulli-nb": bb.BernoulliNB,
    "categorical-nb": bb.CategoricalNB,
    "multinomial-nb": bb.MultinomialNB,
}
CHECKED_ROWS = 2000
# scikit-learn fits these float32 rows in float32, so it agrees only this far.
LOG_LOSS_TOLERANCE = 0.02


@dataclass
class Result:
    job: str
    rows: int
    seconds: float
    sklearn_seconds: float
    pytorch_seconds: float | None = None
    floor_seconds: float = 0
    problems: list[str] = field(default_factory=list)

    def misses(self) -> list[str]:
        found = list(self.problems)
        wanted = {
            "times scikit-learn": (self.sklearn_seconds, TARGETS.get(self.job, 1)),
            "times PyTorch": (self.pytorch_seconds, LEAST_TIMES_PYTORCH.get(self.job, 1)),
            "of the floor's speed": (self.floor_seconds, LEAST_SHARE_OF_FLOOR.get(self.job, 0)),
        }
        for unit, (seconds, least) in wanted.items():
            if seconds is not None and seconds / self.seconds < least:
                found.append(f"{seconds / self.seconds:.3g} {unit}, not {least}")
        return [f"{self.job}: {one}" for one in found]

    def line(self) -> str:
        pytorch = f"{self.pytorch_seconds / self.seconds:.1f}" if self.pytorch_seconds else ""
        return (
            f"| {self.job} | {1000 * self.seconds:.1f} | {TARGETS.get(self.job, '')} "
            f"| {self.sklearn_seconds / self.seconds:.1f} | {pytorch} "
            f"| {self.floor_seconds / self.seconds:.0%} |"
        )


def log_loss(contender: Contender, x: Any, y: Any) -> float:
    of_truth = contender.predict_proba(x)[np.arange(len(y)), y]
    return float(-np.log(np.maximum(of_truth, 1e-30), dtype=np.float64).mean())


def check_posteriors(estimator: Any, contenders: list[Contender], x: Any, y: Any) -> None:
    ours = estimator.predict_proba(x[:20])
    reference = estimator.set_params(backend="reference").predict_proba(x[:20])
    estimator.set_params(backend="cpu")
    np.testing.assert_allclose(ours, reference, atol=1e-3)
    losses = [log_loss(one, x[:CHECKED_ROWS], y[:CHECKED_ROWS]) for one in contenders]
    np.testing.assert_allclose(losses, losses[0], rtol=LOG_LOSS_TOLERANCE)


def measure(model: str, name: str, steps: list[str], rows: Rows) -> list[Result]:
    (x, y), (fresh, truth) = rows.training, rows.fresh(model)
    if model in ("categorical-nb", "multinomial-nb"):
        x, fresh = (np.floor(values + 2).clip(0, 4) for values in (x, fresh))
    options = {"C": np.inf} if model == "logistic" else {}
    estimator = (ESTIMATORS | MEDIUM_ONLY)[model](backend="cpu", **options).fit(x, y)
    own = Contender.of(estimator, x, y)
    solvers = peers.scikit_learn(model, x, y, fresh)
    pytorch = [peers.pytorch(model, x, y, fresh)] if f"fit/{model}/{name}" in TARGETS else []
    results = []
    for step in steps:
        contenders = [own, solvers[step], *pytorch]
        check_posteriors(estimator, contenders, fresh, truth)
        jobs = [c.fit if step == "fit" else partial(c.predict_proba, fresh) for c in contenders]
        ours, theirs, *others = in_turns(*jobs)
        count = len(x if step == "fit" else fresh)
        results.append(
            Result(f"{step}/{model}/{name}", count, ours, theirs, next(iter(others), None))
        )
    if model == "logistic":
        ours, theirs = (log_loss(one, x.astype(np.float64), y) for one in (own, solvers["fit"]))
        print(f"Training log loss {ours:.8f}, and scikit-learn's {theirs:.8f}")
        results[0].problems += ["the training loss is the higher"] * (ours > theirs)
    return results


def measure_all(pattern: str, ceilings: Ceilings) -> list[Result]:
    results: list[Result] = []
    for name, workload in WORKLOADS.items():
        rows = Rows(workload)
        before = len(results)
        for model in [*ESTIMATORS, *(MEDIUM_ONLY if name == "medium" else ())]:
            steps = [s for s in ("fit", "score") if re.search(pattern, f"{s}/{model}/{name}")]
            if steps:
                print(f"Measuring {model}/{name}", file=sys.stderr)
                results += measure(model, name, steps, rows)
        if len(results) > before:
            ceilings.measure()
    for result in results:
        step, model, name = result.job.split("/")
        work = WORKLOADS[name].operations(step, model), WORKLOADS[name].bytes(step)
        result.floor_seconds = result.rows * ceilings.floor_seconds(step, *work)
    return sorted(results, key=lambda one: one.job.split("/")[:2])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("pattern")
    parser.add_argument("--avx2", action="store_true")
    arguments = parser.parse_args()
    native = native_calls(arguments.build)
    if arguments.avx2:
        native.hold_to_avx2()
    ceilings = Ceilings()
    results = measure_all(arguments.pattern, ceilings)
    if not results:
        sys.exit(f"no job matches {arguments.pattern!r}; names look like score/qda/medium")

    machine = (
        f"{len(os.sched_getaffinity(0))} cores of {processor()} "
        f"({native.instruction_set().decode()}), "
        f"scikit-learn {sklearn.__version__}, PyTorch {torch.__version__.partition('+')[0]}"
    )
    print(
        f"\n{machine}\nGEMM {ceilings.gemm_float32 / 1e9:.0f} GFLOP/s in float32 and "
        f"{ceilings.gemm_float64 / 1e9:.0f} in float64; "
        f"memory {ceilings.bandwidth / 1e9:.1f} GB/s\n"
        "\n| Job | ms | Target | Times scikit-learn | Times PyTorch | Share of the floor's speed |"
        "\n|---|--:|--:|--:|--:|--:|"
    )
    print(*(result.line() for result in results), sep="\n")
    report = {"machine": machine, **asdict(ceilings), "results": [asdict(one) for one in results]}
    report_file = arguments.build / ("bench-avx2.json" if arguments.avx2 else "bench.json")
    report_file.write_text(json.dumps(report, indent=2))
    print(f"\nThe figures are also in {report_file}")
    return report_missed([miss for result in results for miss in result.misses()])


if __name__ == "__main__":
    raise SystemExit(main())
