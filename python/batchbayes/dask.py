"""Fitting and scoring over Dask arrays and data frames, on whichever scheduler is in use."""

from collections.abc import Callable, Sequence
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa

from batchbayes import _distributed
from batchbayes._arrays import Array, to_host
from batchbayes._base import Classifier
from batchbayes._distributed import FAN_IN, Combine, Estimator, Scoring, combined
from batchbayes._labels import names_of
from batchbayes._partitions import partitions_of, pieces_of, whole_rows

__all__ = ["fit", "predict", "predict_proba"]

# A column that tells which rows were scored, since bad ones may be left out.
_PLACE = "batchbayes row"


def _on_worker(estimator: Estimator) -> Estimator:
    return _distributed.on_gpu(estimator, 0)


def _shared(value: Any) -> Any:
    """One key of the graph, which goes once to each worker that needs it."""
    return dask.delayed(value, pure=False, traverse=False)


def _run_step(shared: tuple[Any, ...], X: Any, *columns: Any) -> Any:
    step, estimator, *arguments = shared
    return step(_on_worker(estimator), *arguments, X, *columns) if X.shape[0] else None


class _Partitions:
    def __init__(self, X: Any, y: Any, sample_weight: Any) -> None:
        self._pieces = partitions_of(X, y, sample_weight)
        self.has_weights = sample_weight is not None
        named = [one for one in (y, sample_weight) if isinstance(one, str)]
        types = X.dtypes.drop(named) if isinstance(X, dd.DataFrame) else []
        self.has_text = not all(map(pd.api.types.is_numeric_dtype, types))

    def reduce(
        self, step: Callable[..., Any], combine: Combine, estimator: Classifier, *shared: Any
    ) -> Any:
        arguments = _shared((step, estimator, *shared))
        parts = [dask.delayed(_run_step)(arguments, *piece) for piece in self._pieces]
        while len(parts) > 1:
            groups = (parts[at : at + FAN_IN] for at in range(0, len(parts), FAN_IN))
            parts = [dask.delayed(combined)(combine, group) for group in groups]
        return parts[0].compute()


def fit(
    estimator: Estimator, X: Any, y: Any, sample_weight: Any = None, *, on_bad_row: str = "error"
) -> Estimator:
    """Fits the estimator to all partitions, and returns it.

    For a data frame, `y` and `sample_weight` may name columns, which are then no features. Logistic
    regression passes over the rows many times, so persist them if they fit in the cluster's memory.
    With `on_bad_row="skip"`, rows with an unusable value, label or weight are left out and counted.
    """
    if y is None:
        raise ValueError("y is None; give the labels")
    return _distributed.fit(estimator, _Partitions(X, y, sample_weight), on_bad_row)


def _score_block(X: Any, estimator: Classifier, method: str, empty: Array) -> Array:
    if X.shape[0] == 0:
        return empty
    return np.asarray(to_host(getattr(_on_worker(estimator), method)(X)), empty.dtype)


def _score_frame(
    frame: Any,
    estimator: Classifier,
    method: str,
    empty: Array,
    features: list[Any],
    keep: list[Any],
) -> Any:
    rows = frame[features].set_axis(vars(estimator).get("feature_names_in_", features), axis=1)
    scores = _score_block(rows, estimator, method, empty)
    if method == "predict":
        text = isinstance(estimator.classes_[0], str)
        result = pd.Series(scores, frame.index, dtype="string" if text else None, name="prediction")
    else:
        result = pd.DataFrame(
            scores, frame.index, [f"proba_{name}" for name in names_of(estimator.classes_)]
        )
    return pd.concat([frame[keep], result], axis=1) if keep else result


def _feature_columns(estimator: Classifier, columns: list[Any], keep: Sequence[Any]) -> list[Any]:
    if missing := [name for name in keep if name not in columns]:
        raise ValueError(f"X has no column {missing[0]!r}")
    if "feature_names_in_" not in vars(estimator):
        return [name for name in columns if name not in keep]
    names = pa.schema([(str(name), pa.float64()) for name in columns])
    return [columns[j] for j in _distributed.feature_columns(estimator, names)]


