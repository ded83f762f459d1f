"""Whole jobs from file to file, beside pyarrow and scikit-learn."""

import argparse
import json
import os
import pickle
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

from bench import score_parquet

MIB = 2**20


def median_seconds(*jobs: Callable[[], object]) -> list[float]:
    """The jobs take turns, so that a busy spell of the machine slows all alike."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(6):
        for job, own in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            own.append(time.perf_counter() - start)
    return [statistics.median(own[1:]) for own in times]


class Bench:
    def __init__(self, programs: Path) -> None:
        self.programs = programs

    def run(self, command: str) -> None:
        arguments = [str(self.programs / "batchbayes"), *command.split(), "--backend=cpu"]
        subprocess.run(arguments, check=True, stderr=subprocess.DEVNULL)

    def peak_bytes(self, command: str) -> int:
        # GNU time starts it, because a child's peak would count that of this process.
        arguments = ["time", "--format=%M", str(self.programs / "batchbayes"), *command.split()]
        done = subprocess.run(arguments, check=True, stderr=subprocess.PIPE)
        return 1024 * int(done.stderr.split()[-1])

    def workload(self, rows: int, features: int, classes: int, first_row: int = 0) -> pa.Table:
        shape = f"--rows={rows} --features={features} --classes={classes} --first-row={first_row}"
        generate = [str(self.programs / "batchbayes-generate"), "x.npy", "y.npy", *shape.split()]
        subprocess.run(generate, check=True)
        columns = {f"x{j}": column for j, column in enumerate(np.load("x.npy").T)}
        return pa.table({**columns, "label": np.load("y.npy")})

    def parquet_scoring(self) -> dict[str, tuple[float, float]]:
        training = self.workload(400_000, 128, 16)
        peer = QuadraticDiscriminantAnalysis().fit(np.load("x.npy"), np.load("y.npy"))
        pq.write_table(training, "training.parquet")
        self.run("fit training.parquet --model qda --label label -o m")
        pq.write_table(self.workload(200_000, 128, 16, 400_000), "fresh.parquet")

        Path("peer.pickle").write_bytes(pickle.dumps(peer))
        ours, warm, process = median_seconds(
            lambda: self.run("predict m fresh.parquet --proba -o ours.parquet"),
            score_parquet.main,
            lambda: subprocess.run([sys.executable, score_parquet.__file__], check=True),
        )
        found, expected = (
            pq.read_table(f"{name}.parquet").to_pandas() for name in ("ours", "peer")
        )
        np.testing.assert_allclose(found.iloc[:, 1:], expected.iloc[:, 1:], atol=1e-3)
        title = "Parquet to Parquet, QDA, medium; the peer"
        return {f"{title} as a script": (ours, process), f"{title} already running": (ours, warm)}

    def csv_reading(self, name: str, threads: int) -> tuple[float, float]:
        """Ours also starts a process and fits the rows, which is how its reading is checked."""
        pa.set_cpu_count(threads)
        options = pyarrow.csv.ReadOptions(use_threads=threads > 1)
        ours, theirs = median_seconds(
            lambda: self.run(
                f"fit {name} --model gaussian-nb --label label --threads {threads} -o m"
            ),
            lambda: pyarrow.csv.read_csv(name, options),
        )
        model = subprocess.check_output(
            [str(self.programs / "batchbayes"), "inspect", "m", "--json"]
        )
        expected = pyarrow.csv.read_csv(name).to_pandas().groupby("label").mean()
        np.testing.assert_allclose(json.loads(model)["means"], expected, atol=1e-12)
        return ours, theirs

    def memory(self) -> dict[str, int]:
        table = self.workload(8_000_000, 32, 50)
        pq.write_table(table, "all.parquet")
        pq.write_table(table[:800_000], "tenth.parquet")
        self.run("fit tenth.parquet --model qda --label label -o m")
        peaks = {
            name: self.peak_bytes(f"predict m {name}.parquet --top-k 3 -o {name}-scores.parquet")
            for name in ("all", "tenth")
        }
        scores = pq.read_table("all-scores.parquet")
        if len(scores) != len(table) or scores[:800_000] != pq.read_table("tenth-scores.parquet"):
            raise RuntimeError("the scores of all rows and of a tenth disagree")
        return peaks


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path)
    parser.add_argument("scratch", type=Path)
    arguments = parser.parse_args()
    bench = Bench(arguments.programs.resolve())
    os.chdir(arguments.scratch)

    cores = pa.cpu_count()
    jobs = {title: (times, 8) for title, times in bench.parquet_scoring().items()}
    for name, shape in {"narrow": (4_000_000, 16, 4), "medium": (400_000, 128, 16)}.items():
        pyarrow.csv.write_csv(bench.workload(*shape), "rows.csv")
        for threads in sorted({1, cores}):
            title = f"Reading CSV, {name}, {threads} thread{'s' * (threads > 1)}"
            jobs[title] = (bench.csv_reading("rows.csv", threads), 1)
    peaks = bench.memory()

    missed = []
    print(f"\npyarrow {pa.__version__}\n")
    print("| Job | batchbayes, ms | Peer, ms | Times faster | Target |\n|---|--:|--:|--:|--:|")
    for title, ((ours, theirs), target) in jobs.items():
        milliseconds = f"{1000 * ours:.0f} | {1000 * theirs:.0f}"
        print(f"| {title} | {milliseconds} | {theirs / ours:.1f} | {target} |")
        missed += [title] * (theirs / ours < target)
    growth = peaks["all"] / peaks["tenth"]
    print(f"\nScoring 8 million rows peaks at {peaks['all'] / MIB:.0f} MiB,", end=" ")
    print(f"{growth:.2f} times the peak for a tenth of them.")
    missed += ["peak memory"] * (peaks["all"] >= 512 * MIB or growth > 1.25)
    for title in missed:
        print(f"MISSED {title}")
    return 1 if missed else 0


if __name__ == "__main__":
    raise SystemExit(main())
