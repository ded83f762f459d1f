"""Times the benchmark's jobs as hand-written PyTorch, with the rows resident on the GPU.

Usage: python -m bench.torch_gpu OUTPUT.json [DEVICE]. The file maps job names to median seconds.
The rows have the shapes and distribution of bench/workloads.hpp. Scoring is without TF32.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from bench.torch_models import fit, score

# Rows, features and classes, and the rows that QDA and naive Bayes score.
WORKLOADS = {
    "narrow": (4_000_000, 16, 4, 4_000_000, 4_000_000),
    "medium": (400_000, 128, 16, 200_000, 400_000),
    "wide": (100_000, 512, 100, 5_000, 20_000),
}
CHUNK_VALUES = 2**27


def median_seconds(work: Callable[[], object], device: str) -> float:
    seconds = []
    for _ in range(6):
        start = time.perf_counter()
        work()
        if device == "cuda":
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


def measure(device: str) -> dict[str, float]:
    torch.manual_seed(1)
    seconds = {}
    for name, (rows, features, classes, qda_rows, diagonal_rows) in WORKLOADS.items():
        means = torch.randn(classes, features, device=device) * 2 / features**0.5
        scales = 1 + torch.rand(classes, features, device=device) * 1.2 / features**0.5
        y = torch.randint(classes, (2 * rows,), device=device)
        x = means[y] + scales[y] * torch.randn(2 * rows, features, device=device)
        for model, scored in (("qda", qda_rows), ("lda", rows), ("gaussian-nb", diagonal_rows)):
            fitting = partial(fit, model, x[:rows], y[:rows])
            scoring = partial(score, model, fitting(), x[rows : rows + scored], CHUNK_VALUES)
            accuracy = (scoring().argmax(1) == y[rows : rows + scored]).float().mean()
            if not accuracy > 1 / classes:
                sys.exit(f"{model} on {name} does no better than chance")
            seconds[f"fit/{model}/{name}"] = median_seconds(fitting, device)
            seconds[f"score/{model}/{name}"] = median_seconds(scoring, device)
    return seconds


if __name__ == "__main__":
    figures = measure(sys.argv[2] if len(sys.argv) > 2 else "cuda")
    Path(sys.argv[1]).write_text(json.dumps(figures, indent=2))
