"""Measures batchbayes against its targets. It fails if one is missed."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

# Modules of this folder, beside cpu_table.
SUITES = (
    "pruning",
    "logistic",
    "many_cores",
    "scaling",
    "files",
    "real_tables",
    "lakes",
    "high_dimensional",
    "stacks",
    "embeddings",
    "python_calls",
)
# For OpenBLAS, MKL, PyTorch and NumPy.
PEERS_ON_AVX2 = {
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "NPY_ENABLE_CPU_FEATURES": "X86_V3",
}


def run_module(name: str, *arguments: str | Path, **settings: str) -> int:
    # These can hold NumPy's OpenBLAS to older kernels, which would flatter us.
    held_back = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    environment = {key: value for key, value in os.environ.items() if key not in held_back}
    command = [sys.executable, "-m", f"bench.{name}", *map(str, arguments)]
    return subprocess.run(command, env=environment | settings, check=False).returncode


def run_suite(name: str, build: Path) -> int:
    with tempfile.TemporaryDirectory(dir=build) as scratch:
        return run_module(name, build / "bin", scratch)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument(
        "--only", help=f"a pattern for job names, such as qda/medium; or one of {', '.join(SUITES)}"
    )
    parser.add_argument(
        "--avx2",
        action="store_true",
        help="only the comparison with the peers, with every library held to AVX2",
    )
    arguments = parser.parse_args()
    if arguments.avx2:
        pattern = arguments.only or "."
        return run_module("cpu_table", arguments.build, pattern, "--avx2", **PEERS_ON_AVX2)
    if arguments.only in SUITES:
        return run_suite(arguments.only, arguments.build)
    statuses = [run_module("cpu_table", arguments.build, arguments.only or ".")]
    statuses += [] if arguments.only else [run_suite(name, arguments.build) for name in SUITES]
    return 1 if any(statuses) else 0


if __name__ == "__main__":
    sys.exit(main())
