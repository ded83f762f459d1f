"""The same job at its fastest in scikit-learn, PyTorch, ONNX Runtime and Intel's extension."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
import skl2onnx
import sklearnex.linear_model  # Before batchbayes, whose TBB may be too old for it.
import torch

from bench import torch_models
from bench.solvers import SOLVERS
from bench.timing import Job, once

CHUNK_VALUES = (2**18, 2**20, 2**22, 2**24)


@dataclass(frozen=True)
class Contender:
    """It has been fitted once, which is also the warm-up."""

    fit: Job | None
    predict_proba: Callable[[Any], Any]

    @classmethod
    def of(cls, estimator: Any, x: Any, y: Any) -> "Contender":
        return cls(partial(estimator.fit, x, y), estimator.predict_proba)


def scoring_seconds(predict_proba: Callable[[Any], Any], rows: Any) -> float:
    return min(once(partial(predict_proba, rows)) for _ in range(2))


def scikit_learn(model: str, x: Any, y: Any, fresh: Any) -> dict[str, Contender]:
    """For each step, since the solver that fits fastest can take twice as long to score."""
    contenders = [Contender.of(make(), x, y) for make in SOLVERS[model]]
    return {
        "fit": min(contenders, key=lambda one: once(one.fit) if one.fit else 0),
        "score": min(contenders, key=lambda one: scoring_seconds(one.predict_proba, fresh)),
    }


def pytorch(model: str, x: Any, y: Any, fresh: Any) -> Contender:
    fit = partial(torch_models.fit, model, torch.from_numpy(x), torch.from_numpy(y))
    parameters = fit()

    def predict_proba(chunk_values: int, rows: Any) -> Any:
        return torch_models.score(model, parameters, torch.from_numpy(rows), chunk_values).numpy()

    scorers = [partial(predict_proba, values) for values in CHUNK_VALUES]
    return Contender(fit, min(scorers, key=lambda one: scoring_seconds(one, fresh)))


def onnx_runtime(model: str, own: Any, x: Any, y: Any, fresh: Any) -> Contender:
    """Scores with the faster graph: our own export, or skl2onnx's where it has a quick one."""
    graphs = [own.to_onnx()]
    if model in ("lda", "logistic", "multinomial-nb"):
        peer = SOLVERS[model][1 if model == "lda" else 0]().fit(x, y)
        graphs.append(skl2onnx.to_onnx(peer, x[:1], options={"zipmap": False}))

    def predict_proba(session: Any, chunk_values: int, rows: Any) -> Any:
        step = chunk_values // rows.shape[1]
        parts = (rows[first : first + step] for first in range(0, len(rows), step))
        return np.concatenate([session.run(["probabilities"], {"X": part})[0] for part in parts])

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    sessions = [onnxruntime.InferenceSession(one.SerializeToString(), options) for one in graphs]
    scorers = [partial(predict_proba, one, values) for one in sessions for values in (2**15, 2**18)]
    some = fresh[: len(fresh) // 8]
    return Contender(None, min(scorers, key=lambda one: scoring_seconds(one, some)))


def intel(model: str, x: Any, y: Any) -> Contender | None:
    """Of our models, it has only logistic regression."""
    if model != "logistic":
        return None
    return Contender.of(sklearnex.linear_model.LogisticRegression(C=np.inf).fit(x, y), x, y)
