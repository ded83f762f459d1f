"""Logistic regression at default settings, against the fastest solver of scikit-learn or Intel."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
import sklearnex.linear_model
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

import batchbayes as bb
from bench import clinc
from bench.figures import Figure, report
from bench.timing import in_turns, once
from bench.workloads import Table

# Rows, features and classes, with neighbours on either side of each change of method.
SWEEP = [
    *((300, features, 2) for features in (10, 100, 290, 310, 1000, 5000)),
    *((2000, features, 2) for features in (30, 300, 1000, 1100, 3000)),
    *((1000, features, classes) for features in (100, 1100, 5000) for classes in (5, 40)),
    *((50_000, features, classes) for features in (10, 200) for classes in (2, 20)),
]


def correlated(rows: int, features: int, classes: int = 2) -> Table:
    """Sensors or genes: a few strong sources that all features share, and a weak signal."""
    random = np.random.default_rng(0)
    y = random.permutation(rows) % classes
    x = random.normal(size=(rows, 10)) @ random.normal(0, 0.3, (10, features))
    x += random.normal(size=(rows, features))
    return x + random.normal(0, features**-0.5, (classes, features))[y], y


def one_hot() -> Table:
    """Six columns of ever rarer categories, four of numbers, and a class of about 2%."""
    random = np.random.default_rng(0)
    rows = 100_000
    blocks = [random.normal(size=(rows, 4))]
    for size in (3, 5, 10, 12, 30, 50):
        shares = 1 / np.arange(1, size + 1) ** 1.5
        blocks.append(np.eye(size)[random.choice(size, rows, p=shares / shares.sum())])
    x = np.hstack(blocks)
    scores = x @ random.normal(0, 0.6, x.shape[1]) + random.logistic(size=rows)
    return x, (scores > np.quantile(scores, 0.98)).astype(np.int64)


def hashed_text() -> Table:
    """Documents of 100 words, whose frequencies follow Zipf's law and differ a little by class."""
    random = np.random.default_rng(0)
    rows, length, vocabulary = 20_000, 100, 200_000
    y = np.arange(rows) % 2
    words = np.empty((rows, length), np.int64)
    for k in (0, 1):
        shares = random.lognormal(0, 0.3, vocabulary) / np.arange(10, vocabulary + 10)
        words[y == k] = random.choice(vocabulary, (rows // 2, length), p=shares / shares.sum())
    places = (
        np.repeat(np.arange(rows), length),
        random.integers(2**20, size=vocabulary)[words].ravel(),
    )
    counts = scipy.sparse.csr_matrix((np.ones(words.size), places), (rows, 2**20))
    return normalize(counts), y


def objective(estimator: Any, x: Any, y: Any) -> float:
    weights = estimator.coef_.astype(np.float64)
    scores = x.astype(np.float64) @ weights.T + estimator.intercept_
    if len(weights) == 1:
        scores = np.hstack([0 * scores, scores])
    loss = logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]
    return float(loss.sum() + np.square(weights).sum() / (2 * estimator.C))


def peers_for(x: Any, classes: int, strength: float) -> dict[str, Any]:
    """Those that could be the fastest, and that minimise the same objective."""
    solvers = ["lbfgs", "newton-cg"]
    solvers += ["newton-cholesky"] * (classes * x.shape[1] <= 2500)
    solvers += ["saga"] * scipy.sparse.issparse(x)
    peers = {name: LogisticRegression(C=strength, solver=name) for name in solvers}
    return peers | {"Intel": sklearnex.linear_model.LogisticRegression(C=strength)}


def race(
    title: str, table: Table, least: float, threads: int | None = None, strength: float = 1
) -> Iterator[Figure]:
    x, y = table
    ours = bb.LogisticRegression(C=strength, backend="cpu", n_jobs=threads)
    with warnings.catch_warnings(action="error"):
        ours.fit(x, y)
    peers = peers_for(x, len(ours.classes_), strength)
    peers["Intel"].n_jobs = threads
    with threadpool_limits(threads), warnings.catch_warnings(action="ignore"):
        seconds = {
            name: min(once(partial(peer.fit, x, y)) for _ in range(2))
            for name, peer in peers.items()
        }
        fastest = min(set(peers) - {"Intel"}, key=seconds.__getitem__)
        own, theirs, intel = in_turns(
            *(partial(one.fit, x, y) for one in (ours, peers[fastest], peers["Intel"]))
        )
    yield Figure(f"{title}: times {fastest} ({1000 * own:.1f} ms)", theirs / own, least)
    yield Figure(f"{title}: times Intel's", intel / own, 1)
    ratio = objective(ours, x, y) / objective(peers[fastest], x, y)
    yield Figure(f"{title}: objective over {fastest}'s", round(ratio, 6), most=1)


def figures() -> Iterator[Figure]:
    yield from race("160 x 306", correlated(160, 306), 2)
    yield from race("100 x 20,000", correlated(100, 20_000), 2)
    yield from race("One-hot", one_hot(), 2)
    yield from race("Hashed text, one thread", hashed_text(), 2, threads=1)
    if arrays := clinc.embeddings():
        table = arrays["X_train"], arrays["y_train"]
        yield from race("CLINC150, C = 100, one thread", table, 1, threads=1, strength=100)
    for shape in SWEEP:
        yield from race("{:,} x {:,}, {} classes".format(*shape), correlated(*shape), 1)


if __name__ == "__main__":
    raise SystemExit(report(figures()))
