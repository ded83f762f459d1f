"""Data frames and other tables, which reach the library by Arrow's C stream interface."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from batchbayes import _core
from batchbayes._arrays import Array


@dataclass(frozen=True)
class Stream:
    """The fields are those of the library's `TableStream`."""

    table: Any
    name: str
    can_be_read_twice: bool = False
    rows: int = 0

    @classmethod
    def of(cls, table: Any, name: str) -> "Stream":
        if hasattr(table, "iloc"):
            return cls(table, name, True, len(table))
        # Not `len`, for which a DuckDB relation would run its query.
        counts = (
            getattr(table, one) for one in ("num_rows", "height") if hasattr(type(table), one)
        )
        lasts = hasattr(table, "__len__") or (
            isinstance(table, Predictions) and table.can_be_read_twice
        )
        return cls(table, name, lasts, next(counts, 0))


class Predictions:
    """A table that is scored as it is read, by `pyarrow.table`, `polars.DataFrame`,
    `pandas.DataFrame.from_arrow`, DuckDB or anything else that takes an Arrow stream.
    """

    def __init__(self, table: _core.LazyTable) -> None:
        self._table = table

    @property
    def can_be_read_twice(self) -> bool:
        """False if its input is a pipe, or a reader that gives each row once."""
        return self._table.can_be_read_twice

    def __repr__(self) -> str:
        return "<batchbayes.Predictions: read them with pyarrow.table or polars.DataFrame>"

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._table.open()


def is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def path_of(value: Any) -> str:
    """No shell has expanded a `~`, so this does, as pandas would. It keeps a final slash."""
    return os.path.expanduser(os.fsdecode(value))  # noqa: PTH111


def tables_of(data: Any, name: str) -> list[bytes] | Stream:
    if hasattr(data, "__arrow_c_stream__"):
        return Stream.of(data, name)
    paths = data if isinstance(data, list | tuple) else [data]
    if paths and all(is_path(path) for path in paths):
        return [os.fsencode(path_of(path)) for path in paths]
    if hasattr(data, "collect"):
        raise TypeError(f"{name} is a query that has not run; give {name}.collect()")
    raise TypeError(
        f"{name} is a {type(data).__name__} that is no table; give a path, a list of paths, or a "
        "frame of pandas, Polars, DuckDB or pyarrow. Arrays go to the estimators"
    )


def _is_an_array_already(frame: Any) -> bool:
    """Whether a pandas frame converts without a copy, or has what Arrow would change."""
    types = set(frame.dtypes)
    if np.dtype(object) in types and len(frame) > 0:
        # Only Arrow can read a column of lists.
        objects = frame.iloc[0, (frame.dtypes == np.dtype(object)).to_numpy()]
        if any(isinstance(value, list | np.ndarray) for value in objects):
            return False
    return (
        (len(types) == 1 and isinstance(next(iter(types)), np.dtype))
        or np.dtype(object) in types
        or not all(isinstance(name, str) for name in frame.columns)
    )


def read_frame(
    frame: Any, takes_text: bool, binarize: float
) -> tuple[Array, list[str], list[list[str] | None]] | None:
    """The values, the features' names, and the categories of each column of text.

    None for what is to be converted as an array. So is any frame that the library refuses, since
    scikit-learn takes more, such as numbers written as text, and has words of its own for the rest.
    """
    if not hasattr(frame, "__arrow_c_stream__"):
        return None
    if hasattr(frame, "iloc") and (frame.ndim != 2 or _is_an_array_already(frame)):
        return None
    columns = getattr(frame, "column_names", None) or getattr(frame, "columns", ())
    try:
        return _core.read_table(Stream.of(frame, "X"), list(columns), takes_text, binarize)
    except (ImportError, NotImplementedError, TypeError, ValueError):
        if hasattr(frame, "__array__"):
            return None
        raise
