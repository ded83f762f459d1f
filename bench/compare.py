"""Runs the CPU benchmarks, and scikit-learn on the same rows, and prints the ratios."""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

LEAST_SPEED_UP = 3.0
LEAST_SHARE_OF_FLOOR = 0.65
JOBS_HELD_TO_THE_FLOOR = ("score/qda/medium", "score/qda/wide")
# scikit-learn fits these float32 rows in float32, so it agrees only this far.
LOG_LOSS_TOLERANCE = 0.02

CEILINGS = ("gemm_float32", "gemm_float64", "bandwidth")
# Modules of this folder that run the program itself.
SUITES = ("files", "high_dimensional", "python_calls")

Json = dict[str, Any]


@dataclass(frozen=True)
class Result:
    job: str
    seconds: float
    floor_seconds: float
    sklearn_seconds: float
    sklearn_solver: str
    log_loss: float
    sklearn_log_loss: float
    training_loss: float | None
    sklearn_training_loss: float | None

    @property
    def speed_up(self) -> float:
        return self.sklearn_seconds / self.seconds

    @property
    def share_of_floor(self) -> float:
        return self.floor_seconds / self.seconds

    def problems(self) -> list[str]:
        found = []
        if abs(self.log_loss - self.sklearn_log_loss) > LOG_LOSS_TOLERANCE * self.log_loss:
            found.append(f"log loss {self.log_loss:.4f}, scikit-learn {self.sklearn_log_loss:.4f}")
        if self.training_loss and self.training_loss > (self.sklearn_training_loss or 0):
            found.append("the training loss is higher than scikit-learn's")
        if self.speed_up < LEAST_SPEED_UP:
            found.append(f"under {LEAST_SPEED_UP:g} times scikit-learn")
        if self.job in JOBS_HELD_TO_THE_FLOOR and self.share_of_floor < LEAST_SHARE_OF_FLOOR:
            found.append(f"under {LEAST_SHARE_OF_FLOOR:.0%} of the floor's speed")
        return [f"{self.job}: {problem}" for problem in found]


def run_benchmarks(build: Path, pattern: str) -> tuple[Json, list[Json]]:
    """The context, and the median run of each job."""
    options = ["--benchmark_format=json", "--benchmark_repetitions=5", "--benchmark_min_time=0.3"]
    command = [str(build / "bin/bench_cpu"), *options, f"--benchmark_filter={pattern}"]
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout or "{}")
    runs = report.get("benchmarks", [])
    for run in runs:
        if run.get("error_occurred"):
            sys.exit(f"{run['name']}: {run['error_message']}")
    medians = [run for run in runs if run.get("aggregate_name") == "median"]
    if not medians:
        sys.exit(f"no job matches {pattern!r}; names look like score/qda/medium")
    return report["context"], medians


def peer_environment() -> dict[str, str]:
    # These can hold NumPy's OpenBLAS to older kernels, which would flatter us.
    held_back = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    return {name: value for name, value in os.environ.items() if name not in held_back}


def run_suite(name: str, build: Path) -> int:
    with tempfile.TemporaryDirectory(dir=build) as scratch:
        command = [sys.executable, "-m", f"bench.{name}", str(build / "bin"), scratch]
        return subprocess.run(command, env=peer_environment(), check=False).returncode


def run_peer(*arguments: str | Path) -> Json:
    environment = peer_environment()
    command = [sys.executable, "-m", "bench.peers", *map(str, arguments)]
    output = subprocess.run(command, stdout=subprocess.PIPE, env=environment, check=True).stdout
    answer: Json = json.loads(output)
    return answer


def write_workload(build: Path, run: Json, seed: str, folder: Path) -> None:
    """The rows that the benchmark itself drew from this seed."""
    rows = int(run["training_rows"])
    shape = [f"--{name}={int(run[name])}" for name in ("features", "classes")]
    folder.mkdir()
    for part, first in (("training", 0), ("fresh", rows)):
        files = [str(folder / f"{part}_{array}.npy") for array in "xy"]
        sizes = [f"--rows={rows}", f"--first-row={first}", f"--seed={seed}", *shape]
        subprocess.run([str(build / "bin/batchbayes-generate"), *files, *sizes], check=True)


def compare(build: Path, run: Json, seed: str, machine: Json, scratch: Path) -> Result:
    step, model, workload = run["name"].split("/")[:3]
    print(f"scikit-learn: {step}/{model}/{workload}", file=sys.stderr)
    if not (scratch / workload).exists():
        write_workload(build, run, seed, scratch / workload)
    peer = run_peer("job", scratch / workload, step, model, str(int(run["rows"])))
    rate = machine["gemm_float64" if step == "fit" else "gemm_float32"]
    return Result(
        job=f"{step}/{model}/{workload}",
        seconds=run["real_time"] / 1000,
        floor_seconds=max(run["operations"] / rate, run["bytes"] / machine["bandwidth"]),
        sklearn_seconds=peer["seconds"],
        sklearn_solver=peer["solver"],
        log_loss=run["log_loss"],
        sklearn_log_loss=peer["log_loss"],
        training_loss=run.get("training_loss"),
        sklearn_training_loss=peer["training_loss"],
    )


def print_table(results: list[Result]) -> None:
    print("| Job | batchbayes, ms | scikit-learn, ms | Times faster | Share of the floor's speed |")
    print("|---|--:|--:|--:|--:|")
    for result in sorted(results, key=lambda one: one.job.split("/")[:2]):
        print(
            f"| {result.job} | {1000 * result.seconds:.1f} | {1000 * result.sklearn_seconds:.0f} "
            f"| {result.speed_up:.1f} | {result.share_of_floor:.0%} |"
        )


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument(
        "--only", help=f"a pattern for job names, such as qda/medium; or one of {', '.join(SUITES)}"
    )
    arguments = parser.parse_args()
    if arguments.only in SUITES:
        return run_suite(arguments.only, arguments.build)

    machine = run_peer("machine")
    context, runs = run_benchmarks(arguments.build, arguments.only or ".")
    # A ceiling that was measured while the machine was busy would flatter us.
    again = run_peer("machine")
    machine |= {name: max(machine[name], again[name]) for name in CEILINGS}
    with tempfile.TemporaryDirectory(dir=arguments.build) as scratch:
        results = [
            compare(arguments.build, run, context["seed"], machine, Path(scratch)) for run in runs
        ]

    print(
        f"\n{platform.machine()}, {context['num_cpus']} cores, {context['instruction_set']}; "
        f"scikit-learn {machine['sklearn']} on {machine['blas']}\n"
        f"GEMM {machine['gemm_float32'] / 1e9:.0f} GFLOP/s in float32 and "
        f"{machine['gemm_float64'] / 1e9:.0f} in float64; "
        f"memory {machine['bandwidth'] / 1e9:.1f} GB/s\n"
    )
    print_table(results)
    report = {"context": context, "machine": machine, "results": [asdict(one) for one in results]}
    (arguments.build / "bench.json").write_text(json.dumps(report, indent=2))
    print(f"\nThe figures are also in {arguments.build / 'bench.json'}")
    problems = [problem for result in results for problem in result.problems()]
    for problem in problems:
        print(f"MISSED {problem}")
    sys.stdout.flush()
    statuses = [] if arguments.only else [run_suite(name, arguments.build) for name in SUITES]
    return 1 if problems or any(statuses) else 0


if __name__ == "__main__":
    sys.exit(main())