def _map(estimator: Classifier, X: Any, method: str, keep: Sequence[Any]) -> Any:
    classes = estimator.classes_
    if isinstance(X, dd.DataFrame):
        features = _feature_columns(estimator, list(X.columns), keep)
        X = X[list(dict.fromkeys([*keep, *features]))]
        is_float32 = all(X.dtypes[name] == np.float32 for name in features)
    elif isinstance(X, da.Array) and X.ndim == 2 and not keep:
        X = whole_rows(X)
        is_float32 = X.dtype == np.float32
    else:
        raise TypeError(
            "X has to be a Dask data frame or, without keep, a Dask array of rows x features"
        )

    empty = (
        classes[:0]
        if method == "predict"
        else np.empty((0, len(classes)), np.float32 if is_float32 else np.float64)
    )
    bare = _distributed.bare(estimator)
    arguments = (_shared(bare), method, empty)
    if isinstance(X, dd.DataFrame):
        meta = _score_frame(X._meta, bare, method, empty, features, list(keep))
        # As a step on X's own partitions, the result lines up with whatever X came from.
        return X.map_partitions(
            _score_frame, *arguments, features, list(keep), meta=meta, enforce_metadata=False
        )
    blocks = zip(pieces_of(X), X.chunks[0], strict=True)
    return da.concatenate(
        [
            da.from_delayed(
                dask.delayed(_score_block)(block, *arguments), (rows, *empty.shape[1:]), meta=empty
            )
            for block, rows in blocks
        ]
    )


def _with_places(frame: Any) -> Any:
    table = pa.Table.from_pandas(frame, preserve_index=False)
    return table.append_column(_PLACE, pa.array(np.arange(len(frame))))


def _nullable(kind: Any) -> Any:
    return None if pa.types.is_floating(kind) else pd.ArrowDtype(kind)


def _score_table(
    frame: Any, estimator: Classifier, scoring: Scoring, features: list[Any], keep: list[Any]
) -> Any:
    batches = (
        scoring.batches(_on_worker(estimator), _with_places(frame[features])) if len(frame) else []
    )
    result = pa.Table.from_batches(batches, scoring.schema)
    kept = frame[keep].iloc[result[_PLACE].to_numpy()]
    scores = result.drop_columns(_PLACE).to_pandas(types_mapper=_nullable)
    return pd.concat([kept, scores.set_axis(kept.index)], axis=1)


def _map_with_options(
    estimator: Classifier, X: Any, keep: list[Any], options: dict[str, Any]
) -> Any:
    if isinstance(X, da.Array) and X.ndim == 2 and not keep:
        names = vars(estimator).get("feature_names_in_", range(X.shape[1]))
        X = dd.from_dask_array(whole_rows(X), columns=list(map(str, names)))
    if not isinstance(X, dd.DataFrame):
        raise TypeError("X has to be a Dask data frame or, without keep, a Dask array")
    features = options.get("features") or _feature_columns(estimator, list(X.columns), keep)
    if options.pop("keep_all", False):
        keep = list(dict.fromkeys([*keep, *X.columns]))
    bare, table = _distributed.bare(estimator), _with_places(X._meta_nonempty[features]).schema
    scoring = Scoring.of(bare, table, options | {"keep": [_PLACE]})
    X = X[list(dict.fromkeys([*keep, *features]))]
    meta = _score_table(X._meta, bare, scoring, features, keep)
    arguments = (_shared(bare), _shared(scoring), features, keep)
    return X.map_partitions(_score_table, *arguments, meta=meta, enforce_metadata=False)


def predict(estimator: Classifier, X: Any, *, keep: Sequence[Any] = (), **options: Any) -> Any:
    """The classes, lazily: as an array, or for a data frame as the series `prediction`.

    A data frame's features are found by name. With `keep`, the result is a data frame that starts
    with those columns. So it is with any option of `batchbayes.predict`, such as `proba`, `top_k`,
    `loss` and `on_bad_row`.
    """
    if options:
        return _map_with_options(estimator, X, list(keep), options)
    return _map(estimator, X, "predict", keep)


def predict_proba(estimator: Classifier, X: Any, *, keep: Sequence[Any] = ()) -> Any:
    """As `predict`; a data frame gets the columns `proba_<class>`."""
    return _map(estimator, X, "predict_proba", keep)
