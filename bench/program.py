"""Runs and times the program, for the suites that measure whole jobs."""

import argparse
import ctypes
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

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


def report_missed(titles: list[str]) -> int:
    for title in titles:
        print(f"MISSED {title}")
    return 1 if titles else 0


def native_calls(build: Path) -> ctypes.CDLL:
    native = ctypes.CDLL(str(build / "lib/libbench_native.so"))
    native.instruction_set.restype = ctypes.c_char_p
    native.score_rows.restype = ctypes.c_float
    return native


class Program:
    def __init__(self, programs: Path) -> None:
        self.programs = programs

    @classmethod
    def from_command_line(cls, description: str) -> Self:
        """Also moves into the scratch folder."""
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("programs", type=Path)
        parser.add_argument("scratch", type=Path)
        arguments = parser.parse_args()
        program = cls(arguments.programs.resolve())
        os.chdir(arguments.scratch)
        return program

    def output(self, command: str) -> bytes:
        arguments = [str(self.programs / "batchbayes"), *command.split()]
        return subprocess.check_output(arguments, stderr=subprocess.DEVNULL)

    def run(self, command: str) -> None:
        self.output(f"{command} --backend=cpu")

    def peak_bytes(self, command: str) -> int:
        # GNU time starts it, because a child's peak would count that of this process.
        arguments = ["time", "--format=%M", str(self.programs / "batchbayes"), *command.split()]
        done = subprocess.run([*arguments, "--backend=cpu"], check=True, stderr=subprocess.PIPE)
        return 1024 * int(done.stderr.split()[-1])

    def generate(self, rows: int, features: int, classes: int, first_row: int = 0) -> None:
        """Writes x.npy and y.npy."""
        shape = f"--rows={rows} --features={features} --classes={classes} --first-row={first_row}"
        generate = [str(self.programs / "batchbayes-generate"), "x.npy", "y.npy", *shape.split()]
        subprocess.run(generate, check=True)
