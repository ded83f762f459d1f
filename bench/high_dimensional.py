"""Wide fits, the embeddings workload and tuning. Our times include starting and reading files."""

import json
import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from sklearn.covariance import LedoitWolf
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.model_selection import StratifiedKFold

from bench.program import MIB, Program, median_seconds, report_missed

TRAINING = "x.npy --labels y.npy"
# scikit-learn has no pooling, so it tries as many settings along shrinkage alone.
PEER_SHRINKAGES = np.linspace(0, 1, 50)


T = TypeVar("T")


def timed(job: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return job(), time.perf_counter() - start


def wide_fit(program: Program, model: str) -> tuple[float, float]:
    program.generate(200, 4000, 4)
    x, y = np.load("x.npy"), np.load("y.npy")
    # The same rule on both sides, with scikit-learn's fastest solver for it.
    peer = (
        LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
        if model == "lda"
        else QuadraticDiscriminantAnalysis(solver="eigen", shrinkage="auto")
    )
    theirs = min(timed(lambda: peer.fit(x, y))[1] for _ in range(2))
    command = f"fit {TRAINING} --model {model} --shrinkage auto -o m"
    (ours,) = median_seconds(lambda: program.run(command))
    own = x[y == 0].astype(float)
    expected = LedoitWolf(store_precision=False).fit(own / own.std(0)).shrinkage_
    chosen = json.loads(program.output("inspect m --json"))["chosen_shrinkage"]
    np.testing.assert_allclose(chosen[0], expected, rtol=1e-9)
    return ours, theirs


def search(program: Program) -> tuple[float, float]:
    program.generate(50_000, 128, 16)
    x, y = np.load("x.npy"), np.load("y.npy")

    def refit_each() -> float:
        errors = np.zeros(len(PEER_SHRINKAGES))
        for training, held_out in StratifiedKFold(5, shuffle=True, random_state=0).split(x, y):
            rows, labels, fresh = x[training], y[training], x[held_out]
            for at, shrinkage in enumerate(PEER_SHRINKAGES):
                peer = QuadraticDiscriminantAnalysis(solver="eigen", shrinkage=shrinkage)
                errors[at] += np.sum(peer.fit(rows, labels).predict(fresh) != y[held_out])
        return float(errors.min())

    fewest, theirs = timed(refit_each)
    command = f"tune {TRAINING} --model qda --folds 5 --json"
    (ours,) = median_seconds(lambda: program.run(command))
    grid = json.loads(program.output(command))["grid"]
    unpooled = min(entry["errors"] for entry in grid if entry["pooling"] == 0)
    if len(grid) != 50 or abs(unpooled - fewest) > 0.02 * fewest:
        raise RuntimeError(f"the best has {unpooled} errors, and scikit-learn's {fewest}")
    return ours, theirs


def footprints(program: Program) -> list[tuple[str, tuple[int, float], int]]:
    def measured(command: str) -> tuple[int, float]:
        return timed(lambda: program.peak_bytes(command))

    jobs = []
    program.generate(200, 20_000, 4)
    for model in ("lda", "qda"):
        command = f"fit {TRAINING} --model {model} --shrinkage ledoit-wolf -o m"
        jobs.append((f"Fit 200 x 20,000, {model}", measured(command), 512))
    for model, rows in (
        ("lda", 200_000),
        ("qda --shrinkage 0.5", 5000),
        ("qda --shrinkage 0.5 --rank 32", 5000),
    ):
        program.generate(200_000, 768, 1000)
        jobs.append(
            (f"Fit embeddings, {model}", measured(f"fit {TRAINING} --model {model} -o m"), 4096)
        )
        program.generate(rows, 768, 1000, first_row=200_000)
        command = "predict m x.npy --top-k 5 -o scores.parquet"
        jobs.append((f"Top 5 of {rows:,} embeddings, {model}", measured(command), 4096))
        program.run(f"{command} --cross-check 3")
    return jobs


def main() -> int:
    program = Program.from_command_line(__doc__)
    races = [
        (f"Fit 200 x 4,000, {model}", wide_fit(program, model), 50) for model in ("lda", "qda")
    ]
    races.append(("Tune 50 settings in 5 folds, 50,000 medium rows", search(program), 30))
    jobs = footprints(program)

    print("\n| Job | batchbayes, ms | Peer, ms | Times faster | Target |\n|---|--:|--:|--:|--:|")
    for title, (ours, theirs), target in races:
        milliseconds = f"{1000 * ours:.0f} | {1000 * theirs:.0f}"
        print(f"| {title} | {milliseconds} | {theirs / ours:.0f} | {target} |")
    print("\n| Job | Seconds | Peak, MiB | Target |\n|---|--:|--:|--:|")
    for title, (peak, seconds), most in jobs:
        print(f"| {title} | {seconds:.1f} | {peak / MIB:.0f} | {most} |")
    missed = [title for title, (ours, theirs), target in races if theirs / ours < target]
    return report_missed(missed + [title for title, (peak, _), most in jobs if peak >= most * MIB])


if __name__ == "__main__":
    raise SystemExit(main())
