"""Whole jobs from file to file, beside pyarrow and scikit-learn."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis

from bench import score_parquet
from bench.program import MIB, Program, median_seconds, report_missed


class Bench(Program):
    def workload(self, rows: int, features: int, classes: int, first_row: int = 0) -> pa.Table:
        self.generate(rows, features, classes, first_row)
        columns = {f"x{j}": column for j, column in enumerate(np.load("x.npy").T)}
        return pa.table({**columns, "label": np.load("y.npy")})

    def parquet_scoring(self) -> dict[str, tuple[tuple[float, float], int | None]]:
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
        # The target is for one whole process against another.
        return {
            f"{title} as a script": ((ours, process), 8),
            f"{title} already running": ((ours, warm), None),
        }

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
        model = self.output("inspect m --json")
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
    bench = Bench.from_command_line(__doc__)

    cores = pa.cpu_count()
    jobs = bench.parquet_scoring()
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
        print(f"| {title} | {milliseconds} | {theirs / ours:.1f} | {target or ''} |")
        missed += [title] * (theirs / ours < (target or 0))
    growth = peaks["all"] / peaks["tenth"]
    print(f"\nScoring 8 million rows peaks at {peaks['all'] / MIB:.0f} MiB,", end=" ")
    print(f"{growth:.2f} times the peak for a tenth of them.")
    missed += ["peak memory"] * (peaks["all"] >= 512 * MIB or growth > 1.25)
    return report_missed(missed)


if __name__ == "__main__":
    raise SystemExit(main())
