"""Fitting and scoring over Spark DataFrames, whose partitions arrive as Arrow batches."""

import functools
import itertools
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_schema
from pyspark.sql.types import StructField, StructType

from batchbayes import _distributed
from batchbayes._base import Classifier
from batchbayes._distributed import FAN_IN, Combine, Estimator, combined
from batchbayes._interchange import load
from batchbayes._tables import is_path

__all__ = ["fit", "predict"]

# Spark's batches are small, so a step takes as many as fill this.
_PIECE_BYTES = 2**25


def _in_task(estimator: Estimator) -> Estimator:
    """Takes the GPU that Spark has assigned to the task, if any."""
    gpus = TaskContext.get().resources().get("gpu")
    return _distributed.on_gpu(estimator, int(gpus.addresses[0]) if gpus else None)


def _pieces(batches: Iterable[Any]) -> Iterator[Any]:
    waiting, size = [], 0
    for batch in batches:
        waiting.append(batch)
        size += batch.nbytes
        if size >= _PIECE_BYTES:
            yield pa.Table.from_batches(waiting)
            waiting, size = [], 0
    if any(batch.num_rows for batch in waiting):
        yield pa.Table.from_batches(waiting)


def _holds_text(kind: Any) -> bool:
    if pa.types.is_struct(kind):
        return any(_holds_text(field.type) for field in kind)
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def _column(frame: DataFrame, name: str) -> Any:
    return frame["`{}`".format(name.replace("`", "``"))]


def _in_order(combine: Combine, parts: Iterable[tuple[int, Any]]) -> Any:
    return combined(combine, [part for _, part in sorted(parts, key=lambda one: one[0])])


class _Partitions:
    def __init__(self, frame: DataFrame, named: list[str]) -> None:
        self._frame = frame
        self._named = named
        self.has_weights = len(named) > 1
        features = [field for field in to_arrow_schema(frame.schema) if field.name not in named]
        self.has_text = any(_holds_text(field.type) for field in features)

    def reduce(
        self, step: Callable[..., Any], combine: Combine, estimator: Classifier, *shared: Any
    ) -> Any:
        named, sent = self._named, self._frame.sparkSession.sparkContext.broadcast(shared)

        def of_partition(batches: Iterable[Any]) -> Iterator[Any]:
            result = None
            for table in _pieces(batches):
                columns = [
                    table[name].to_pandas(integer_object_nulls=True).rename(name) for name in named
                ]
                own = step(_in_task(estimator), *sent.value, table.drop_columns(named), *columns)
                result = combined(combine, [result, own])
            place = TaskContext.get().partitionId()
            yield pa.record_batch({"place": [place], "result": [pickle.dumps(result)]})

        rows = self._frame.mapInArrow(of_partition, "place long, result binary").rdd
        parts = rows.map(lambda row: (row.place, pickle.loads(row.result)))
        # The driver gets only the top of the tree.
        while (count := parts.getNumPartitions()) > FAN_IN:
            groups = parts.map(lambda part: (part[0] // FAN_IN, part))
            parts = groups.groupByKey(-(-count // FAN_IN), int).mapValues(
                functools.partial(_in_order, combine)
            )
        try:
            return _in_order(combine, parts.collect())
        finally:
            sent.destroy()


def fit(
    estimator: Estimator,
    frame: DataFrame,
    label: str,
    sample_weight: str | None = None,
    *,
    on_bad_row: str = "error",
) -> Estimator:
    """Fits the estimator to all partitions, and returns it. All other columns are features.

    Logistic regression passes over the rows many times, so cache them if they fit. With
    `on_bad_row="skip"`, rows with an unusable value, label or weight are left out and counted.
    """
    if not isinstance(frame, DataFrame):
        raise TypeError(f"frame is a {type(frame).__name__}; give a Spark DataFrame")
    named = [label] if sample_weight is None else [label, sample_weight]
    if missing := [
        name for name in named if not isinstance(name, str) or name not in frame.columns
    ]:
        raise ValueError(f"frame has no column {missing[0]!r}; name one of {frame.columns}")
    return _distributed.fit(estimator, _Partitions(frame, named), on_bad_row)


def predict(model: Any, frame: DataFrame, *, keep: Sequence[str] = (), **options: Any) -> DataFrame:
    """The columns of `keep`, `prediction`, and whatever else the options ask for, lazily.

    `model` is a fitted estimator or the path of a model file. The options are those of
    `batchbayes.predict`, such as `proba`, `top_k`, `loss` and `on_bad_row`.
    """
    if not isinstance(frame, DataFrame):
        raise TypeError(f"frame is a {type(frame).__name__}; give a Spark DataFrame")
    estimator = _distributed.bare(load(model) if is_path(model) else model)
    table = to_arrow_schema(frame.schema)
    scoring = _distributed.Scoring.of(estimator, table, options | {"keep": keep})
    sent = frame.sparkSession.sparkContext.broadcast(estimator)

    def of_partition(batches: Iterable[Any]) -> Iterator[Any]:
        rest = iter(batches)
        if (first := next(rest, None)) is not None:
            rows = pa.RecordBatchReader.from_batches(first.schema, itertools.chain([first], rest))
            yield from scoring.batches(_in_task(sent.value), rows)

    # A kept column keeps Spark's own type, such as that of a vector.
    kept = {field.name: field for field in frame.schema if field.name in scoring.options["keep"]}
    fields = [
        StructField(
            one.name, kept[one.name].dataType if one.name in kept else from_arrow_type(one.type)
        )
        for one in scoring.schema
    ]
    needed = frame.select([_column(frame, name) for name in scoring.columns])
    return needed.mapInArrow(of_partition, StructType(fields))
