"""Decoding over time against MNE, and a searchlight against nilearn, both over scikit-learn."""

import subprocess
import sys
import warnings
from functools import partial
from typing import Any

import numpy as np
from mne.decoding import GeneralizingEstimator, SlidingEstimator, cross_val_multiscore
from nibabel import Nifti1Image
from nilearn.decoding import SearchLight
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import radius_neighbors_graph
from threadpoolctl import threadpool_limits

from batchbayes.stack import cross_validate
from bench.program import MIB, report_missed
from bench.timing import in_turns, once
from datasets.recordings import simulated_epochs

PERMUTATIONS = 1000
# Times as fast as the peer, which takes as long for each permutation as for the real labels.
TARGETS = {"sliding": 80, "generalising": 50, "each permutation": 500, "searchlight": 30}
# A job, our seconds and the peer's.
Figure = tuple[str, float, float]


def lda(shrinkage: float | str) -> Any:
    return LinearDiscriminantAnalysis(solver="lsqr", shrinkage=shrinkage)


def by_mne(kind: Any, estimator: Any, x: Any, y: Any) -> Any:
    # Its small matrices go fastest on one thread.
    with threadpool_limits(1, "blas"):
        decoder = kind(estimator, scoring="roc_auc", verbose=False)
        return cross_val_multiscore(decoder, x, y, cv=5, verbose=False)


def decoding(shrinkage: float | str) -> list[Figure]:
    x, y = simulated_epochs()
    own = partial(cross_validate, lda(shrinkage), x, y, progress=False)
    figures = []
    for job, kind in (("sliding", SlidingEstimator), ("generalising", GeneralizingEstimator)):
        ours, theirs = (
            partial(own, generalise=job != "sliding"),
            partial(by_mne, kind, lda(shrinkage), x, y),
        )
        np.testing.assert_allclose(ours().scores, theirs(), rtol=0, atol=1e-12)
        seconds = in_turns(ours, theirs)
        figures.append((job, seconds[0], seconds[1]))
    each = once(partial(own, permutations=PERMUTATIONS)) / PERMUTATIONS
    # "auto" shrinks each class on its own, so its permutations are no low-rank updates.
    job = "each refitted permutation" if shrinkage == "auto" else "each permutation"
    return [*figures, (job, each, figures[0][2])]


def searchlight() -> Figure:
    """20,000 spheres of 33 voxels, of which nilearn takes every twentieth."""
    shape, share = (24, 29, 44), 20
    random, y = np.random.default_rng(0), np.arange(200) % 2
    x = random.normal(size=(200, np.prod(shape)))
    x[y == 1, ::7] += 0.2
    places = np.indices(shape).reshape(3, -1).T
    inner = np.flatnonzero(((places >= 2) & (places < np.array(shape) - 2)).all(1))
    spheres = radius_neighbors_graph(places, 2.1, include_self=True)[inner]
    assert spheres.shape[0] == 20_000 == spheres.nnz / 33

    def image(values: Any) -> Any:
        return Nifti1Image(values.reshape(*shape, *values.shape[1:]).astype(float), np.eye(4))

    centres = np.isin(np.arange(len(places)), inner[::share])
    light = SearchLight(
        image(np.ones(len(places))),
        image(centres),
        radius=2.1,
        estimator=lda(0.1),
        cv=5,
        scoring="roc_auc",
    )
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1, "blas"):
        theirs = share * once(partial(light.fit, image(x.T), y))
    ours = partial(cross_validate, lda(0.1), x, y, neighbourhoods=spheres, progress=False)
    np.testing.assert_allclose(
        ours().scores.mean(0)[::share], light.scores_.ravel()[centres], rtol=0, atol=1e-12
    )
    return "searchlight", in_turns(ours)[0], theirs


def peak_mib_beyond_results(permutations: int) -> float:
    script = f"""
import batchbayes.stack, datasets.recordings
x, y = datasets.recordings.simulated_epochs(times=10)
lda = batchbayes.LinearDiscriminantAnalysis(shrinkage=0.1)
null = batchbayes.stack.cross_validate(lda, x, y, permutations={permutations}, progress=False).null
print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024 - null.nbytes)
"""
    return int(subprocess.check_output([sys.executable, "-c", script])) / MIB


def main() -> int:
    print("\n| Job | Shrinkage | ms | The peer's | Times the peer | Target |")
    print("|---|---|--:|--:|--:|--:|")
    missed = []
    for shrinkage in (0.1, "auto"):
        for job, ours, theirs in [
            *decoding(shrinkage),
            *([searchlight()] if shrinkage == 0.1 else []),
        ]:
            times = f"{1000 * ours:.2f} | {1000 * theirs:.0f} | {theirs / ours:.0f}"
            print(f"| {job} | {shrinkage} | {times} | {TARGETS.get(job, '')} |", flush=True)
            missed += [f"{job}, at a shrinkage of {shrinkage}"] * (
                theirs < TARGETS.get(job, 0) * ours
            )
    few, many = map(peak_mib_beyond_results, (5_000, 100_000))
    print(
        f"\nPeak MiB beyond the results: {few:.0f} for 5,000 permutations, {many:.0f} for 100,000"
    )
    return report_missed(missed + ["memory that does not grow"] * (many > 1.05 * few))


if __name__ == "__main__":
    raise SystemExit(main())
