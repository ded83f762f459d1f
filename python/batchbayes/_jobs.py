"""The program's jobs as functions, on files and on data frames of any size."""

import copy
import dataclasses
import difflib
import json
import os
import warnings
from typing import Any

from batchbayes import _core
from batchbayes._base import Classifier
from batchbayes._decisions import Decisions, positive_of, priors_of
from batchbayes._interchange import estimator_of, load
from batchbayes._messages import DataWarning
from batchbayes._tables import Predictions, is_path, path_of, tables_of


@dataclasses.dataclass(frozen=True)
class Tuning:
    """`best`, and each entry of `grid` and `failed`, has the keys of `batchbayes tune --json`."""

    best: dict[str, Any]
    grid: list[dict[str, Any]]
    failed: list[dict[str, Any]]
    model: Any


@dataclasses.dataclass(frozen=True)
class Written:
    """What `predict` did. The counts of rows leave out the parts that an earlier run finished."""

    rows: int
    bad_rows: int
    kept_parts: int
    backend: str


def _request(verb: _core.Verb, data: Any, options: dict[str, Any]) -> _core.Request:
    known = _core.keywords_of(verb)
    for name in options.keys() - known.keys():
        close = difflib.get_close_matches(name, known, 1)
        cure = f"did you mean {close[0]}?" if close else f"choose from {', '.join(known)}"
        raise TypeError(f"{verb.name}() has no option {name!r}; {cure}")
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() & {"output", "report", "loss", "labels", "summary", "rejects"}:
        given[name] = path_of(given[name]) if is_path(given[name]) else given[name]
    return _core.Request.of(verb, tables_of(data, "data"), given)


def _settings_of(estimator: Classifier) -> dict[str, Any]:
    backend, precision, threads, device, _ = estimator._placement()
    backend, _, kernels = backend.partition("-")
    return {
        "backend": backend,
        "gpu_kernels": kernels or "auto",
        "device": device,
        "precision": precision,
        "threads": threads,
        "marginalise": estimator._marginalises(),
    }


def applying(verb: _core.Verb, model: Any, data: Any, options: dict[str, Any]) -> _core.Request:
    loss = None if is_path(options.get("loss")) else options.pop("loss", None)
    if is_path(model) and loss is None:
        request = _request(verb, data, options)
        request.apply_file(os.fsencode(path_of(model)))
        return request
    estimator = load(model) if is_path(model) else model
    if not isinstance(estimator, Classifier):
        raise TypeError(
            f"model is a {type(model).__name__}; give a fitted batchbayes estimator, "
            "or the path of a model file"
        )
    fitted, settings = estimator._state(), _settings_of(estimator)
    if verb == _core.Verb.calibrate:
        del settings["marginalise"]
    # An estimator's values go by its `classes_`, which for text of digits is another order.
    if fitted.order is not None and not is_path(model):
        if options.get("priors") is not None and not isinstance(options["priors"], str):
            options["priors"] = list(priors_of(fitted, options["priors"]))
        if options.get("threshold") is not None:
            settings["positive"] = positive_of(fitted)
    request = _request(verb, data, settings | options)
    decisions = Decisions.of(fitted, loss)
    request.apply(fitted.model, decisions.losses, decisions.action_names())
    return request


def fit(data: Any, **options: Any) -> Any:
    """Fits a model to labelled rows, and returns it as a fitted estimator.

    `data` is a path, a list of paths, or anything with `__arrow_c_stream__`. The options are those
    of `batchbayes fit`, with underscores: `fit(frame, model="lda", label="kind", shrinkage=0.1)`.
    """
    return estimator_of(_request(_core.Verb.fit, data, options).fit())


def tune(data: Any, **options: Any) -> Tuning:
    """Chooses pooling, shrinkage or a penalty, with the options of `batchbayes tune`."""
    model, text = _request(_core.Verb.tune, data, options).tune()
    found = json.loads(text)
    return Tuning(found["best"], found["grid"], found["failed"], estimator_of(model))


def calibrate(model: Any, data: Any, **options: Any) -> Any:
    """A calibrated copy of a fitted estimator or a model file, as by `batchbayes calibrate`."""
    calibrated = applying(_core.Verb.calibrate, model, data, options).calibrate()
    if is_path(model):
        return estimator_of(calibrated)
    estimator, fitted = copy.copy(model), model._state()
    estimator._fitted = dataclasses.replace(fitted, estimate=calibrated)
    return estimator


def predict(model: Any, data: Any, **options: Any) -> Predictions | Written:
    """Scores rows with a fitted estimator or a model file. Columns are matched by name.

    The options are those of `batchbayes predict`, such as `keep=["id"]` and `proba=True`. With
    `output`, the table is written there; otherwise it is returned, and scored as it is read.
    """
    request = applying(_core.Verb.predict, model, data, options)
    if options.get("output") is None:
        if options.get("exact_text"):
            warnings.warn("exact_text has no effect, since there is no output", DataWarning, 2)
        return Predictions(request.predict_lazily())
    return Written(*request.predict())


def evaluate(model: Any, data: Any, **options: Any) -> dict[str, Any]:
    """Compares predictions with the true classes. The keys are those of `evaluate --json`."""
    outliers = options.pop("outliers", None)
    request = applying(_core.Verb.evaluate, model, data, options)
    if outliers is not None:
        request.set_outliers(tables_of(outliers, "outliers"))
    result: dict[str, Any] = json.loads(request.evaluate())
    return result
