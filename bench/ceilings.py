"""The fastest that this machine multiplies matrices and copies memory."""

import os
import platform
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench.timing import once


def gemm_rate(dtype: type) -> float:
    """With the faster of NumPy's library and PyTorch's."""
    order = 3072
    arrays: Any = np.random.default_rng(0).standard_normal((3, order, order)).astype(dtype)
    tensors = torch.from_numpy(arrays)
    jobs = (
        lambda: np.matmul(arrays[0], arrays[1], out=arrays[2]),
        lambda: torch.matmul(tensors[0], tensors[1], out=tensors[2]),
    )
    return 2 * order**3 / min(once(job) for job in jobs for _ in range(3))


def bandwidth() -> float:
    """Bytes read plus bytes written a second, copying 1 GiB on every core."""
    threads = len(os.sched_getaffinity(0))
    source = np.random.default_rng(0).random(2**27)
    parts = [np.array_split(array, threads) for array in (np.empty_like(source), source)]
    with ThreadPoolExecutor(threads) as pool:
        seconds = min(once(lambda: list(pool.map(np.copyto, *parts))) for _ in range(5))
    return 2 * source.nbytes / seconds


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


@dataclass
class Ceilings:
    gemm_float32: float = 0
    gemm_float64: float = 0
    bandwidth: float = 0

    def measure(self) -> None:
        """Keeps the best so far, since one that was measured in a busy spell would flatter us."""
        self.gemm_float32 = max(self.gemm_float32, gemm_rate(np.float32))
        self.gemm_float64 = max(self.gemm_float64, gemm_rate(np.float64))
        self.bandwidth = max(self.bandwidth, bandwidth())

    def floor_seconds(self, step: str, operations: float, moved_bytes: float) -> float:
        rate = self.gemm_float64 if step == "fit" else self.gemm_float32
        return max(operations / rate, moved_bytes / self.bandwidth)
